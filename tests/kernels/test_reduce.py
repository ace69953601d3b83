import numpy as np
import pytest
from harness import check
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import reduce
from uvkbench.model.errors import WrongResult

PORTABLE = [variant for variant in reduce.VARIANTS if variant != "float_atomic"]
SMALL = {"local_size": 7, "loads": 2, "groups": 5}


@pytest.mark.parametrize("variant", [variant for variant in PORTABLE if variant != "loop"])
@given(x=hnp.arrays("float32", st.integers(1, 700)))
def test_the_minimum_of_any_floats_equals_numpy(driver, variant, x):
    found = evaluate(driver("lavapipe4"), "reduce", x, op="min", variant=variant, **SMALL)
    np.testing.assert_array_equal(found, x.min(), strict=True)


@pytest.mark.parametrize("variant", PORTABLE)
def test_float_sums(device, variant):
    check(device, reduce.kernel(random_array(1003), "sum", variant, **SMALL))


@pytest.mark.parametrize("variant", ["atomic", "global_atomic"])
@pytest.mark.parametrize(
    ("dtype", "op"), [("f32", "max"), ("i32", "sum"), ("i32", "min"), ("i32", "max"), ("u32", "min"), ("u32", "max")]
)
def test_each_atomic(lavapipe, variant, dtype, op):
    check(lavapipe, reduce.kernel(random_array(1003, dtype), op, variant, **SMALL))


@pytest.mark.parametrize("op", reduce.OPS)
@given(x=hnp.arrays("int32", st.integers(1, 9000)))
def test_defaults_on_any_integers(driver, op, x):
    expected = x.sum(dtype=x.dtype) if op == "sum" else getattr(x, op)()
    np.testing.assert_array_equal(evaluate(driver("lavapipe16"), "reduce", x, op=op), expected, strict=True)


def test_a_gathered_float_sum_has_the_same_bits_if_some_workgroups_are_late(lavapipe):
    kernel = reduce.kernel(random_array(1003), variant="gather", local_size=7, loads=2, groups=16)
    on_time = evaluate(lavapipe, kernel)
    kernel.dispatches[0].push = [1003, 1]
    assert evaluate(lavapipe, kernel) == on_time


def test_native_float_atomics(driver):
    check(driver("new_lavapipe"), reduce.kernel(random_array(5003), "sum", "float_atomic", **SMALL))
    with pytest.raises(Unsupported, match="only sums f32"):
        reduce.kernel(random_array(8), "max", "float_atomic")


@pytest.mark.parametrize("op", reduce.OPS)
def test_defaults_on_special_values(driver, op):
    for special in [[np.nan], [-np.nan, np.inf], [np.inf], [-np.inf], [np.inf, -np.inf], [-0.0]]:
        for n in (len(special), 9001):
            x = np.arange(n, dtype=np.float32) % 7
            x[-len(special) :] = special
            with np.errstate(invalid="ignore"):
                expected = getattr(x, op)()
            np.testing.assert_array_equal(evaluate(driver("reports32runs16"), "reduce", x, op=op), expected)


@pytest.mark.parametrize("local_size", [1, 1024])
def test_the_smallest_and_largest_workgroups(driver, local_size):
    check(driver("lavapipe4"), reduce.kernel(random_array(20_011, "i32"), local_size=local_size))


def test_more_tiles_than_workgroups_along_an_axis(driver):
    x = random_array(4 * 65_537 - 1, "i32")
    assert evaluate(driver("lavapipe4"), "reduce", x, variant="tree", local_size=1, loads=1) == x.sum(dtype=x.dtype)


@pytest.mark.parametrize("values", [[0.1], [1e30, -1e30, 1], [1e-45], [np.inf, 1], [np.nan, 1]])
def test_the_check_accepts_a_right_sum_of_hard_data(lavapipe, values):
    check(lavapipe, reduce.kernel(np.resize(np.float32(values), 30_001), **SMALL))


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"op": "mean"}, "unknown op"),
        ({"variant": "best"}, "unknown variant"),
        ({"loads": 33}, "loads"),
        ({"groups": 0}, "groups"),
    ],
)
def test_bad_arguments(axes, message):
    with pytest.raises(ValueError, match=message):
        reduce.kernel(random_array(4), **axes)


@pytest.mark.parametrize(
    ("variant", "op", "file", "old", "new"),
    [
        ("loop", "sum", "reduce/elements.glsl", "i < end;", "i < end - 1u;"),
        ("subgroup", "min", "include/subgroup_reduce.glsl", "subgroupMin(", "subgroupMax("),
        ("subgroup", "max", "include/reduce_word.glsl", "return ~reduce_identity", "return reduce_identity"),
        ("atomic", "max", "reduce/atomic.comp", "atomicMax(", "atomicOr("),
        ("tree", "sum", "reduce/tree.comp", "partner < count", "partner < count - 1u"),
        ("global_atomic", "sum", "reduce/global_atomic.comp", "Index != 0u", "Index != 0u || gl_WorkGroupID.x == 2u"),
        ("grid", "min", "reduce/grid_share.glsl", "group == 0u &&", "false &&"),
        ("grid", "sum", "include/last_to_arrive.glsl", "if (last) atomicExchange(TICKETS(counter), 0u);", ""),
        ("gather", "sum", "reduce/gather.comp", "gather_before(last)", "gather_before(last - 1u)"),
        # This line runs only when one workgroup computes the share of another that is late.
        ("gather", "max", "include/gathering.glsl", "merge(gathered, word)", "gathered"),
        # These faults lose elements only if the last tile is nearly full.
        ("grid", "sum", "reduce/grid_share.glsl", "< count ? word", "< count / tile * tile ? word"),
        ("grid", "max", "reduce/grid_share.glsl", "< count ? word", "< count / tile * tile ? word"),
        # This fault needs a long input, where it is smaller than the bound on rounding errors.
        ("grid", "sum", "reduce/grid.comp", "group < groups ?", "group < groups && group != 900u ?"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, op, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), reduce.kernel(random_array(2**20 if "900" in new else 4096), op, variant, 32))


def test_a_sum_that_could_overflow_is_not_passed_unchecked(lavapipe):
    with pytest.raises(Unsupported, match="overflow"):
        check(lavapipe, reduce.kernel(np.float32([3e38, 3e38, -3e38]), **SMALL))
