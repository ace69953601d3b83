"""Gives each kernel a turn in every round, in a random order, until the stopping rule is met.

A drift in the device's speed affects all the turns of a round alike, so it cancels in their ratios.
"""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.stopping import FEWEST_ROUNDS, Ratio, Rule, ratio_of, wanting_turns
from uvkbench.engine.running.holding import holding
from uvkbench.engine.timing import clock, sharing, thermal
from uvkbench.model.status import Flag

# Every look at the ratios is a chance to be wrong, so they are looked at only when the rounds have grown by half.
_LOOKS = (FEWEST_ROUNDS, 4, 5, 7, *(round(11 * 1.5**step) for step in range(40)))
# Rivals are loaded anew between rounds, so that none keeps a lucky place in memory. These are the share of a race's
# time that this may take, and the round from which it is done, by which clear losers have left. A CPU gets less, since
# its noise is far larger than the effect of placement.
_PLACING_ON_GPU, _PLACING_ON_CPU = (1 / 3, 4), (1 / 10, 11)


class Race:
    """`deadline` is a reading of `time.perf_counter`, past which an entrant gets only FEWEST_ROUNDS."""

    def __init__(self, entrants: Sequence[Entrant], rule: Rule, deadline: float = math.inf) -> None:
        self.entrants, self.rule, self._deadline = entrants, rule, deadline
        self._yardsticks: dict[Hashable, Entrant] = {}
        # For each round so far, the number of the placement that it ran on.
        self._placements: list[int] = []
        self._placing_seconds = self._start = 0.0
        self._order = random.Random()
        self._last: Entrant | None = None

    def run(self) -> None:
        """Run rounds until no entrant needs another. Called again after one has failed, it goes on without that one."""
        before = time.perf_counter()
        for entrant in self._one_for_each_device():
            with entrant.at_its_own_risk():
                thermal.wait_until_cool(entrant.device)
        self._start, self._placing_seconds = time.perf_counter(), 0.0
        self._deadline += self._start - before
        while running := self._running():
            limits, ends = self._next_limits(running), (self._start + self.rule.overtime, self._start + self.rule.spare)
            end = min([self._deadline, *(one for one in ends if one > time.perf_counter())])
            while True:
                self._round(running)
                has_news = any(entrant.error or entrant.spent >= limit for entrant, limit in limits.items())
                if has_news or time.perf_counter() >= end or len(self._placements) in _LOOKS:
                    break
            if len(self._placements) in _LOOKS[4:]:
                self.look_for_sharing()

    def yardstick(self, entrant: Entrant) -> Entrant:
        """Return its contest's yardstick: that of an earlier heat, or else the fastest entrant that is proven right."""
        return self._yardsticks[entrant.contest]

    def ratio(self, entrant: Entrant, other: Entrant) -> Ratio:
        return ratio_of(entrant, other, self._placements)

    def look_for_sharing(self) -> None:
        """Flag the entrants of each GPU that another process is using."""
        for first in self._one_for_each_device():
            with first.at_its_own_risk():
                if sharing.was_shared(first.device, self._start):
                    for entrant in (one for one in self.entrants if one.device is first.device):
                        entrant.sampler.flags.add(Flag.SHARED_GPU)

    def rest(self) -> None:
        """Stop the background work on each device where it runs without gaps, since that delays every request."""
        for first in self._one_for_each_device():
            with first.at_its_own_risk():
                clock.rest(first.device)

    def _one_for_each_device(self) -> list[Entrant]:
        return list({entrant.device: entrant for entrant in self.entrants if not entrant.error}.values())

    def _next_limits(self, running: Sequence[Entrant]) -> dict[Entrant, float]:
        """Return, for each entrant, the next value of `spent` at which the stopping rule may let it go."""
        limits = self.rule.budget, self.rule.overrun, math.inf
        return {one: min(limit for limit in limits if limit > one.spent) for one in running}

    def _running(self) -> list[Entrant]:
        contests: dict[Hashable, list[Entrant]] = defaultdict(list)
        for entrant in self.entrants:
            if not entrant.error:
                contests[entrant.contest].append(entrant)
        self._yardsticks = {name: self._best_yardstick(rivals) for name, rivals in contests.items()}
        wanting = []
        for name, rivals in contests.items():
            yardstick = self._yardsticks[name]
            ratios = {one: self.ratio(one, yardstick) for one in rivals}
            wanting += wanting_turns(ratios, yardstick, self.rule, time.perf_counter() - self._start)
        if wanting and time.perf_counter() >= self._deadline:
            wanting = [entrant for entrant in wanting if len(entrant.times) < FEWEST_ROUNDS]
        # Every yardstick takes part in every round, so that their own times compare, on different devices too.
        return list(dict.fromkeys([*wanting, *self._yardsticks.values()])) if wanting else []

    def _best_yardstick(self, rivals: Sequence[Entrant]) -> Entrant:
        if anchored := [entrant for entrant in rivals if entrant.anchor_us is not None]:
            return anchored[0]
        eligible = [entrant for entrant in rivals if entrant.is_proven] or rivals
        best = max(eligible, key=lambda entrant: len(entrant.times))
        # Medians of ratios need not be transitive, so a few steps must do.
        for _ in range(3):
            ratios = {entrant: self.ratio(entrant, best).ratio for entrant in [best, *eligible]}
            best = min(ratios, key=ratios.__getitem__)
        return best

    def _round(self, running: Sequence[Entrant]) -> None:
        number, placement = len(self._placements), self._placements[-1] if self._placements else 0
        self._placements.append(placement + self._place_anew(running))
        # Rivals go one after another, so that as little as possible drifts between their turns.
        places = {entrant.contest: self._order.random() for entrant in running}
        for entrant in sorted(running, key=lambda one: (places[one.contest], self._order.random())):
            has_reading = True
            with entrant.at_its_own_risk():
                has_reading = bool(entrant.error) or entrant.take_turn(number, follows_itself=entrant is self._last)
            self._last = entrant
            if not has_reading:
                for rival in (one for one in self.entrants if one.contest == entrant.contest):
                    rival.use_host_clock()

    def _place_anew(self, running: Sequence[Entrant]) -> bool:
        """Load the rivals again in a random order, if that is due, and return whether it was done.

        Two equal kernels can differ in speed by where their code and buffers land. Buffers that all rivals share stay
        where they are, so each works on the very same memory.
        """
        start, sizes = time.perf_counter(), Counter(entrant.contest for entrant in running)
        rivals = [entrant for entrant in running if sizes[entrant.contest] > 1 and not entrant.error]
        share, first = _PLACING_ON_CPU if running[0].device.capabilities.is_software else _PLACING_ON_GPU
        is_due = len(self._placements) >= first and self._placing_seconds <= share * (start - self._start)
        if not rivals or not (is_due or self.rule.only_ratios):
            return False
        common = {entrant.contest: entrant.work.copies for entrant in rivals}
        for entrant in rivals:
            common[entrant.contest] &= entrant.work.copies
        for entrant in rivals:
            own = [buffer for _, buffer in entrant.work.copies - common[entrant.contest]]
            with entrant.at_its_own_risk():
                holding(entrant.device).drop(entrant.work, entrant.trial.backend)
                entrant.device.forget(entrant.device.backend_for(entrant.work.job, entrant.trial.backend), own)
        for entrant in self._order.sample(rivals, len(rivals)):
            with entrant.at_its_own_risk():
                entrant.load()
        seconds, self._last = time.perf_counter() - start, None
        self._placing_seconds += seconds
        for entrant in rivals:
            entrant.spent += seconds / len(rivals)
        return True
