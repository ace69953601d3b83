"""One turn of one kernel: a short batch of timed runs, between two readings of the canary."""

import statistics
import time
from dataclasses import dataclass, field

from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import Device, per_worker
from uvkbench.engine import probes
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing import passes, shader_clock, timers
from uvkbench.engine.timing.clock import canary_of, held_clock
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.status import Flag

TIMERS: dict[str, timers.Timer] = {
    "timestamp": timers.by_timestamps,
    "submit": timers.by_submission,
    "submit-minus-empty": timers.by_submission,
    "shader": shader_clock.by_shader_clock,
    "pipeline": timers.by_pipeline_creation,
}

# Short, so that all the turns of a round find the device in about the same state.
TURN_SECONDS = 0.002
_MAX_BATCH = 48
_BETWEEN_RUNS_SECONDS = 30e-6
_MAX_REDONE = 2
_MAX_EMPTY_BATCHES = 3
_FLOOR_TURNS = 12


def submission_seconds(device: Capabilities) -> float:
    """What one submission aims at: far below any watchdog."""
    return 0.005 if device.is_mobile else 0.025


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
    # The canary's least time, if the clock is held.
    best_canary: float | None = None
    # The seconds that went on winning the clock back, on cooling down, on batches that were not kept, and on passes.
    waited: float = 0.0
    _redone: int = 0

    def turn(self, loaded: Loaded, warm: bool) -> list[float]:
        """With `warm`, an uncounted run first fills the caches. Empty if the timer gives no true reading."""
        device, timer = loaded.device, TIMERS[self.timer]
        if self.timer == "timestamp" and not timers.timestamps_work(device):
            return []
        on_gpu = not device.capabilities.is_software
        clock = held_clock(device) if on_gpu and self.hold_clock else None
        canary = clock or (canary_of(device) if on_gpu else None)
        # One run per submission is what a bursty application does. A long batch would raise the clock by itself.
        is_bursty, empty, entered = on_gpu and not clock, 0, time.monotonic()
        while empty < _MAX_EMPTY_BATCHES:
            count = 1 if is_bursty else max(1, min(_MAX_BATCH, round(TURN_SECONDS / self.run_seconds)))
            # The caches are a negligible part of a long run.
            warm_up = int(warm and self.run_seconds < submission_seconds(device.capabilities))
            before = 0.0 if not canary else clock.recover() if clock and self._may_redo else canary.read()
            if warm_up and is_bursty:
                loaded.run()
                warm_up = 0
            start = time.monotonic()
            batch = timer(loaded, count + warm_up)[warm_up:]
            self.run_seconds = (time.monotonic() - start) / (count + warm_up)
            if batch and on_gpu and self.timer == "timestamp" and not loaded.prelude:
                # Most of that wait was for the request, which a longer batch does not add to.
                self.run_seconds = min(self.run_seconds, max(batch) / 1e6 + _BETWEEN_RUNS_SECONDS)
            passes_began = time.monotonic()
            on_host = Flag.HOST_TIMED in self.flags
            ratios = passes.ratios(loaded, self.timer, batch, warm_up, on_host) if batch and self.by_pass else []
            passes_took = time.monotonic() - passes_began
            reading = max(before, canary.read()) if canary else 0.0
            if clock and not clock.is_on_target(reading) and self._may_redo:
                self._redone += 1
                if not clock.is_on_target(before):
                    if Flag.THROTTLED not in self.flags and clock.cool_down():
                        # A phone gets its pause and one more try, even if the fall itself used one up.
                        self.flags.add(Flag.THROTTLED)
                        self._redone = _MAX_REDONE - 1
                    elif not self._may_redo:
                        clock.settle_for(before)
            elif batch:
                self.durations += batch
                self.pass_ratios += [ratios] if ratios else []
                self.waited += start - entered + passes_took
                self.canaries += [reading] if canary else []
                self.best_canary = clock.best if clock else None
                return batch
            else:
                empty += 1
        return []

    @property
    def canary(self) -> float | None:
        return statistics.median(self.canaries) if self.canaries else None

    @property
    def _may_redo(self) -> bool:
        return self._redone < _MAX_REDONE


@per_worker
def empty_dispatch(device: Device, backend: str, timer: str, hold_clock: bool) -> float | None:
    """The timer's reading of an empty dispatch, which coarse timestamps may not resolve."""
    empty = probes.empty(device, backend)
    sampler = Sampler(timer, hold_clock, empty.run())
    for turn in range(_FLOOR_TURNS):
        if not sampler.turn(empty, warm=True) or (turn >= 2 and summarise(sampler.durations).precise):
            break
    return statistics.median(sampler.durations) if sampler.durations else None
