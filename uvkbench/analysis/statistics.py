"""The median and its 95% interval, and the stricter interval of a ratio."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# A median is precise if its interval lies within this fraction of it.
PRECISION = 0.01
# Overlapping ranges make a tie only if the ratio's range is narrower than this.
WIDEST_TIE = 1.25
# Timing stops once a ratio's interval is clear. Each look at it is another chance to be wrong, so this is high.
CONFIDENCE = 0.999
# The fewest ratios that have an interval of that confidence.
FEWEST_RATIOS = 11
# For fewer ratios than that: Student's t at CONFIDENCE, by their number.
_STUDENT = {3: 31.60, 4: 12.92, 5: 8.61, 6: 6.87, 7: 5.96, 8: 5.41, 9: 5.04, 10: 4.78}


class Summary(NamedTuple):
    median: float
    low: float
    high: float
    minimum: float
    samples: int

    @property
    def has_interval(self) -> bool:
        """False under six samples, where `low` and `high` are only the least and the greatest sample."""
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


def middle_mean(samples: Sequence[float]) -> float:
    """The mean of the middle half. It ignores outliers as the median does, but resolves less than a timer's tick."""
    cut = (len(samples) + 1) // 4
    return statistics.fmean(sorted(samples)[cut : len(samples) - cut])


def ratio_interval(ratios: Sequence[float]) -> tuple[float, float]:
    """The interval of the true ratio. With fewer than FEWEST_RATIOS ratios, it assumes that they are log-normal."""
    ordered, excluded = sorted(ratios), _excluded(len(ratios), (1 - CONFIDENCE) / 2)
    if excluded >= 0:
        return ordered[excluded], ordered[-1 - excluded]
    if len(ratios) not in _STUDENT:
        return 0.0, math.inf
    logs = list(map(math.log, ratios))
    reach = min(_STUDENT[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs)), 20)
    return math.exp(statistics.fmean(logs) - reach), math.exp(statistics.fmean(logs) + reach)
