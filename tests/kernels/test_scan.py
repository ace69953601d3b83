import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st

from uvkbench import Kernel, Unsupported, evaluate, random_array
from uvkbench.kernels import scan
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 2}
# This change makes the later tiles run first, so the sums that they wait for never arrive.
BACKWARDS = ("scan/lookback.glsl", "return tile;", "return tile_count() - 1u - tile;")


@pytest.mark.parametrize("variant", ["subgroup", "lookback", "gather"])
def test_passes_the_benchmarks_checks(device, variant):
    check(device, scan.kernel(random_array(2003), variant, **SMALL))


@pytest.mark.parametrize("variant", scan.VARIANTS)
@given(n=st.one_of(st.integers(1, 400), st.integers(1, 40_000)), dtype=st.sampled_from(["u32", "i32"]))
def test_equals_numpy_at_any_length(driver, variant, n, dtype):
    x = random_array(n, dtype)
    found = evaluate(driver("lavapipe4"), "scan", x, variant=variant, **SMALL, order="launch")
    np.testing.assert_array_equal(found, np.cumsum(x, dtype=x.dtype), strict=True)


@pytest.mark.parametrize("variant", scan.VARIANTS)
@pytest.mark.parametrize("specials", [(np.inf, -np.inf), (-np.inf, 1), (np.nan, np.inf)])
def test_nan_and_infinities_spread_forwards_only(lavapipe, variant, specials):
    x = np.ones(1000, np.float32)
    x[[301, 702]] = specials
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(evaluate(lavapipe, "scan", x, variant=variant, **SMALL), np.cumsum(x))


@pytest.mark.parametrize("n", [1, 3, 4096, 100_003])
def test_defaults(lavapipe, n):
    x = np.arange(n, dtype=np.float32) % 5
    np.testing.assert_array_equal(evaluate(lavapipe, "scan", x), np.cumsum(x), strict=True)


@pytest.mark.parametrize(
    ("variant", "local_size", "n"), [("lookback", 1024, 20_011), ("lookback", 1, 262_147), ("subgroup", 1, 262_147)]
)
@pytest.mark.usefixtures("few_runs")
def test_the_largest_workgroup_and_more_tiles_than_groups_along_an_axis(driver, variant, local_size, n):
    verify(driver("lavapipe4"), scan.kernel(random_array(n, "u32"), variant, local_size, 1))


def test_lookback_goes_back_past_any_number_of_tiles_with_no_running_sum(driver, mutate):
    mutate("scan/lookback.glsl", "publish(tile, RUNNING_SUM, add(before, own_weight));", "")
    check(driver("reports32runs16"), scan.kernel(random_array(9001, "u32"), "lookback", **SMALL))


def scans_that_share_statuses(variant="lookback"):
    """Three scans of different data with one buffer of statuses, so each finds what the scan before it left."""
    steps = [scan.kernel(random_array(2003, "u32", seed), variant, **SMALL).dispatches[0] for seed in range(3)]
    for step in steps[1:]:
        step.buffers[1] = steps[0].buffers[1]
    return Kernel(*steps)


def test_lookback_needs_no_progress_from_other_workgroups_and_ignores_earlier_runs(lavapipe, mutate):
    mutate(*BACKWARDS)
    check(lavapipe, scans_that_share_statuses())
    mutate("scan/lookback.glsl", "whole && current", "whole")
    with pytest.raises(WrongResult):
        check(lavapipe, scans_that_share_statuses())


def test_gather_needs_no_progress_from_other_workgroups_and_ignores_earlier_runs(driver, mutate):
    mutate("scan/gather.comp", "tile = workgroup_number()", "tile = tile_count() - 1u - workgroup_number()")
    check(driver("lavapipe4"), scans_that_share_statuses("gather"))
    mutate("include/gathering.glsl", "~previous_tag & PARITY", "0u")
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), scans_that_share_statuses("gather"))


@pytest.mark.parametrize("values", [[0.1], [1e30, -1e30, 1], [1e-45], [1, np.inf, np.nan]])
def test_the_check_accepts_right_sums_of_hard_data(lavapipe, values):
    check(lavapipe, scan.kernel(np.resize(np.float32(values), 5003), **SMALL))


@pytest.mark.parametrize(
    ("x", "axes", "message"),
    [
        (np.zeros(0, np.float32), {}, "empty"),
        (np.zeros(4), {}, "float64"),
        (np.zeros((2, 2), np.float32), {}, "2 dimensions"),
        (np.zeros(4, np.float32), {"variant": "best"}, "unknown variant"),
        (np.zeros(4, np.float32), {"local_size": 0}, "local_size"),
        (np.zeros(4, np.float32), {"variant": "lookback", "order": "any"}, "unknown order"),
    ],
)
def test_bad_arguments(x, axes, message):
    with pytest.raises(ValueError, match=message):
        scan.kernel(x, **axes)


@pytest.mark.parametrize(
    ("variant", "dtype", "file", "old", "new"),
    [
        ("shared", "f32", "scan/shared_scan.glsl", "self >= reach", "self > reach"),
        ("shared", "u32", "scan/sums.glsl", "+ i < n)", "+ i < n - 1u)"),
        ("subgroup", "f32", "scan/slabs.glsl", "subgroupExclusiveAdd(", "subgroupInclusiveAdd("),
        # This fault loses elements only if the last tile is nearly full.
        ("subgroup", "u32", "scan/tiles.glsl", "stride < n / 4u)", "stride < min(n / 4u, n / 256u * 64u + 50u))"),
        # This fault needs a long input, where it is smaller than the bound on rounding errors.
        ("subgroup", "f32", "scan/totals.comp", "= total;", "= tile == 500u ? 0u : total;"),
        # A workgroup loads another's tile only if that one has not published its sum in time.
        ("gather", "u32", "scan/gather.glsl", " && tile == own", ""),
        ("lookback", "u32", "scan/lookback.glsl", "recomputed_share(--remaining, lane)", "0u * --remaining"),
        ("lookback", "u32", "scan/lookback.glsl", "atomicExchange(tickets, 0u);", ";"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, dtype, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), scan.kernel(random_array(2**17 if "500" in new else 2**12, dtype), variant, 32, 2))


def test_a_sum_that_could_overflow_is_not_passed_unchecked(lavapipe):
    with pytest.raises(Unsupported, match="overflow"):
        check(lavapipe, scan.kernel(np.float32([3e38, 3e38, -3e38]), **SMALL))


@pytest.mark.parametrize("loads", [8, 12])
def test_many_loads_with_a_partly_filled_last_tile(driver, loads):
    x = random_array(3 * 4 * 8 * loads - 5, "i32")
    found = evaluate(driver("lavapipe4"), "scan", x, local_size=8, loads=loads)
    np.testing.assert_array_equal(found, np.cumsum(x, dtype=x.dtype))


def test_at_two_lanes_lookback_is_refused_and_the_default_is_right(driver):
    device, x = driver("emulator:2"), np.arange(1100, dtype=np.int32)
    with pytest.raises(Unsupported, match="4 lanes or more"):
        evaluate(device, "scan", x, variant="lookback")
    np.testing.assert_array_equal(evaluate(device, "scan", x), np.cumsum(x))


@pytest.mark.parametrize("name", ["scan", "compact"])
def test_the_default_variant_takes_a_long_input_with_the_largest_workgroup(driver, name):
    x = np.ones(2**21, np.int32)
    result = evaluate(driver("lavapipe4"), name, x, local_size=1024)
    assert np.array_equal(result, np.cumsum(x) if name == "scan" else x)
