"""Time from inside a kernel, whose workgroups read the device's real-time clock (shaders/include/wg_clock.glsl)."""

import statistics
from typing import NamedTuple

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import bracketing, timers
from uvkbench.engine.timing.limits import submission_seconds
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Dispatch, Scratch
from uvkbench.model.paths import PROBES

_CALIBRATION_US = 5000
_METRIC_RUNS = 9


class Span(NamedTuple):
    """`whole` is from the earliest start to the latest stop, and `spread` from the earliest stop to the latest."""

    whole: float
    spread: float


def span(readings: Array) -> Span:
    """Return the span in ticks, from a row of (start, stop, had work) per workgroup. Idle workgroups are left out."""
    worked = readings[readings[:, 2] != 0, :2]
    if not len(worked):
        return Span(0, 0)
    # Differences of the low words, taken as signed, are right across a wrap of a counter of 32 bits or more.
    starts, stops = (worked - worked[0, 0]).view(np.int32).astype(np.int64).T
    return Span(int(stops.max() - starts.min()), int(stops.max() - stops.min()))


@diagnostic("the calibration of the shader clock", "the shader timer cannot run, and in_kernel_us is empty")
def microseconds_per_tick(device: Device) -> float | None:
    """Measure the clock's unit, which Vulkan does not state, by timing a long kernel.

    None if the clock stands still.
    """
    outer = bracketing.finest(device)
    groups = 4
    while True:
        dispatch = Dispatch(PROBES / "clock.comp", [Scratch((groups, 3))], groups=groups, local_size=128, push=[20_000])
        with probes.load(device, "clock", dispatch) as loaded:
            [readings] = loaded.work.slots
            waited = min(loaded.run(), loaded.run())
            pairs = [(time, span(loaded.read(readings)).whole) for _ in range(5) for time in outer(loaded, 1)]
        # A device whose timestamps fall short must not be held for ever longer.
        is_long = waited * 1e6 > 4 * _CALIBRATION_US or min((time for time, _ in pairs), default=0) >= _CALIBRATION_US
        if is_long or groups > 10_000:
            break
        groups *= 4
    # The outer time exceeds the inner by the launch, so the least ratio is the truest.
    return min((time / ticks for time, ticks in pairs if ticks > 0), default=None)


def _spans(loaded: Loaded, count: int) -> list[Span]:
    readings, unit = loaded.work.clock_readings, microseconds_per_tick(loaded.device)
    assert readings
    if not unit:
        return []
    # Only the last run of a submission leaves its readings. One before it refills the caches, if runs are short.
    runs, found = 1 + (loaded.run() < submission_seconds(loaded.device.capabilities)), []
    for _ in range(count):
        [submission] = loaded.device.submit([[*loaded.prelude, loaded.job] * runs])
        whole, spread = (ticks * unit for ticks in span(loaded.read(readings)))
        if 0 < whole <= submission.seconds * 1e6 * timers.CLOCK_SLACK:
            found.append(Span(whole, spread))
    return found


def by_shader_clock(loaded: Loaded, count: int) -> list[float]:
    return [found.whole for found in _spans(loaded, count)]


def metrics(loaded: Loaded) -> dict[str, float]:
    """Return the times that the workgroups themselves read, as cells for a row of any timer."""
    if not (spans := _spans(loaded, _METRIC_RUNS)):
        return {}
    whole, spread = map(statistics.median, zip(*spans, strict=True))
    return {"in_kernel_us": whole, "spread_us": spread}
