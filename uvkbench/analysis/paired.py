"""The verdict on two kernels that were timed in turn. Drift affects both alike, so none is allowed for."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from uvkbench.analysis.statistics import FEWEST_RATIOS, ratio_interval
from uvkbench.analysis.verdict import Change

DEFAULT_THRESHOLD = 0.005


class PairedRatio(NamedTuple):
    """B's time divided by A's. `low` and `high` are None if there were fewer than FEWEST_RATIOS ratios."""

    verdict: Change
    ratio: float
    low: float | None
    high: float | None


def judge(ratios: Sequence[float], threshold: float) -> PairedRatio:
    """A difference is claimed only if the whole interval lies beyond the threshold, and sameness if it lies within."""
    ratio, limit = statistics.median(ratios), 1 + threshold
    if len(ratios) < FEWEST_RATIOS:
        return PairedRatio(Change.INCONCLUSIVE, ratio, None, None)
    low, high = ratio_interval(ratios)
    rules = {
        Change.SLOWER: low > limit,
        Change.FASTER: high < 1 / limit,
        Change.SAME: 1 / limit <= low and high <= limit,
    }
    return PairedRatio(next((name for name, holds in rules.items() if holds), Change.INCONCLUSIVE), ratio, low, high)
