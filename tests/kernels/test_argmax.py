import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import argmax
from uvkbench.model.errors import WrongResult

SHAPES = st.one_of(st.integers(1, 700), st.tuples(st.integers(1, 4), st.integers(1, 150)))


FLOAT_CASES = [(variant, *case) for variant in argmax.VARIANTS for case in (("float32", 24), ("float16", 7))]
# All variants compare elements by the same code, so each integer type is tried with only one of them.
INTEGER_CASES = [("grid", "int32", 64), ("subgroup", "uint32", 3)]


@pytest.mark.parametrize(("variant", "dtype", "local_size"), FLOAT_CASES + INTEGER_CASES)
@given(data=st.data())
def test_equals_numpy_on_any_array(lavapipe, variant, dtype, local_size, data):
    x = data.draw(hnp.arrays(dtype, SHAPES))
    found = evaluate(lavapipe, "argmax", x, variant=variant, local_size=local_size, loads=2, groups=9)
    np.testing.assert_array_equal(found, np.argmax(x, axis=-1), strict=True)


@pytest.mark.parametrize(
    ("variant", "dtype", "local_size"), [(variant, "float32", 24) for variant in argmax.VARIANTS] + INTEGER_CASES
)
def test_passes_the_benchmarks_checks(device, variant, dtype, local_size):
    """These rows are whole vectors, and those of the benchmark's edge case are not."""
    check(device, argmax.kernel(random_array((3, 700), dtype), variant, local_size, loads=2, groups=9))


def special_rows(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    plants = [
        {5: 9},
        {98: 9},
        {33: 9, 64: 9},
        {3: np.inf, 70: np.nan, 71: -np.nan},
        {3: np.inf, 70: -np.nan, 71: np.nan},
        {20: -0.0, 21: 0.0},
        {20: 0.0, 40: -0.0},
        {20: 0.0, 40: tiny},
        {20: -tiny, 40: -0.0},
        {50: np.inf, 90: np.inf},
        {},
    ]
    rows = np.full((len(plants), 99), -np.inf, dtype)
    for row, plant in zip(rows, plants, strict=True):
        row[list(plant)] = list(plant.values())
    return rows


@pytest.mark.parametrize(("variant", "dtype", "local_size"), FLOAT_CASES)
def test_ties_nans_infinities_and_zeros(device, variant, dtype, local_size):
    found = evaluate(device, "argmax", special_rows(dtype), variant=variant, local_size=local_size, loads=2)
    assert found.tolist() == [5, 98, 33, 70, 70, 20, 20, 40, 40, 50, 0]


@pytest.mark.parametrize("variant", ["subgroup", "shared", "grid"])
def test_the_largest_workgroup(device, variant):
    check(device, argmax.kernel(random_array(20_011), variant, device.capabilities.max_workgroup()))


@pytest.mark.parametrize("variant", ["subgroup", "shared", "grid"])
def test_a_workgroup_of_one(device, variant):
    check(device, argmax.kernel(random_array(2003), variant, 1))


@pytest.mark.parametrize("top", [9.0, np.nan])
@pytest.mark.usefixtures("few_runs")
def test_the_shader_and_the_reference_take_the_first_of_two_maxima_far_apart(lavapipe, top):
    x = np.zeros(3 << 20, np.float32)
    x[[5, 1_500_000, 3_000_000]] = 8, top, top
    assert evaluate(lavapipe, "argmax", x) == 1_500_000
    verify(lavapipe, argmax.kernel(x))


def test_a_long_loop_is_right_or_refused(device):
    try:
        assert evaluate(device, "argmax", np.arange(70_001, dtype=np.float32), variant="loop") == 70_000
    except Unsupported as refusal:
        assert "ends loops after 65,535" in str(refusal)


def test_more_rows_than_workgroups_along_an_axis(driver):
    x = random_array((66_000, 3), "i32")
    for variant in ("grid", "team"):
        found = evaluate(driver("lavapipe4"), "argmax", x, variant=variant, local_size=4)
        np.testing.assert_array_equal(found, x.argmax(axis=1))


def test_views_and_foreign_byte_order(lavapipe):
    x = np.arange(100, dtype=">f4")
    assert evaluate(lavapipe, "argmax", x[::-3]) == 0
    assert evaluate(lavapipe, "argmax", x[::3]) == 33


def test_axes_may_be_numpy_numbers(lavapipe):
    assert evaluate(lavapipe, "argmax", np.float32([1, 2, 0]), local_size=np.int64(8), subgroup_size=np.int64(8)) == 1
    with pytest.raises(ValueError, match="takes 1 array"):
        evaluate(lavapipe, "argmax", random_array(3), random_array(3))


def test_a_changed_array_is_sent_again(lavapipe):
    x = np.zeros(1000, np.float32)
    for position in (7, 900):
        x[position] = position
        assert evaluate(lavapipe, "argmax", x) == position


@pytest.mark.parametrize(
    ("x", "axes", "message"),
    [
        (np.zeros(0, np.float32), {}, "empty"),
        (np.zeros(4), {}, "float64"),
        (np.zeros((2, 2, 2), np.float32), {}, "3 dimensions"),
        (np.zeros(4, np.float32), {"variant": "best"}, "unknown variant"),
        (np.zeros(4, np.float32), {"local_size": 0}, "local_size"),
        (np.zeros(4, np.float32), {"local_size": 2.5}, "local_size"),
        (np.zeros(4, np.float32), {"variant": "team", "team_size": 3}, "power of two"),
        (np.zeros(4, np.float32), {"variant": "team", "team_size": 256}, "at most 128"),
        (np.zeros(4, np.float32), {"colour": 1}, "colour"),
        (np.zeros(4, np.float32), {"dtype": "i32"}, "dtype"),
    ],
)
def test_bad_arguments(lavapipe, x, axes, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "argmax", x, **axes)


def test_a_workgroup_over_the_limit_is_unsupported(lavapipe):
    with pytest.raises(Unsupported, match="limit of 1024"):
        evaluate(lavapipe, "argmax", random_array(10), local_size=2048)


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("loop", "argmax/rows.glsl", "i < n;", "i < n - 1u;"),
        ("subgroup", "argmax/rows.glsl", "i < n;", "i < n - n % 32u;"),
        ("subgroup", "include/argmax_key.glsl", "key > best.key", "key >= best.key"),
        ("subgroup", "include/wg_argmax.glsl", "subgroupMax(", "subgroupMin("),
        ("shared", "include/argmax_key.glsl", "b.index < a.index", "b.index > a.index"),
        ("shared", "include/argmax_key.glsl", "? 0xffffffffu : key", "? 0u : key"),
        ("grid", "argmax/vectors.glsl", "end + body * uint(end >= head)", "end"),
        ("team", "argmax/team.comp", "team.member & (team.reach - 1u)", "team.member + 1u"),
        ("team", "argmax/team.comp", "distance = 1u;", "distance = 2u;"),
        ("grid", "argmax/grid.comp", "group < groups;", "group < 1u;"),
        ("grid", "include/last_to_arrive.glsl", "if (last) atomicExchange(TICKETS(counter), 0u);", ""),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), argmax.kernel(random_array(4096), variant, 32))
