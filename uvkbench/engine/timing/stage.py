"""Time a loaded program by a named timer, beside that timer's reading of an empty dispatch."""

from uvkbench.analysis.statistics import Summary, summarise
from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing import shader_clock, timers
from uvkbench.engine.timing.sampling import Samples, collect
from uvkbench.model.status import Flag

TIMERS: dict[str, timers.Timer] = {
    "timestamp": timers.by_timestamps,
    "submit": timers.by_submission,
    "submit-minus-empty": timers.by_submission,
    "shader": shader_clock.by_shader_clock,
    "pipeline": timers.by_pipeline_creation,
}

_FLOORED = ("timestamp", "submit")
_FLOOR_BUDGET = 0.03
# The host clock's tick, in microseconds.
_LEAST_DURATION = 0.001


def sample(loaded: Loaded, timer: str, run_seconds: float, budget: float, hold_clock: bool, one_batch: bool) -> Samples:
    """Where the timer gives no reading the host's clock stands in, and the samples are flagged."""
    device, samples = loaded.device, Samples()
    if timer != "timestamp" or timers.timestamps_work(device):
        samples = collect(loaded, TIMERS[timer], run_seconds, budget, hold_clock, one_batch)
    if not samples.durations:
        timer = "submit"
        samples = collect(loaded, TIMERS[timer], run_seconds, budget, hold_clock, one_batch)
        samples.flags.add(Flag.HOST_TIMED)
    if timer == "submit-minus-empty":
        # Sampled afresh for each case, since the host's overhead drifts.
        floor = _sample_floor(device, loaded.backend, timer, hold_clock)
        assert floor
        if summarise(samples.durations).low <= floor.high:
            samples.flags |= {Flag.BELOW_FLOOR, Flag.NOISY}
        # A difference smaller than the floor's own uncertainty cannot be resolved.
        least = max(floor.high - floor.low, _LEAST_DURATION)
        samples.durations = [max(duration - floor.median, least) for duration in samples.durations]
    else:
        floor = _floor(device, loaded.backend, timer, hold_clock) if timer in _FLOORED else None
    samples.empty_dispatch = floor.median if floor else None
    return samples


def _sample_floor(device: Device, backend: str, timer: str, hold_clock: bool) -> Summary | None:
    """The timer's reading of an empty dispatch, which coarse timestamps may not resolve."""
    empty = probes.empty(device, backend)
    durations = collect(empty, TIMERS[timer], empty.run(), _FLOOR_BUDGET, hold_clock).durations
    return summarise(durations) if durations else None


_floor = probes.per_worker(_sample_floor)
