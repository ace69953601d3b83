"""The median and its 95% interval."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

PRECISION = 0.01


class Summary(NamedTuple):
    median: float
    low: float
    high: float
    minimum: float
    samples: int

    @property
    def has_interval(self) -> bool:
        """Under six samples `low` and `high` are only their range."""
        return _excluded(self.samples) >= 0

    @property
    def precise(self) -> bool:
        """Whether the interval is a true 95% one, and lies within 1% of the median on both sides."""
        spread = max(self.high - self.median, self.median - self.low)
        return self.has_interval and spread <= PRECISION * self.median


@functools.lru_cache(maxsize=4096)
def _excluded(count: int, tail_chance: float = 0.025) -> int:
    """How many samples the interval leaves out at each end, by the binomial law. -1 if even all are too few."""
    if count > 200:
        return math.floor((count + statistics.NormalDist().inv_cdf(tail_chance) * math.sqrt(count)) / 2 - 0.5)
    tails = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    return sum(tail <= tail_chance for tail in tails) - 1


def summarise(samples: Sequence[float]) -> Summary:
    """The interval comes from order statistics, so it assumes no distribution. Under six samples it is their range."""
    ordered = sorted(samples)
    excluded = max(_excluded(len(ordered)), 0)
    return Summary(statistics.median(ordered), ordered[excluded], ordered[-1 - excluded], ordered[0], len(ordered))


def median_interval(values: Sequence[float], confidence: float) -> tuple[float, float] | None:
    """None if there are too few values for that confidence."""
    ordered, excluded = sorted(values), _excluded(len(values), (1 - confidence) / 2)
    return (ordered[excluded], ordered[-1 - excluded]) if excluded >= 0 else None
