"""The median and its 95% interval, and the stricter interval of a ratio."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

PRECISION = 0.01
# Overlapping ranges make a tie only if the ratio's range is narrower than this.
WIDEST_TIE = 1.25
# A race looks at a ratio's interval several times, and stops when it is clear. Each look is another chance to be wrong.
CONFIDENCE = 0.999
# The fewest ratios that have an interval of that confidence.
FEWEST_RATIOS = 11
# Student's t at that confidence, by the number of ratios, for fewer.
_STUDENT = {3: 31.60, 4: 12.92, 5: 8.61, 6: 6.87, 7: 5.96, 8: 5.41, 9: 5.04, 10: 4.78}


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


def middle_mean(samples: Sequence[float]) -> float:
    """Like the median it ignores outliers, and it resolves less than one tick of a timer."""
    cut = (len(samples) + 1) // 4
    return statistics.fmean(sorted(samples)[cut : len(samples) - cut])


def ratio_interval(ratios: Sequence[float]) -> tuple[float, float]:
    """Where the ratio lies. From FEWEST_RATIOS on this assumes no distribution, and before that a log-normal one."""
    ordered, excluded = sorted(ratios), _excluded(len(ratios), (1 - CONFIDENCE) / 2)
    if excluded >= 0:
        return ordered[excluded], ordered[-1 - excluded]
    if len(ratios) not in _STUDENT:
        return 0.0, math.inf
    logs = list(map(math.log, ratios))
    reach = min(_STUDENT[len(logs)] * statistics.stdev(logs) / math.sqrt(len(logs)), 20)
    return math.exp(statistics.fmean(logs) - reach), math.exp(statistics.fmean(logs) + reach)
