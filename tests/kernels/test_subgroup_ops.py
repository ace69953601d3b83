import itertools
import operator

import numpy as np
import pytest
from harness import check
from hypothesis import given, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import subgroup_ops
from uvkbench.kernels.subgroup_ops.model import ARITHMETIC, BALLOTS, FORMS, MAX_LANES, MOVES, Operation, final_states
from uvkbench.model.errors import WrongResult

# A partial subgroup at every width, which ends in a partial quad.
RAGGED = {"n": 70, "local_size": 39, "steps": 24}
MULTIPLIER = 0x2C9277B5


def check_ragged(device, **axes):
    check(device, subgroup_ops.kernel(**RAGGED, **axes))


@pytest.mark.parametrize(
    ("op", "form", "variant"),
    [
        ("add", "reduce", "intrinsic"),
        ("add", "reduce", "shuffle"),
        ("add", "exclusive", "shuffle"),
        ("add", "inclusive", "shared"),
        ("ballot_msb", None, "intrinsic"),
        ("shuffle_down", None, "intrinsic"),
    ],
)
def test_each_shader_at_every_width(device, op, form, variant):
    check_ragged(device, op=op, form=form, variant=variant)


@pytest.mark.parametrize("op", [*BALLOTS, *MOVES])
def test_every_ballot_and_move(lavapipe, op):
    check_ragged(lavapipe, op=op)


@pytest.mark.parametrize("variant", subgroup_ops.VARIANTS)
@pytest.mark.parametrize(("op", "form"), list(zip(ARITHMETIC, itertools.cycle(FORMS))))
def test_every_arithmetic_operation_and_form(driver, op, form, variant):
    check_ragged(driver("reports32runs16"), op=op, form=form, variant=variant)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(("op", "form"), [("add", "exclusive"), ("mul", "reduce"), ("min", "inclusive")])
def test_floats(lavapipe, op, form, dtype):
    check_ragged(lavapipe, op=op, form=form, dtype=dtype)


@pytest.mark.parametrize(("op", "local_size"), [("shuffle", 1), ("quad_diagonal", 39), ("shuffle_up", 1024)])
def test_moves_through_shared_memory(lavapipe, op, local_size):
    check(lavapipe, subgroup_ops.kernel(op=op, variant="shared", local_size=local_size, steps=4))


def test_a_missing_class_of_operations_is_named(lavapipe):
    if "subgroupClustered" in lavapipe.capabilities.features:
        pytest.skip("this lavapipe has clustered operations")
    with pytest.raises(Unsupported, match="subgroupClustered"):
        evaluate(lavapipe, "subgroup_ops", form="clustered")


def test_evaluate_gives_the_mapping_and_the_states(lavapipe):
    leaders, lanes, states = evaluate(lavapipe, "subgroup_ops", op="max", n=12, local_size=12, steps=1).T
    assert (leaders.tolist(), lanes.tolist()) == ([0] * 8 + [8] * 4, [*range(8), *range(4)])
    seeds = random_array(12, "u32").view(np.int32).tolist()
    largest = [max(seeds[:8]) >> 7] * 8 + [max(seeds[8:]) >> 7] * 4
    assert states.tolist() == [(seed * MULTIPLIER + top) % 2**32 for seed, top in zip(seeds, largest, strict=True)]


@given(
    places=st.lists(st.tuples(st.integers(0, 2), st.integers(0, MAX_LANES - 1)), min_size=1, max_size=60, unique=True),
    form=st.sampled_from(FORMS),
)
def test_the_reference_follows_any_mapping(places, form):
    included = {
        "reduce": lambda other, lane: True,
        "inclusive": operator.le,
        "exclusive": operator.lt,
        "clustered": lambda other, lane: other // 4 == lane // 4,
    }[form]
    seeds = random_array(len(places), "u32")
    seed_at = dict(zip(places, seeds.view(np.int32).tolist(), strict=True))
    expected = []
    for (subgroup, lane), seed in seed_at.items():
        terms = [value for (its, other), value in seed_at.items() if its == subgroup and included(other, lane)]
        expected.append((seed * MULTIPLIER + sum(term >> 7 for term in terms or [seed])) % 2**32)
    assert final_states(Operation("add", form, "i32"), seeds, *np.array(places).T, 1).tolist() == expected


@pytest.mark.parametrize(("dtype", "unsigned", "element"), [("f32", "u4", "f4"), ("f16", "u2", "f2")])
def test_float_sums_are_exact_at_the_widest_subgroup(dtype, unsigned, element):
    varying, always_set = Operation("add", "reduce", dtype).operand_bits
    operands = (random_array((200, MAX_LANES), "u32") & varying | always_set).astype(unsigned).view(element)
    np.testing.assert_array_equal(operands.cumsum(axis=1), operands.cumsum(axis=1, dtype=np.float64))


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"op": "divide"}, "unknown op"),
        ({"op": "xor", "dtype": "f32"}, "i32 only"),
        ({"op": "shuffle", "form": "inclusive"}, "no form"),
        ({"op": "any", "variant": "shared"}, "no shared variant"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_arguments(lavapipe, axes, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "subgroup_ops", **axes)


@pytest.mark.parametrize(
    ("axes", "file", "old", "new"),
    [
        ({}, "chain.glsl", "step < steps", "step < steps - 1u"),
        ({}, "chain.glsl", "    reports[gl", "    if (gl_WorkGroupID.x == 0u) reports[gl"),
        ({}, "chain.glsl", "leader << 8 | lane", "leader << 8"),
        ({"op": "and"}, "arithmetic.comp", "APPLY(And,", "APPLY(Min,"),
        ({"op": "ballot_count"}, "ballot.comp", "subgroupBallotBitCount(ballot)", "uint(subgroupAny(yes))"),
        ({"op": "shuffle_xor"}, "move.comp", "Xor(value, 2u)", "Xor(value, 1u)"),
        ({"variant": "shuffle"}, "shuffle.comp", "1u << level <", "2u << level <"),
        ({"variant": "shared", "op": "mul", "dtype": "f32"}, "shared.comp", "other < ranks.y", "other < ranks.y - 1u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, axes, file, old, new):
    mutate(f"subgroup_ops/{file}", old, new)
    with pytest.raises(WrongResult):
        check_ragged(driver("lavapipe4"), **axes)
