import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import evaluate, open_device, random_array
from uvkbench.kernels import sort
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 40, "loads": 1, "rounds": 2}


def test_passes_the_benchmarks_checks(lavapipe):
    check(lavapipe, sort.kernel(random_array(2003), random_array(2003, "u32", 1), **SMALL))


def test_looking_ahead_stays_within_the_keys(driver):
    verify(driver("emulator:32"), sort.kernel(random_array(999), ahead=2, **SMALL))


@given(keys=hnp.arrays("float32", st.integers(1, 700)))
def test_values_come_in_numpys_stable_order(lavapipe, keys):
    found = evaluate(lavapipe, sort.kernel(keys, np.arange(keys.size, dtype=np.uint32), **SMALL), backend="vulkan")
    np.testing.assert_array_equal(found, np.argsort(keys, kind="stable"))


@given(keys=hnp.arrays("float32", st.integers(1, 300)), local_size=st.sampled_from([3, 70]))
def test_comparing_gives_numpys_stable_order(lavapipe, keys, local_size):
    values = np.arange(keys.size, dtype=np.uint32)
    found = evaluate(
        lavapipe, "sort", keys, values, variant="compare", local_size=local_size, loads=2, backend="vulkan"
    )
    np.testing.assert_array_equal(found, np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("schedule", ["forward", "reverse"])
@pytest.mark.parametrize("order", ["ticket", "launch"])
def test_no_workgroup_needs_another_to_make_progress(monkeypatch, schedule, order):
    monkeypatch.setattr(sort.radix, "SPINS", 2)
    keys = random_array(1100, "u32")
    with open_device(f"emulator:64:{schedule}") as device:
        found = evaluate(device, "sort", keys, local_size=128, loads=1, order=order)
    np.testing.assert_array_equal(found, np.sort(keys), strict=True)


def test_defaults_on_more_tiles_than_one(driver):
    keys = random_array(20_011, "i32")
    np.testing.assert_array_equal(evaluate(driver("lavapipe4"), "sort", keys), np.sort(keys), strict=True)


@pytest.mark.parametrize(
    ("keys", "values", "axes", "message"),
    [
        (np.zeros(0, np.uint32), None, {}, "empty"),
        (np.zeros(4), None, {}, "float64"),
        (np.zeros(4, np.uint32), np.zeros(3, np.uint32), {}, "4 keys and 3 values"),
        (np.zeros(4, np.uint32), None, {"rounds": 3}, "unknown rounds"),
        (np.zeros(4, np.uint32), None, {"order": "random"}, "unknown order"),
    ],
)
def test_bad_arguments(keys, values, axes, message):
    with pytest.raises(ValueError, match=message):
        sort.kernel(keys, values, **axes)


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("ballot", "sort/rank_by_ballot.glsl", "bit < DIGITS;", "bit < DIGITS / 2u;"),
        ("ballot", "sort/scatter.comp", "if (target < n) sorted_values", "if (target < n - 1u) sorted_values"),
        # A workgroup counts another's tile only if that one has not published its counts in time.
        ("shared", "sort/lookback.glsl", "i < TILE;", "i < TILE - 1u;"),
        # This makes the sort unstable.
        ("shared", "sort/rank_in_shared.glsl", "same & ((1u << member) - 1u)", "same >> member >> 1u"),
        # These make the sort unstable, lose a tie within a vector, and lose the last key.
        ("compare", "sort/compare.comp", "index < other_index", "index > other_index"),
        ("compare", "sort/compare.comp", "j < i &&", "false &&"),
        ("compare", "sort/compare.comp", "j < n % 4u", "j + 1u < n % 4u"),
        ("shared", "include/word_key.glsl", "argmax_key(int(word))", "word"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(
            driver("emulator:32"), sort.kernel(random_array(512, "i32"), random_array(512, "u32", 1), variant, 256, 1)
        )


def test_the_benchmark_catches_a_wrong_running_sum(driver, mutate):
    """The workgroups run one after another. In lock step, none would find a running sum to read."""
    mutate("sort/lookback.glsl", "before[i] + own[i]", "before[i]")
    with pytest.raises(WrongResult):
        verify(driver("emulator:32:forward"), sort.kernel(random_array(99, "u32"), local_size=256, loads=1))
