"""The one timing loop: batches between canary readings, until the median is known well enough."""

import statistics
import time
from dataclasses import dataclass, field, replace

from uvkbench.analysis.statistics import summarise
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing.clock import canary_of, held_clock
from uvkbench.engine.timing.timers import Timer
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.status import Flag

_MAX_BATCH = 48
# On a GPU a few long runs usually fix the median, so the first batches stop at this many runs, or seconds if more.
_FIRST_RUNS, _FIRST_SECONDS = 10, 0.003
_MAX_SAMPLES = 2000
# Runs in one batch share the device's state of the moment, so an interval from a single batch would be too narrow.
_MIN_BATCHES = 3
# The budget is overrun, up to this, for the six samples that an interval needs.
_SECONDS_FOR_AN_INTERVAL = 1.0
_MAX_REDONE = 2
_MAX_EMPTY_BATCHES = 3


@dataclass
class Samples:
    """Microseconds, none if the timer gave no reading that could be true."""

    durations: list[float] = field(default_factory=list)
    flags: set[Flag] = field(default_factory=set)
    canary: float | None = None
    clock_ratio: float | None = None
    empty_dispatch: float | None = None


def pooled(earlier: Samples, later: Samples) -> Samples:
    """The clock's figures are those from when it was slowest."""
    slowest = max(earlier, later, key=lambda samples: samples.canary or 0)
    return replace(slowest, durations=earlier.durations + later.durations, flags=earlier.flags | later.flags)


def submission_seconds(device: Capabilities) -> float:
    """What one submission aims at: far below any watchdog."""
    return 0.005 if device.is_mobile else 0.025


def collect(
    loaded: Loaded, timer: Timer, run_seconds: float, budget: float, hold_clock: bool, one_batch: bool = False
) -> Samples:
    """`run_seconds` is a first guess at one run's time. `budget` bounds the time spent on the batches that are kept."""
    device = loaded.device
    on_gpu = not device.capabilities.is_software
    clock = held_clock(device) if on_gpu and hold_clock else None
    canary = clock or (canary_of(device) if on_gpu else None)
    # Short enough for the budget to hold several batches.
    batch_seconds = min(budget / _MIN_BATCHES / 2, submission_seconds(device.capabilities))
    samples = Samples()
    readings: list[float] = []
    batches = redone = empty = 0
    spent = 0.0
    while empty < _MAX_EMPTY_BATCHES:
        # One run per submission is what a bursty application does. A long batch would raise the clock by itself.
        count = 1 if on_gpu and not clock else max(1, min(_MAX_BATCH, int(batch_seconds / run_seconds)))
        if on_gpu and batches < _MIN_BATCHES and not one_batch:
            count = min(count, max(_FIRST_RUNS, int(_FIRST_SECONDS / run_seconds)))
        # The load between batches empties the caches, so the first run refills them and is not counted.
        warm_up = 1 if clock and run_seconds < batch_seconds else 0
        before = 0.0 if not canary else clock.recover() if clock and redone < _MAX_REDONE else canary.read()
        start = time.monotonic()
        batch = timer(loaded, count + warm_up)[warm_up:]
        elapsed = time.monotonic() - start
        run_seconds = elapsed / (count + warm_up)
        reading = max(before, canary.read()) if canary else 0.0
        if clock and not clock.is_on_target(reading) and redone < _MAX_REDONE:
            redone += 1
            if not clock.is_on_target(before):
                if redone == _MAX_REDONE:
                    clock.settle_for(before)
                elif clock.cool_down():
                    samples.flags.add(Flag.THROTTLED)
            continue
        if not batch:
            empty += 1
            continue
        samples.durations += batch
        readings.append(reading)
        batches += 1
        spent += elapsed
        summary = summarise(samples.durations)
        out_of_time = spent >= (budget if summary.has_interval else max(budget, _SECONDS_FOR_AN_INTERVAL))
        enough = out_of_time or summary.samples >= _MAX_SAMPLES or summary.precise
        if one_batch or (batches >= _MIN_BATCHES and enough):
            break
    if canary and readings:
        samples.canary = statistics.median(readings)
    if clock and samples.canary:
        samples.clock_ratio = clock.best / samples.canary
        if not all(map(clock.is_full, readings)):
            samples.flags.add(Flag.LOW_CLOCK)
    return samples
