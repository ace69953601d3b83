"""Compare two kernels from Python."""

import numbers
from contextlib import suppress
from dataclasses import replace

from uvkbench.analysis.paired import DEFAULT_THRESHOLD
from uvkbench.device.client import Device
from uvkbench.engine import stages
from uvkbench.engine.admission import choose_backend
from uvkbench.engine.api import checked_subgroup_size, new_trial, seal_kernel, subject_of
from uvkbench.engine.binding.program import Program
from uvkbench.engine.policies.ab.comparison import Comparison, Side, compare
from uvkbench.engine.trial import Trial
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
    """Verify two kernels, time them in alternating rounds, and say whether B is faster or slower than A.

    This is what `uvkbench ab` does for one pair of cases.

    - `device`: a device from `open_device`.
    - `a`: the `Kernel` that serves as the baseline.
    - `b`: the `Kernel` that is judged against it.
    - `threshold`: the smallest difference that counts, as a fraction. `0.02` means 2%.
    - `budget`: the most seconds to spend on timing both kernels. By default it is 2 s, or up to 60 s if the kernels
      are too long for the 11 rounds that a verdict needs.
    - `backend`: `"kompute"`, `"vulkan"` or `"auto"`. With `"auto"`, Kompute is used only if it can run both kernels.
    - `subgroup_size`, `timer`, `cache`, `clocks`: as for `measure`. They apply to both kernels.

    Returns a `Comparison`. A kernel that is wrong, that fails or that the device cannot run raises nothing: the
    comparison's verdict says so, and it has no ratio.

    Raises `ValueError` for a bad argument, and for a device that cannot time kernels, such as the emulator.
    """
    if not (isinstance(device, Device) and isinstance(a, Kernel) and isinstance(b, Kernel)):
        raise UsageError("ab takes a device from open_device, then two Kernels")
    if reason := device.capabilities.why_untimed:
        raise UsageError(reason)
    if not (isinstance(threshold, numbers.Real) and 0 <= float(threshold) < 1):
        raise UsageError(f"threshold is a fraction from 0 up to 1, such as 0.005, not {threshold!r}")
    subgroup_size = checked_subgroup_size(subgroup_size)
    with device.in_use:
        trials = [new_trial(backend, subgroup_size, timer, cache, clocks, budget) for _ in "ab"]
        # Under "auto", both go through Kompute only if both can.
        for kernel, trial in zip((a, b), trials, strict=True):
            if _needs_direct_backend(device, kernel, trial):
                trials = [replace(one, backend="vulkan") for one in trials]
        first, second = (_side(device, kernel, trial) for kernel, trial in zip((a, b), trials, strict=True))
        names = {"a": subject_of(first.trial).benchmark, "b": subject_of(second.trial).benchmark}
        return compare(first, second, dict(names), float(threshold), budget)


def _needs_direct_backend(device: Device, kernel: Kernel, trial: Trial) -> bool:
    # A kernel that cannot be bound does not affect the choice. Its failure is reported when it is verified.
    with suppress(Exception):
        work = Program(kernel, trial.conditions.subgroup_size, capabilities=device.capabilities).work
        return choose_backend(device, work, trial.backend) == "vulkan"
    return False


def _side(device: Device, kernel: Kernel, trial: Trial) -> Side:
    bound = seal_kernel(device, kernel, trial)
    return Side(device, trial, lambda unseen: bound and stages.review(device, bound, trial, unseen))
