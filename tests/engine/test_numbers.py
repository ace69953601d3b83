"""Statistics, timestamps and comparison, on values chosen to break them."""

from dataclasses import replace

import numpy as np
import pytest
import real_devices as real
from hypothesis import given, strategies as st

from uvkbench import Expected, Output
from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import Submission
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.engine.timing.timers import durations


@pytest.mark.parametrize(
    ("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61), (1000, 469, 532)]
)
def test_the_interval_has_the_textbook_ranks(count, low, high):
    summary = summarise(range(count, 0, -1))
    assert (summary.low, summary.high, summary.minimum) == (low, high, 1)


def test_the_interval_covers_a_skewed_median():
    draws = np.random.default_rng(0).lognormal(0, 1, (2000, 30))
    covered = [summary.low <= 1 <= summary.high for summary in map(summarise, draws.tolist())]
    assert 0.94 < np.mean(covered) < 0.98


def test_five_equal_samples_prove_nothing():
    assert [summarise([7.0] * count).precise for count in (5, 6)] == [False, True]


@given(start=st.integers(2**36 - 3000, 2**36 - 1), junk=st.integers(0, 2**28 - 1))
def test_timestamps_wrap_at_their_valid_bits(start, junk):
    submission = Submission(1.0, [[(start + (junk << 36), (start + 2000) % 2**36)]])
    assert durations(submission, real.INTEL) == [pytest.approx(104.166)]


def test_impossible_timestamps_are_rejected():
    ticks = [[(5, 5)], [(900, 800)], [(0, 2_000_000)], [(0, 1000), (5000, 7000)]]
    assert durations(Submission(0.001, ticks), real.NVIDIA) == [None, None, None, 3.0]


def test_a_wrong_period_is_caught_by_the_sum():
    submission = Submission(0.001, [[(0, 10_000)]] * 50)
    assert durations(submission, replace(real.NVIDIA, timestamp_period_ns=10.0)) == [None] * 50


def differs(actual, expected, atol=0, rtol=0):
    expectation = Expectation(Output(len(actual), rtol=rtol), Expected(expected, atol))
    return str(expectation.fault(np.array(actual, np.float32), UNWRITTEN[0]) or "")


def test_bounds_and_special_values():
    assert not differs([1, np.nan, -np.inf, -0.0], [1, np.nan, -np.inf, 0.0])
    assert not differs([101, 1.5], [100, 1], atol=[0, 0.5], rtol=0.01)
    assert differs([1, 102], [1, 100], rtol=0.01).startswith("1 of 2 elements differ: [1] is 102.0, expected 100.")
    assert differs([np.nan], [1], atol=np.inf)
    assert differs([1e30], [np.inf], rtol=1)


def test_poison_does_not_pass_for_an_expected_nan():
    assert "never written" in differs(np.array([UNWRITTEN[0]], np.uint32).view(np.float32), [np.nan])


@given(position=st.integers(0, 599_999))
def test_one_wrong_element_anywhere_is_found(position):
    actual = np.zeros(600_000, np.float32)
    actual[position] = 1
    assert f"1 of 600,000 elements differ: [{position}]" in differs(actual, np.zeros(600_000))
