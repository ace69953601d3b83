"""Compare two kernels from Python."""

import numbers

from uvkbench.analysis.paired import DEFAULT_THRESHOLD
from uvkbench.device.client import Device
from uvkbench.engine.ab.comparison import Comparison, Side, compare
from uvkbench.engine.api import new_trial, subject_of
from uvkbench.model.errors import UsageError
from uvkbench.model.kernel import Kernel


def ab(
    device: Device,
    a: Kernel,
    b: Kernel,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    budget: float | None = None,
    backend: str = "auto",
    subgroup_size: int | None = None,
    timer: str = "timestamp",
    cache: str = "hot",
    clocks: str = "hold",
) -> Comparison:
    """Verify two kernels and time them in turn, as `uvkbench ab` does a pair.

    `threshold` is the smallest difference that counts, as a fraction. `budget` is the seconds of sampling. The other
    options are those of `measure`.
    """
    if not (isinstance(device, Device) and isinstance(a, Kernel) and isinstance(b, Kernel)):
        raise UsageError("ab takes a device from open_device, then two Kernels")
    if reason := device.capabilities.why_untimed:
        raise UsageError(reason)
    if not (isinstance(threshold, numbers.Real) and 0 <= float(threshold) < 1):
        raise UsageError(f"threshold is a fraction from 0 up to 1, such as 0.005, not {threshold!r}")
    sides = [Side(new_trial(device, backend, subgroup_size, timer, cache, clocks, budget)) for _ in "ab"]
    with device.in_use:
        for side, kernel in zip(sides, (a, b), strict=True):
            side.gives_up = kernel.gives_up
            try:
                side.trial.bind(kernel)
            except Exception as error:
                side.error = error
        first, second = sides
        names = {"a": subject_of(first.trial).benchmark, "b": subject_of(second.trial).benchmark}
        return compare(first, second, dict(names), backend == "auto", float(threshold), budget)
