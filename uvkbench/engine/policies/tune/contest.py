"""Decides one problem on one device, in two steps.

Screening times each candidate briefly beside the fastest so far. The final then verifies and races the best few.
"""

import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from uvkbench.engine.policies.tune.search import explore
from uvkbench.engine.sweeps import Axes

FINALISTS = 4
# A screened case reaches a final only if it is within this factor of the fastest.
_MARGIN = 1.5


class Track(Protocol):
    """Measures a contest's configurations, each named by its index. One that cannot win is given no time."""

    def screen(self, index: int) -> float | None:
        """Time a configuration briefly beside the leader. That is enough to rule it out, but not to choose it."""

    def final(self, indices: Collection[int], deadline: float) -> Mapping[int, float]:
        """Verify these in full and race them. Their screening times are not used, since they may have been lucky."""


class Contest:
    """The search and the final for one problem on one device. Deadlines are readings of `time.perf_counter`."""

    def __init__(self, configurations: Sequence[Axes], default: int) -> None:
        self.configurations, self.default = configurations, default
        # Each case that was tried is in one of these three.
        self.screened: dict[int, float] = {}
        self.verified: dict[int, float] = {}
        self.failed: set[int] = set()
        # Whether a deadline ended the search, and whether one ended the final.
        self.search_cut_short = self.final_cut_short = False
        self._first_times: dict[int, float] = {}

    @property
    def out_of_time(self) -> bool:
        return self.search_cut_short or self.final_cut_short

    def is_promising(self, index: int, found: float) -> bool:
        """Whether a case with this screening time would reach the final, if the search ended now."""
        return index == self.default or index in _fastest(self.screened | {index: found})

    @property
    def finalists(self) -> list[int]:
        """The configurations that would be in the final if the search ended now."""
        return [self.default, *_fastest(self.screened)]

    def screen(self, track: Track, index: int) -> None:
        if index not in self._first_times:
            found = track.screen(index)
            self._first_times[index] = found or math.inf
            if found:
                self.screened[index] = found
            else:
                self.failed.add(index)

    def search(self, track: Track, deadline: float) -> None:
        for index in explore(self.configurations, self._first_times):
            if time.perf_counter() >= deadline:
                self.search_cut_short = True
                return
            self.screen(track, index)

    def decide(self, track: Track, deadline: float, shortlist: Iterable[int] = ()) -> None:
        """Run the final. The default and the `shortlist` take part even if they cannot win on this device."""
        is_late = time.perf_counter() >= deadline
        newcomers = [*_fastest(self.screened)[:1]] if is_late else [*_fastest(self.screened), *shortlist]
        while self.screened or self.verified:
            # If no pick is shown to be good, a GPU gets the default, or else the first that passes.
            stand_in = (index for index in (self.default, *range(len(self.configurations))) if index not in self.failed)
            wanted = {*newcomers, *self.verified, next(stand_in, self.default)} - self.failed
            if wanted <= self.verified.keys():
                break
            self.verified = dict(track.final(sorted(wanted), deadline))
            self.failed |= (fallen := wanted - self.verified.keys())
            self.screened = {index: found for index, found in self.screened.items() if index not in wanted}
            # A finalist that fails makes way for any that looked faster than those which are left.
            to_beat = min((self._first_times.get(index, math.inf) for index in self.verified), default=math.inf)
            has_room = fallen and not (self.verified and time.perf_counter() >= deadline)
            newcomers = [index for index in _fastest(self.screened) if has_room and self.screened[index] < to_beat]
        self.final_cut_short = time.perf_counter() >= deadline


def _fastest(times: Mapping[int, float]) -> list[int]:
    best = sorted(times, key=times.__getitem__)[:FINALISTS]
    return [index for index in best if times[index] <= _MARGIN * times[best[0]]]
