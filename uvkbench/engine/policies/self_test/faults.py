"""Test the checks of outputs: faults are planted in a small kernel, and each must be caught on each back end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.api import seal_kernel
from uvkbench.engine.policies.self_test.finding import Finding, judged
from uvkbench.engine.running.holding import unload
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.model.capabilities import BACKENDS
from uvkbench.model.errors import Unsupported, WrongResult
from uvkbench.model.kernel import Dispatch, Kernel, Output, Scratch, ceil_div
from uvkbench.model.paths import PROBES

_COUNT, _LOCAL_SIZE = 500, 64
# By their numbers in planted.comp.
_FOR_POISON = {1: "an element that is never written", 2: "a missing reset", 3: "a write that only the first run makes"}
_FOR_GUARDS = {4: "a write past the end of an output", 5: "a write past the end of scratch"}


def poison(device: Device) -> Finding:
    return _planted(device, _FOR_POISON)


def guards(device: Device) -> Finding:
    return _planted(device, _FOR_GUARDS)


def _planted(device: Device, faults: Mapping[int, str]) -> Finding:
    if not device.capabilities.is_real_gpu and device.capabilities.device_type != "cpu":
        raise Unsupported("this device is not a driver that runs shaders")
    backends = [backend for backend in BACKENDS if not device.why_backend_cannot_start(backend)]
    for backend in backends:
        if error := _wrong(device, backend, 0):
            return judged(False, f"a kernel with no fault is called wrong on the {backend} back end: {error}")
        if missed := [name for number, name in faults.items() if not _wrong(device, backend, number)]:
            return judged(False, f"the {backend} back end misses {', and '.join(missed)}")
    return judged(True, f"all {len(faults)} planted faults are caught on {' and '.join(backends)}")


def _wrong(device: Device, backend: str, fault: int) -> WrongResult | None:
    # The last element is 0, as a fresh buffer's is, so only poison can show that the kernel never wrote it.
    output = Output(_COUNT, "u32", reference=lambda: np.arange(_COUNT, dtype=np.uint32)[::-1])
    launch: dict[str, Any] = {"groups": ceil_div(_COUNT, _LOCAL_SIZE), "local_size": _LOCAL_SIZE}
    dispatch = Dispatch(PROBES / "planted.comp", [output, Scratch(_COUNT)], push=[_COUNT, fault], **launch)
    trial = Trial(Conditions(clocks="as-is"), backend)
    seal_kernel(device, Kernel(dispatch), trial)
    unload(device, trial.work, trial.backend)
    if trial.error is None or isinstance(trial.error, WrongResult):
        return trial.error
    raise trial.error
