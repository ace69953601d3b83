import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import evaluate, random_array
from uvkbench.kernels import compact
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 2}


@pytest.mark.parametrize("variant", ["ballot", "lookback_scan"])
def test_passes_the_benchmarks_checks(device, variant):
    check(device, compact.kernel(random_array(2003), variant, **SMALL))


@pytest.mark.parametrize("variant", compact.VARIANTS)
@given(x=hnp.arrays("float32", st.integers(1, 700)))
def test_equals_numpy_on_any_array(driver, variant, x):
    found = evaluate(driver("lavapipe4"), "compact", x, variant=variant, **SMALL)
    np.testing.assert_array_equal(found, x[x > 0], strict=True)


@pytest.mark.parametrize(("dtype", "loads"), [("i32", 9), ("u32", 1)])
def test_integers_and_more_loads_than_one_mask_holds(driver, dtype, loads):
    check(driver("lavapipe4"), compact.kernel(random_array(5003, dtype), "lookback_ballot", 22, loads))


@pytest.mark.parametrize("n", [1, 3, 4096, 100_003])
def test_defaults_with_some_all_and_none_kept(lavapipe, n):
    for x in (random_array(n, "i32"), np.ones(n, np.int32), np.zeros(n, np.int32)):
        np.testing.assert_array_equal(evaluate(lavapipe, "compact", x), x[x > 0], strict=True)


def test_the_benchmark_takes_an_input_with_nothing_to_keep(lavapipe):
    check(lavapipe, compact.kernel(np.full(1000, np.nan, np.float32), **SMALL))


@pytest.mark.usefixtures("few_runs")
def test_more_tiles_than_workgroups_along_an_axis(driver):
    verify(driver("lavapipe4"), compact.kernel(random_array(262_147), "lookback_ballot", 1, 1))


def test_an_unknown_variant():
    with pytest.raises(ValueError, match="unknown variant"):
        compact.kernel(random_array(4), "best")


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("shared", "scan/tiles.glsl", "word - 1u < LARGEST_KEPT", "word <= LARGEST_KEPT"),
        ("shared", "compact/kept.glsl", "kept_count = end", "kept_count = end - 1u"),
        ("scan", "scan/tiles.glsl", "stride < n)", "stride < n - 1u)"),
        # This fault loses elements only if the last tile is nearly full.
        ("scan", "scan/tiles.glsl", "stride < n)", "stride < min(n, n / 256u * 256u + 200u))"),
        ("ballot", "compact/subgroup.comp", "BallotExclusiveBitCount", "BallotInclusiveBitCount"),
        ("ballot", "scan/totals.comp", "= total;", "= tile == 9u ? 0u : total;"),
        ("gather", "compact/gather.comp", "i < 4u * LOADS", "i < 4u * LOADS - 1u"),
        ("lookback_ballot", "scan/lookback.glsl", "first < TILE_VECTORS", "first < TILE_VECTORS / 2u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), compact.kernel(random_array(4096), variant, 32, 2))


@pytest.mark.parametrize("loads", [8, 12])
def test_many_loads_with_a_partly_filled_last_tile(driver, loads):
    x = random_array(3 * 4 * 8 * loads - 5, "i32")
    found = evaluate(driver("lavapipe4"), "compact", x, local_size=8, loads=loads)
    np.testing.assert_array_equal(found, x[x > 0])
