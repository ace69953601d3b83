"""The verdict on paired ratios."""

import numpy as np
import pytest

from uvkbench.analysis.paired import FEWEST_RATIOS, judge


@pytest.mark.parametrize(
    ("ratio", "spread", "verdict"),
    [(1.02, 0.002, "slower"), (0.98, 0.002, "faster"), (1.001, 0.001, "same"), (1.02, 0.2, "inconclusive")],
)
def test_a_verdict_needs_the_whole_interval(ratio, spread, verdict):
    found = judge(list(np.random.default_rng(0).normal(ratio, spread, 25)), 0.005)
    assert found.verdict == verdict and found.low <= found.ratio <= found.high


def test_too_few_ratios_have_no_interval():
    assert judge([2.0] * (FEWEST_RATIOS - 1), 0.005)[::2] == ("inconclusive", None)
    assert judge([2.0] * FEWEST_RATIOS, 0.005).verdict == "slower"


def test_twins_with_wild_outliers_are_seldom_told_apart_in_all_the_looks():
    generator = np.random.default_rng(1)
    claims = 0
    for _ in range(500):
        ratios = list(np.exp(0.05 * generator.standard_cauchy(125).clip(-50, 50)))
        claims += any(judge(ratios[:count], 0).verdict in ("faster", "slower") for count in (11, 16, 24, 36, 54, 125))
    assert claims <= 5
