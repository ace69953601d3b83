"""One problem on one device: screen the candidates, then measure the best again in interleaved rounds."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from uvkbench.analysis.statistics import PRECISION
from uvkbench.engine.sweeps import Axes
from uvkbench.engine.tune.search import explore

FINALISTS = 4
# A case takes part in each further round of a final only if it may be within this factor of the leader.
_MARGINS = (1.5, 1.1, 1.03)
# More rounds follow while the leader's time is uncertain.
_EXTRA_ROUNDS = 4


class Effort(Enum):
    SCREEN = "one checked run and one batch: enough to rule a case out, not to choose it"
    ROUND = "every check, and one batch that joins those of its earlier rounds"


class Time(NamedTuple):
    """A median and its 95% interval."""

    median: float
    low: float
    high: float


# Measures the configuration at a position. Rounds give the time of all its rounds so far. None if it cannot win.
Measure = Callable[[int, Effort], Time | None]


class Race:
    """Configurations are known by position. Deadlines are readings of `time.monotonic`."""

    def __init__(self, configurations: Sequence[Axes], default: int, measure: Measure) -> None:
        self.configurations, self.default, self._measure_one = configurations, default, measure
        # Each case that was tried is in one of these three.
        self.screened: dict[int, Time] = {}
        self.verified: dict[int, Time] = {}
        self.failed: set[int] = set()
        # Whether the deadline ended the search, and the final.
        self.search_cut_short = self.final_cut_short = False
        self._first_times: dict[int, float] = {}

    @property
    def out_of_time(self) -> bool:
        return self.search_cut_short or self.final_cut_short

    def screen(self, index: int) -> None:
        if index not in self._first_times:
            found = self._measure(index, Effort.SCREEN)
            self._first_times[index] = found.median if found else math.inf

    def search(self, deadline: float) -> None:
        for index in explore(self.configurations, self._first_times):
            if time.monotonic() >= deadline:
                self.search_cut_short = True
                return
            self.screen(index)

    def decide(self, deadline: float, shortlist: Iterable[int] = ()) -> None:
        """The default and the `shortlist` are verified and timed even if they cannot win here."""
        leaders = self._contenders()
        required = [index for index in (self.default, *shortlist) if index not in self.failed]
        self._final([*leaders[:1], *required, *leaders[1:]], deadline)
        # A first time is often lucky, and a finalist may fail its edge cases. Whoever then looks faster gets a turn.
        while challengers := self._contenders():
            if self.verified and self._late(deadline):
                break
            self._final(challengers, deadline)
        if self.verified:
            self._verify_default()

    def _verify_default(self) -> None:
        """However late it is. If no pick is shown to be good, a GPU gets the default, or the first that passes."""
        for index in (self.default, *range(len(self.configurations))):
            if index in self.verified or (index not in self.failed and self._measure(index, Effort.ROUND)):
                return

    def _contenders(self) -> list[int]:
        to_beat = min(self.verified.values()).median if self.verified else math.inf
        faster = sorted((found, index) for index, found in self.screened.items() if found.median < to_beat)
        return [index for found, index in faster[:FINALISTS] if found.low <= _MARGINS[0] * faster[0][0].high]

    def _final(self, entrants: Sequence[int], deadline: float) -> None:
        for index in dict.fromkeys(entrants):
            if self.verified and self._late(deadline):
                return
            self._measure(index, Effort.ROUND)
        for number, margin in enumerate([*_MARGINS, *[1] * _EXTRA_ROUNDS]):
            top = sorted(self.verified.values())[:FINALISTS]
            if not top or (number >= len(_MARGINS) and top[0].high - top[0].low <= 2 * PRECISION * top[0].median):
                return
            reach = margin * top[0].high
            running = [index for index, found in self.verified.items() if found <= top[-1] and found.low <= reach]
            # Alternating the order cancels a steady drift.
            for index in running if number % 2 else reversed(running):
                if self._late(deadline):
                    return
                self._measure(index, Effort.ROUND)

    def _measure(self, index: int, effort: Effort) -> Time | None:
        found = self._measure_one(index, effort)
        self.screened.pop(index, None)
        if found:
            (self.screened if effort is Effort.SCREEN else self.verified)[index] = found
        else:
            self.verified.pop(index, None)
            self.failed.add(index)
        return found

    def _late(self, deadline: float) -> bool:
        late = time.monotonic() >= deadline
        self.final_cut_short |= late
        return late
