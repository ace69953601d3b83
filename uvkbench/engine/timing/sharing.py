"""Whether another process is using the GPU, which slows a case by any amount and leaves its samples steady."""

import itertools
import math
import statistics
import time
from dataclasses import dataclass

from uvkbench.device.client import Device, per_worker
from uvkbench.engine.timing.canary import Canary, canary_of

# A GPU gives its processes turns of a millisecond or two, so a train of canaries this long has to wait for one.
_TRAIN_US = 3000
_MOST_CANARIES = 64
# No gap between two dispatches of one submission is this long, unless the GPU was taken away.
_STALL_US = 100
# Asking the driver about other processes is slow, and its answer covers about this long. A finding that the GPU is
# shared holds for as long.
_DRIVER_SECONDS = 1.0


def stall(device: Device, canary: Canary) -> float:
    """The microseconds that a train of equal dispatches lost to interruptions, on the device's own clock."""
    capabilities = device.capabilities
    [submission] = device.submit([[canary.job] * _train_length(device, canary)], timestamps=True)
    ends = [stretches[-1][1] for stretches in submission.ticks]
    ticks = [submission.ticks[0][0][0], *ends]
    modulus, unit = 1 << capabilities.timestamp_bits, capabilities.timestamp_period_ns / 1000
    steps = [(later - earlier) % modulus * unit for earlier, later in itertools.pairwise(ticks)]
    usual = statistics.median(steps)
    return sum(step - usual for step in steps if step - usual > max(_STALL_US, usual / 2))


@per_worker
def _train_length(device: Device, canary: Canary) -> int:
    return min(max(round(_TRAIN_US / canary.read()), 5), _MOST_CANARIES)


@dataclass
class _LastLook:
    """When the GPU was last found shared, and when the driver was last asked."""

    shared: float = -math.inf
    asked: float = -math.inf


@per_worker
def _last_look(device: Device) -> _LastLook:
    return _LastLook()


def note_own_process(device: Device) -> None:
    """Note that another process of ours has just left the GPU, so the driver is not asked while it still lists it."""
    _last_look(device).asked = time.perf_counter() + _DRIVER_SECONDS


def was_shared(device: Device, since: float) -> bool:
    """Whether the GPU is shared now, or was seen to be shortly before `since`, a reading of `time.perf_counter`."""
    if device.capabilities.is_software or not (canary := canary_of(device)) or not canary.is_exact:
        return False
    last, now = _last_look(device), time.perf_counter()
    # One stall may be the system's own doing, such as a frame of the desktop, so a second must confirm it.
    shared = stall(device, canary) > 0 and any(stall(device, canary) for _ in range(2))
    if not shared and now - last.asked > _DRIVER_SECONDS:
        last.asked, shared = now, device.has_other_users()
    if shared:
        last.shared = now
    return last.shared >= since - _DRIVER_SECONDS
