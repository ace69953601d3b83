"""A phone's own account of its temperature: wait while it is hot, and say whether a case was throttled."""

import time
from dataclasses import dataclass

from uvkbench.device.client import Device, per_worker
from uvkbench.device.transport import Condition

_POLL_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 120.0


@dataclass
class _Known:
    """`bearable` is the status that a whole pause has failed to lower, so that later cases do not wait in vain."""

    last: Condition | None = None
    bearable: int = 0


@per_worker
def _known(device: Device) -> _Known:
    return _Known()


def wait_until_cool(device: Device) -> None:
    """Wait while the phone reports heat. It starts from the last case's reading, which saves asking a cool phone."""
    known, deadline = _known(device), time.perf_counter() + _LONGEST_PAUSE_SECONDS
    status = (known.last or device.condition()).thermal_status or 0
    while status > known.bearable:
        if time.perf_counter() >= deadline:
            known.bearable = status
            return
        time.sleep(_POLL_SECONDS)
        status = device.condition().thermal_status or 0
    known.bearable = status


def after_sampling(device: Device) -> Condition:
    known = _known(device)
    known.last = device.condition()
    return known.last
