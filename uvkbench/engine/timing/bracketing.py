"""Tests whether a device's timestamps enclose its work. Vulkan lets them come late, and their unit may be wrong."""

import math
from typing import NamedTuple

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.timing import timers

# The least share of the host's wait that timestamps must account for. The work is lengthened until the cost of a
# submission cannot explain what is missing.
_LEAST_SHARE = 0.9
_LONGEST_SECONDS = 0.04
_SHORT_STEPS = 2000
_MOST_DOUBLINGS = 14
# A run that starts before its timestamp loses a fixed time, so twice its work seems to take more than twice as long.
_MOST_FOR_DOUBLE = 2.1
# A busy machine can spoil any one submission.
_TRIES = 8


class Bracketing(NamedTuple):
    """`share` is the most of the host's wait that the timestamps accounted for. `problem` is None if they are true."""

    share: float
    problem: str | None


def has_timestamps(device: Device) -> bool:
    return bool(device.capabilities.timestamp_bits) and device.capabilities.timestamp_period_ns > 0


def timestamps_work(device: Device, backend: str = "vulkan") -> bool:
    """Whether this back end's timestamps can be trusted. Kompute places its own differently, so it is tested apart."""
    found = bracketing(device, probes.stand_in_for(backend)) if has_timestamps(device) else None
    return bool(found and not found.problem)


def has_its_own_timer(device: Device, backend: str = "vulkan") -> bool:
    """Whether the device is a GPU with timestamps that work. This runs a probe, so ask before anything is loaded."""
    return not device.capabilities.is_software and timestamps_work(device, backend)


def finest(device: Device) -> timers.Timer:
    """Return the timer that uses timestamps if they work, and otherwise the one that uses the host's clock."""
    return timers.by_timestamps if timestamps_work(device) else timers.by_submission


@diagnostic("the test of the GPU's timestamps", "cases are timed on the host's clock")
def bracketing(device: Device, backend: str) -> Bracketing:
    share = _share_of_the_wait(device, backend)
    if share > timers.CLOCK_SLACK:
        return Bracketing(share, "they run backwards, or count more time than the host waited")
    if share < _LEAST_SHARE:
        return Bracketing(share, f"they account for only {share:.0%} of the time that the host waited")
    if not _starts_in_time(device, backend):
        return Bracketing(share, "they miss the start of a short run")
    return Bracketing(share, None)


def _share_of_the_wait(device: Device, backend: str) -> float:
    """Return the share of the host's wait that timestamps account for, on work that is far longer than a submission.

    Whatever delays the host lowers the share, so the highest of several tries counts.
    """
    with probes.spin(device, 1, 0, backend=backend) as idle:
        floor = min(one.seconds for one in device.submit([[idle.job]] * 3))
    for doublings in range(1, _MOST_DOUBLINGS + 1):
        with probes.spin(device, 1 << doublings, _SHORT_STEPS << doublings, backend=backend) as spin:
            shares: list[float] = []
            least_seconds = math.inf
            for tries in range(1, _TRIES + 1):
                seconds, taken = _timed(device, [spin.job] * 2)
                shares, least_seconds = sorted([*shares, sum(taken) / 1e6 / seconds]), min(least_seconds, seconds)
                if tries == 1:
                    continue
                # One impossible reading may be a mishap, but two show a fault.
                if shares[-2] > timers.CLOCK_SLACK:
                    return shares[-2]
                best = max(share for share in shares if share <= timers.CLOCK_SLACK)
                is_last = least_seconds >= _LONGEST_SECONDS or doublings == _MOST_DOUBLINGS
                if best >= _LEAST_SHARE and (is_last or least_seconds >= floor / (1 - _LEAST_SHARE)):
                    return best
                if not is_last:
                    break
            else:
                break
    return best


def _starts_in_time(device: Device, backend: str) -> bool:
    with (
        probes.spin(device, 1, _SHORT_STEPS, backend=backend) as short,
        probes.spin(device, 1, 2 * _SHORT_STEPS, backend=backend) as double,
    ):
        for _ in range(2 * _TRIES):
            _, taken = _timed(device, [short.job, double.job] * 4)
            if 0 < min(taken[::2]) < min(taken[1::2]) <= _MOST_FOR_DOUBLE * min(taken[::2]):
                return True
    return False


def _timed(device: Device, plan: list[Prepared]) -> tuple[float, list[float]]:
    """The seconds that the host waited, and each job's microseconds."""
    [submission] = device.submit([plan], timestamps=True)
    return submission.seconds, [sum(timers.microseconds(ticks, device.capabilities)) for ticks in submission.ticks]
