"""A sealed trial in a race: its turns, and the times that they gave."""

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
    """Those with one `contest` are ranked against each other.

    `anchor_us` is the time that an earlier heat gave it. That makes it the yardstick of its contest.
    """

    device: Device
    trial: Trial
    contest: Hashable = None
    anchor_us: float | None = None
    # By the round's number: the microseconds of its turn.
    times: dict[int, float] = field(default_factory=dict)
    # The seconds that its turns and its loading have taken, apart from waiting for the clock.
    spent: float = 0.0
    error: Exception | None = None
    # Each is None until the first turn. The floor is that of `submit-minus-empty`.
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
        """Make its pipelines again, if they were freed. A driver may compile in a pipeline's first run."""
        is_new = not holding(self.device).has(self.work, self.trial.backend)
        loaded = holding(self.device).use(self.work, self.trial.backend)
        if is_new:
            loaded.run()
        return loaded

    def take_turn(self, round_number: int, follows_itself: bool) -> bool:
        """Returns whether its timer gave a reading."""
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
