"""Measure one case: check, time, check again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

import cachetools

from uvkbench.analysis.statistics import Summary, summarise
from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.verify import verify
from uvkbench.engine.loaded import POISONS, Loaded, why_unsupported
from uvkbench.engine.timing import shader_clock, timers
from uvkbench.engine.timing.clock import raise_clock
from uvkbench.engine.timing.sampling import Samples, collect
from uvkbench.model.errors import Unsupported, WrongResult
from uvkbench.model.kernel import Kernel, Number, require_choice

TIMERS: dict[str, timers.Timer] = {
    "timestamp": timers.by_timestamps,
    "submit": timers.by_submission,
    "submit-minus-empty": timers.by_submission,
    "shader": shader_clock.by_shader_clock,
    "pipeline": timers.by_pipeline_creation,
}

_FLOORED = ("timestamp", "submit")
_FLOOR_BUDGET = 0.03
# Keeps a screen's one batch short, since it is the slow cases that would fill a long one.
_SCREEN_BUDGET = 0.02
# The host clock's tick, in microseconds.
_LEAST_DURATION = 0.001


class Effort(Enum):
    FULL = "every check, and samples until the median is known"
    ROUND = "every check and one batch, for a caller that pools several"
    SCREEN = "no edge cases, and one batch: enough to rule a case out, not to choose it"


@dataclass(frozen=True)
class Conditions:
    """How a case is measured. `budget` is in seconds."""

    backend: str
    budget: float
    timer: str = "timestamp"
    hold_clock: bool = True
    cold: bool = False
    subgroup_size: int | None = None
    effort: Effort = Effort.FULL


@dataclass
class Measurement:
    """Filled in as the case proceeds, so that one which fails still tells what was learnt. Times are microseconds."""

    timer: str | None = None
    program: Program | None = None
    width: probes.Width | None = None
    flags: set[str] = field(default_factory=set)
    samples: Samples | None = None
    empty_dispatch: float | None = None
    metrics: Mapping[str, Number] = field(default_factory=dict)


def measure(device: Device, kernel: Kernel, conditions: Conditions, found: Measurement) -> None:
    """Raises Unsupported, WrongResult, ShaderError or DeviceError. `found.samples` is set only if all went well."""
    backend = conditions.backend
    found.timer = kernel.timer or conditions.timer
    found.program = program = Program(kernel, conditions.subgroup_size)
    require_choice("timer", found.timer, TIMERS)
    if found.timer == "shader" and not kernel.clock_readings:
        has_clock = "shaderDeviceClock" in device.capabilities.features
        raise Unsupported("the kernel reads no clock" if has_clock else "the device does not support shaderDeviceClock")
    # First, so that predictions are made at the clock that the case will have.
    if conditions.hold_clock:
        raise_clock(device)
    admit(device, program, backend)
    found.width = width = probes.subgroup_width(device, program, backend)
    if len({*width, conditions.subgroup_size} - {None}) > 1:
        found.flags.add("subgroup-mismatch")
    if not program.outputs or not all(output.reference or output.check for output in program.outputs):
        found.flags.add("unverified")
    if conditions.effort is Effort.SCREEN:
        found.flags.add("screened")
    else:
        _check_edge_cases(device, kernel, conditions)
    with Loaded(device, program, backend) as loaded:
        run_seconds = _run_and_verify(loaded)
        loaded.poison(POISONS[1])
        if conditions.cold:
            loaded.prelude.append(probes.cache_sweep(device, backend))
            run_seconds = loaded.run()
        samples = _sample(loaded, run_seconds, conditions, found)
        try:
            verify(loaded, POISONS[1])
        except WrongResult as error:
            raise WrongResult(f"after timing, {error}") from None
        if kernel.metrics:
            found.metrics = kernel.metrics(loaded.read)
        if kernel.clock_readings:
            found.metrics = {**found.metrics, **shader_clock.metrics(loaded)}
    if not summarise(samples.durations).precise:
        found.flags.add("noisy")
    found.flags |= samples.flags
    found.samples = samples


def _run_and_verify(loaded: Loaded) -> float:
    loaded.poison(POISONS[0])
    seconds = loaded.run()
    verify(loaded, POISONS[0])
    return seconds


@probes.per_worker
def _passed_edge_cases(device: Device) -> cachetools.LRUCache[object, bool]:
    return cachetools.LRUCache(256)


def _check_edge_cases(device: Device, kernel: Kernel, conditions: Conditions) -> None:
    """Edge cases seldom depend on the problem's size, so one that has passed on this worker is not run again."""
    for edge_case in kernel.edge_cases():
        program = Program(edge_case, conditions.subgroup_size)
        backend = "vulkan" if why_unsupported(device, program, conditions.backend) else conditions.backend
        if not _passed_edge_cases(device).get((backend, program.job)):
            admit(device, program, backend)
            with Loaded(device, program, backend) as loaded:
                try:
                    _run_and_verify(loaded)
                except WrongResult as error:
                    raise WrongResult(f"on an edge case, {error}") from None
            _passed_edge_cases(device)[backend, program.job] = True


def _sample(loaded: Loaded, run_seconds: float, conditions: Conditions, found: Measurement) -> Samples:
    device, timer = loaded.device, found.timer or conditions.timer
    one_batch = conditions.effort is not Effort.FULL
    budget = min(conditions.budget, _SCREEN_BUDGET) if conditions.effort is Effort.SCREEN else conditions.budget
    samples = Samples()
    if timer != "timestamp" or timers.timestamps_work(device):
        samples = collect(loaded, TIMERS[timer], run_seconds, budget, conditions.hold_clock, one_batch)
    if not samples.durations:
        found.timer = timer = "submit"
        found.flags.add("host-timed")
        samples = collect(loaded, TIMERS[timer], run_seconds, budget, conditions.hold_clock, one_batch)
    if timer == "submit-minus-empty":
        # Sampled afresh for each case, since the host's overhead drifts.
        floor = _sample_floor(device, loaded.backend, timer, conditions.hold_clock)
        assert floor
        if summarise(samples.durations).low <= floor.high:
            found.flags |= {"below-floor", "noisy"}
        # A difference smaller than the floor's own uncertainty cannot be resolved.
        least = max(floor.high - floor.low, _LEAST_DURATION)
        samples.durations = [max(duration - floor.median, least) for duration in samples.durations]
    else:
        floor = _floor(device, loaded.backend, timer, conditions.hold_clock) if timer in _FLOORED else None
    found.empty_dispatch = floor.median if floor else None
    return samples


def _sample_floor(device: Device, backend: str, timer: str, hold_clock: bool) -> Summary | None:
    """The timer's reading of an empty dispatch, which coarse timestamps may not resolve."""
    empty = probes.empty(device, backend)
    durations = collect(empty, TIMERS[timer], empty.run(), _FLOOR_BUDGET, hold_clock).durations
    return summarise(durations) if durations else None


_floor = probes.per_worker(_sample_floor)
