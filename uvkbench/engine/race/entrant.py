"""A verified kernel while it is being timed: how it takes a turn, and the times that its turns gave."""

import copy
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from uvkbench.analysis.statistics import middle_mean
from uvkbench.device.client import Device
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running import probes
from uvkbench.engine.running.holding import holding
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing.sampling import Sampler
from uvkbench.engine.timing.timers import LEAST_DURATION
from uvkbench.engine.trial import Trial
from uvkbench.model.status import UNPROVEN, Flag


@dataclass(eq=False)
class Entrant:
    """A trial in a race. Entrants with an equal `contest` are ranked against each other.

    `anchor_us` is the median that an earlier heat gave it. An entrant that has one is its contest's yardstick: the
    entrant to which the ratios of the others are taken.
    """

    device: Device
    trial: Trial
    contest: Hashable = None
    anchor_us: float | None = None
    # The time of one run in µs, by the number of the round in which it was taken.
    times: dict[int, float] = field(default_factory=dict)
    # The seconds that its turns and its loading have taken, apart from waiting for the clock.
    spent: float = 0.0
    error: Exception | None = None
    # Both are None until the first turn. `floor` samples the empty dispatch that `submit-minus-empty` subtracts.
    _sampler: Sampler | None = None
    floor: Sampler | None = None

    @property
    def work(self) -> Work:
        assert self.trial.work
        return self.trial.work

    @property
    def sampler(self) -> Sampler:
        if not self._sampler:
            assert self.trial.seal
            conditions = self.trial.conditions
            hold_clock, seconds = conditions.clocks == "hold", self.trial.seal.run_seconds
            self._sampler = Sampler(conditions.timer, hold_clock, seconds, by_pass=self.trial.is_timed_by_pass)
        return self._sampler

    @property
    def is_proven(self) -> bool:
        return not self.trial.flags & UNPROVEN

    @contextmanager
    def at_its_own_risk(self) -> Iterator[None]:
        """A failure in the block ends this entrant alone."""
        try:
            yield
        except Exception as error:
            self.error = error

    def load(self) -> Loaded:
        """Load the work if it was unloaded, and then run it once, since a driver may compile in a first run."""
        is_new = not holding(self.device).has(self.work, self.trial.backend)
        loaded = holding(self.device).use(self.work, self.trial.backend)
        if is_new:
            loaded.run()
        return loaded

    def take_turn(self, round_number: int, follows_itself: bool) -> bool:
        """Time one short batch of runs, and return whether the timer gave a reading."""
        self.sampler.get_ready(self.device, self.trial.backend)
        start, waited = time.perf_counter(), self.sampler.waited
        loaded, sampler = copy.copy(self.load()), self.sampler
        is_cold = self.trial.conditions.cache == "cold"
        if is_cold:
            loaded.prelude = [*loaded.prelude, probes.cache_sweep(self.device, loaded.backend)]
            if not sampler.durations:
                sampler.run_seconds = loaded.run()
        # On a GPU, the load that holds the clock empties the caches between turns.
        is_warm = follows_itself and (self.device.capabilities.is_software or not sampler.hold_clock)
        if not (batch := sampler.turn(loaded, warm=not is_cold and not is_warm)):
            return False
        microseconds = middle_mean(batch)
        if sampler.timer == "submit-minus-empty":
            # Sampled in each turn, since the host's overhead drifts.
            empty = probes.empty(self.device, loaded.backend)
            self.floor = self.floor or Sampler(sampler.timer, sampler.hold_clock, empty.run())
            microseconds = max(microseconds - middle_mean(self.floor.turn(empty, warm=True)), LEAST_DURATION)
        self.times[round_number] = microseconds
        self.spent += time.perf_counter() - start - (sampler.waited - waited)
        return True

    def use_host_clock(self) -> None:
        """Start again, since the samples of two clocks must not be mixed."""
        old = self.sampler
        self._sampler = Sampler("submit", old.hold_clock, old.run_seconds, old.by_pass, flags={Flag.HOST_TIMED})
        self.times, self.spent, self.anchor_us = {}, 0.0, None
