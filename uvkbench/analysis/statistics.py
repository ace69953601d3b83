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
    def precise(self) -> bool:
        """Whether the interval is a true 95% one, and lies within 1% of the median on both sides."""
        spread = max(self.high - self.median, self.median - self.low)
        return _excluded(self.samples) >= 0 and spread <= PRECISION * self.median


@functools.lru_cache(maxsize=4096)
def _excluded(count: int) -> int:
    """How many samples the interval leaves out at each end, by the binomial law. -1 if even all are too few."""
    if count > 200:
        return math.floor((count - 1.96 * math.sqrt(count)) / 2 - 0.5)
    tails = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    return sum(tail <= 0.025 for tail in tails) - 1


def summarise(samples: Sequence[float]) -> Summary:
    """The interval comes from order statistics, so it assumes no distribution. Under six samples it is their range."""
    ordered = sorted(samples)
    excluded = max(_excluded(len(ordered)), 0)
    return Summary(statistics.median(ordered), ordered[excluded], ordered[-1 - excluded], ordered[0], len(ordered))
