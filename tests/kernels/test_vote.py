import numpy as np
import pytest
from harness import check
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Dispatch, Kernel, Output, evaluate, random_array
from uvkbench.kernels import vote
from uvkbench.model.errors import WrongResult

VOTES = {"and": all, "or": any, "count": sum}


def expected(predicates, op, local_size):
    truths = [bool(predicate) for predicate in predicates]
    workgroups = [truths[start : start + local_size] for start in range(0, len(truths), local_size)]
    return [VOTES[op](workgroup) for workgroup in workgroups for _ in workgroup]


# 37 leaves a partial subgroup at every width.
@pytest.mark.parametrize("variant", vote.VARIANTS)
@pytest.mark.parametrize("op", vote.OPS)
def test_one_differing_vote_in_any_lane_reaches_every_invocation(device, op, variant):
    lone = np.eye(38, 37, dtype=bool).ravel()
    predicates = np.concatenate([lone, ~lone, [True, True]])
    found = evaluate(device, "vote", predicates, op=op, variant=variant, local_size=37)
    assert found.tolist() == expected(predicates, op, 37)


@given(
    op=st.sampled_from(vote.OPS),
    predicates=hnp.arrays(st.sampled_from([bool, np.int8, np.uint16, np.int64]), st.integers(1, 120)),
)
def test_any_predicates_of_any_length(device, op, predicates):
    assert evaluate(device, "vote", predicates, op=op, local_size=37).tolist() == expected(predicates, op, 37)


@pytest.mark.parametrize("variant", vote.VARIANTS)
@pytest.mark.parametrize("local_size", [37, None])
def test_votes_back_to_back(device, variant, local_size):
    local_size = local_size or device.capabilities.max_workgroup()
    check(device, vote.kernel(random_array(1500) > 0, "count", variant, local_size, steps=10))


@pytest.mark.parametrize("variant", vote.VARIANTS)
def test_a_workgroup_of_one(lavapipe, variant):
    assert evaluate(lavapipe, "vote", [True, False], variant=variant, local_size=1).tolist() == [1, 0]


def test_a_users_shader_mixes_votes_in_a_two_dimensional_workgroup(device, tmp_path):
    shader = tmp_path / "mine.comp"
    shader.write_text("""#version 450
        #extension GL_GOOGLE_include_directive : require
        #include "wg_vote.glsl"
        layout(local_size_x = 7, local_size_y = 5) in;
        layout(binding = 0) buffer Results { uint results[][5]; };
        shared uint notes[35];
        void main() {
            uint me = gl_LocalInvocationIndex;
            results[me][0] = wg_count(me % 2u == 0u);
            results[me][1] = uint(wg_all(me != 34u));
            notes[me] = me;
            results[me][2] = uint(wg_any(me == 34u));
            results[me][3] = notes[34u - me];
            results[me][4] = wg_count(me < 3u);
        }""")
    found = evaluate(device, Kernel(Dispatch(shader, [Output((35, 5), "u32")])))
    assert found.tolist() == [[18, 0, 1, 34 - me, 3] for me in range(35)]


def test_any_integer_but_zero_is_true(lavapipe):
    assert evaluate(lavapipe, "vote", [2**32, -1, 0, 256, 0], local_size=37).tolist() == [3] * 5


def test_more_workgroups_than_fit_along_an_axis(driver):
    predicates = random_array(65_537) > 0
    np.testing.assert_array_equal(evaluate(driver("lavapipe4"), "vote", predicates, local_size=1), predicates)


@pytest.mark.parametrize(
    ("predicates", "axes", "message"),
    [
        (np.zeros(0, bool), {}, "empty"),
        ([0.5], {}, "float64"),
        ([[True]], {}, "2 dimensions"),
        ([True], {"op": "xor"}, "unknown op"),
        ([True], {"local_size": 0}, "local_size"),
        ([True], {"steps": 0}, "steps"),
    ],
)
def test_bad_arguments(lavapipe, predicates, axes, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "vote", predicates, **axes)


@pytest.mark.parametrize(
    ("op", "variant", "file", "old", "new"),
    [
        ("count", "ballot", "vote/chain.glsl", "wg_count(predicate && present)", "uint(wg_any(predicate && present))"),
        ("or", "ballot", "vote/chain.glsl", "uint(wg_any(predicate && present))", "wg_count(predicate && present)"),
        ("and", "ballot", "vote/chain.glsl", "predicate || !present", "predicate"),
        ("and", "ballot", "vote/chain.glsl", "step < steps", "step < steps - 1u"),
        ("count", "ballot", "include/wg_vote.glsl", "atomicAdd(wg", "atomicOr(wg"),
        ("or", "ballot", "include/wg_vote.glsl", "wg_vote_tallies[wg_vote_turn] = 0u;", ";"),
        ("or", "atomic", "include/wg_vote.glsl", "if (predicate)", "if (predicate && gl_LocalInvocationIndex < 36u)"),
        ("and", "tree", "vote/tree.comp", "left = (left + 1u) / 2u", "left /= 2u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, op, variant, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), vote.kernel(random_array(1024) > 0, op, variant, 37, steps=4))
