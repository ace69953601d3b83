"""Takes one turn of one kernel: a short batch of timed runs, between two readings of the GPU's clock speed."""

import statistics
import time
from dataclasses import dataclass, field

from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import Device, per_worker
from uvkbench.engine.running import probes
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import bracketing, passes, shader_clock, timers
from uvkbench.engine.timing.canary import Canary, canary_of
from uvkbench.engine.timing.clock import Clock, held_clock
from uvkbench.engine.timing.limits import submission_seconds
from uvkbench.model.status import Flag

TIMERS: dict[str, timers.Timer] = {
    "timestamp": timers.by_timestamps,
    "submit": timers.by_submission,
    "submit-minus-empty": timers.by_submission,
    "shader": shader_clock.by_shader_clock,
    "pipeline": timers.by_pipeline_creation,
}

# A turn is short, so that all the turns of a round find the device in about the same state.
TURN_SECONDS = 0.002
_MAX_BATCH = 48
_BETWEEN_RUNS_SECONDS = 30e-6
# A case may have this many turns redone for a dip in the clock, and one more for every so many that were kept.
_MAX_REDONE, _KEPT_FOR_ANOTHER = 2, 4
_MAX_EMPTY_BATCHES = 3
# A run that takes longer than this gets no warm-up, since filling the caches is a negligible part of it.
_LONG_RUN_SECONDS = 0.025
_FLOOR_TURNS = 12


def run_in_a_row(loaded: Loaded, timer: str, runs: int, run_seconds: float) -> None:
    """Run the work as that timer does, in submissions of a safe length."""
    batch = max(1, min(_MAX_BATCH, int(submission_seconds(loaded.device.capabilities) / run_seconds)))
    for done in range(0, runs, batch):
        TIMERS[timer](loaded, min(batch, runs - done))


@dataclass
class Sampler:
    """Takes a kernel's turns, and keeps their microseconds. `run_seconds` starts as a guess at one run's time."""

    timer: str
    hold_clock: bool
    run_seconds: float
    by_pass: bool = False
    # With `by_pass`, for each turn: the time of each pass, over the kernel's own time in that turn.
    pass_ratios: list[list[float]] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)
    canaries: list[float] = field(default_factory=list)
    flags: set[Flag] = field(default_factory=set)
    # What a phone said of its GPU's clock during each turn, in MHz.
    megahertz: list[float] = field(default_factory=list)
    # The canary's least time, if the clock is held.
    best_canary: float | None = None
    # The seconds that went on winning the clock back, on cooling down, on batches that were not kept, and on passes.
    waited: float = 0.0
    _instrument: Canary | None = None
    _redone: int = 0
    _has_rested: bool = False

    def get_ready(self, device: Device, backend: str) -> None:
        """Run the probes that a turn needs. Do that before the work is loaded, since one may end the worker."""
        if self.timer == "timestamp" or self.by_pass:
            bracketing.timestamps_work(device, backend)
        if self.by_pass:
            probes.can_run_empty(device, backend)
        if not device.capabilities.is_software and not (held_clock if self.hold_clock else canary_of)(device):
            self.flags |= {Flag.UNKNOWN_CLOCK} if self.hold_clock else set()

    def turn(self, loaded: Loaded, warm: bool) -> list[float]:
        """Time a batch of runs and return their µs, or nothing if the timer gives no valid reading.

        With `warm`, an uncounted run first fills the caches. A batch during which the clock dipped is taken again.
        """
        device = loaded.device
        if self.timer == "timestamp" and not bracketing.timestamps_work(device, loaded.backend):
            return []
        clock = held_clock(device) if self.hold_clock else None
        self._instrument = None if device.capabilities.is_software else canary_of(device)
        canary, empty, entered = clock or self._instrument, 0, time.perf_counter()
        while empty < _MAX_EMPTY_BATCHES:
            before = 0.0 if not canary else clock.recover() if clock and self._may_redo else canary.read()
            start = time.perf_counter()
            batch, warm_up, around = self._batch(loaded, warm, clock)
            megahertz, passes_began = device.gpu_clock_mhz(), time.perf_counter()
            on_host = Flag.HOST_TIMED in self.flags
            ratios = passes.ratios(loaded, self.timer, batch, warm_up, on_host) if batch and self.by_pass else []
            passes_took = time.perf_counter() - passes_began
            after = canary.read() if canary and (ratios or not around) else 0.0
            reading = max(around or before, after)
            if clock and not clock.is_on_target(reading) and self._may_redo:
                self._redone += 1
                if not clock.is_on_target(before):
                    self._after_failing_to_recover(device, clock, before)
            elif batch:
                self.durations += batch
                self.pass_ratios += [ratios] if ratios else []
                self.waited += start - entered + passes_took
                self.canaries += [reading] if canary else []
                self.megahertz += [megahertz] if megahertz else []
                self.best_canary = clock.best if clock else None
                return batch
            else:
                empty += 1
        return []

    @property
    def canary(self) -> float | None:
        return statistics.median(self.canaries) if self.canaries else None

    @property
    def had_a_low_clock(self) -> bool:
        return bool(self._instrument and (self.low_clock_ratio or 1) < self._instrument.full_clock)

    @property
    def low_clock_ratio(self) -> float | None:
        """The lower quartile of the turns' clock speeds, as a fraction of the best speed.

        Without timestamps it is their median, since the readings are noisier.
        """
        if not self.best_canary or not self._instrument:
            return None
        place = len(self.canaries) * (3 if self._instrument.is_exact else 2) // 4
        return self.best_canary / sorted(self.canaries)[place]

    @property
    def _may_redo(self) -> bool:
        return self._redone < _MAX_REDONE + len(self.canaries) // _KEPT_FOR_ANOTHER

    def _batch(self, loaded: Loaded, warm: bool, clock: Clock | None) -> tuple[list[float], int, float | None]:
        """Return the runs' µs, how many uncounted runs came first, and the canary's reading if it ran with them."""
        capabilities = loaded.device.capabilities
        # One run per submission is what a bursty application does. A long batch would raise the clock by itself.
        is_bursty = not capabilities.is_software and not self.hold_clock
        count = 1 if is_bursty else max(1, min(_MAX_BATCH, round(TURN_SECONDS / self.run_seconds)))
        # The guess before the first turn may have been made at an idle clock.
        own_seconds = self.durations[-1] / 1e6 if self.durations else self.run_seconds / 4
        warm_up = int(warm and own_seconds < _LONG_RUN_SECONDS)
        if warm_up and is_bursty:
            loaded.run()
            warm_up = 0
        start, reading = time.perf_counter(), None
        if clock and clock.goes_with_a_batch(loaded.backend, self.timer):
            batch, reading = clock.around_a_batch(loaded, count + warm_up)
        else:
            batch = TIMERS[self.timer](loaded, count + warm_up)
        batch, self.run_seconds = batch[warm_up:], (time.perf_counter() - start) / (count + warm_up)
        if batch and not capabilities.is_software and self.timer == "timestamp" and not loaded.prelude:
            # Most of that wait was for the request, which a longer batch does not add to.
            self.run_seconds = min(self.run_seconds, max(batch) / 1e6 + _BETWEEN_RUNS_SECONDS)
        return batch, warm_up, reading

    def _after_failing_to_recover(self, device: Device, clock: Clock, reading: float) -> None:
        is_hot = device.condition().is_throttled
        self.flags |= {Flag.THROTTLED} if is_hot else set()
        # A phone may be hot without saying so, but it gets only one pause for that in the whole run.
        if device.capabilities.is_mobile and not self._has_rested and (is_hot or not clock.has_cooled_down):
            clock.cool_down()
            # It gets one more try, even if the fall itself used one up.
            self._has_rested, self._redone = True, _MAX_REDONE - 1 + len(self.canaries) // _KEPT_FOR_ANOTHER
        elif not self._may_redo:
            clock.settle_for(reading)


@per_worker
def empty_dispatch(device: Device, backend: str, timer: str, hold_clock: bool) -> float | None:
    """Return the µs that the timer gives an empty dispatch, or None if it cannot run or resolve one."""
    if not probes.can_run_empty(device, backend):
        return None
    sampler = Sampler(timer, hold_clock, TURN_SECONDS)
    sampler.get_ready(device, backend)
    empty = probes.empty(device, backend)
    sampler.run_seconds = empty.run()
    for turn in range(_FLOOR_TURNS):
        if not sampler.turn(empty, warm=True) or (turn >= 2 and summarise(sampler.durations).precise):
            break
    return statistics.median(sampler.durations) if sampler.durations else None
