"""Measures how fast a device works, to size the load and to predict a kernel's time.

A GPU is asked by its timestamps where they work. A busy host wakes late, which would make the GPU seem far slower.
"""

from typing import NamedTuple

import numpy as np

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import timers
from uvkbench.engine.timing.bracketing import has_its_own_timer
from uvkbench.model.kernel import Dispatch, Scratch
from uvkbench.model.paths import PROBES

_SPIN_OPERATIONS_PER_STEP = 3
_CHASE_STEPS = 70_000
_CHASE_STRIDE = 33
_CHASE_LENGTH = 1 << 20
_NO_PREDICTION = "a case that runs for too long is not refused beforehand"


def least_seconds(device: Device, plan: list[Prepared], by_timestamps: bool) -> float:
    """Submit the plan twice, and return the shorter time. The host's wait stands in for an invalid timestamp."""
    found = []
    for submission in device.submit([plan] * 2, by_timestamps):
        taken = timers.durations(submission, device.capabilities) if by_timestamps else [None]
        found.append(sum(filter(None, taken)) / 1e6 if all(taken) else submission.seconds)
    return min(found)


class LoopFacts(NamedTuple):
    trip_limit: int | None
    seconds_per_trip: float


@diagnostic("the probe of loops", _NO_PREDICTION)
def loop_facts(device: Device) -> LoopFacts:
    """Measure after how many iterations the driver ends a loop, and the time of an iteration that waits for memory."""
    by_timestamps = has_its_own_timer(device)
    chain = (np.arange(_CHASE_LENGTH, dtype=np.uint32) + _CHASE_STRIDE) % _CHASE_LENGTH
    dispatch = Dispatch(PROBES / "chase.comp", [chain, Scratch(1)], push=[_CHASE_STEPS])
    with probes.load(device, "chase", dispatch) as loaded:
        seconds = least_seconds(device, [loaded.job], by_timestamps)
        trips = int(loaded.read(loaded.work.slots[0])[0]) * pow(_CHASE_STRIDE, -1, _CHASE_LENGTH) % _CHASE_LENGTH
    return LoopFacts(trips if trips < _CHASE_STEPS else None, seconds / max(trips, 1))


def sized_spin(device: Device, seconds: float, doubles: bool = False) -> tuple[Loaded, float]:
    """Load an arithmetic loop with enough workgroups to take about this long. Also return its operations per second."""
    groups, steps, repeats, by_timestamps = 4, 2000, 4, has_its_own_timer(device)
    while True:
        loaded = probes.spin(device, groups, steps, doubles)
        taken = least_seconds(device, [loaded.job] * repeats, by_timestamps) / repeats
        if taken >= seconds or groups > 30_000:
            return loaded, groups * probes.SPIN_LOCAL_SIZE * steps * _SPIN_OPERATIONS_PER_STEP / taken
        loaded.close()
        groups *= 2


@diagnostic("the probe of the device's rate", _NO_PREDICTION)
def operations_per_second(device: Device, doubles: bool) -> float:
    loaded, rate = sized_spin(device, 0.002, doubles)
    loaded.close()
    return rate
