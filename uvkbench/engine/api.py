"""Run and time a kernel from Python."""

import math
import numbers
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.device.selection import select
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.evaluation import run_once
from uvkbench.engine.plan.settings import MOST_SECONDS, Settings, require_seconds
from uvkbench.engine.result import Result, Subject, result_of
from uvkbench.engine.run import measure_fully
from uvkbench.engine.sweeps import ALWAYS_TUNABLE, Axes
from uvkbench.engine.timing import TIMER_CHOICES
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.kernels import family_names, find_family
from uvkbench.model.arrays import Array
from uvkbench.model.capabilities import BACKENDS
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError
from uvkbench.model.family import Family, arguments, array_axes, build, defaults, name_of, preferred
from uvkbench.model.kernel import Kernel, require_choice, require_positive
from uvkbench.results.schema import AXIS_COLUMNS, COLUMNS, Cell


def open_device(
    device: str | int | None = None, *, timeout: float = DEFAULT_TIMEOUT, environment: Mapping[str, str] | None = None
) -> Device:
    """Open one device, named as for `--device`. Close it, or use it in a `with` block.

    A `timeout` longer than a day counts as a day. `environment` is set in the worker before the drivers load:
    VK_ICD_FILENAMES, say.
    """
    if isinstance(timeout, numbers.Real) and float(timeout) > MOST_SECONDS:
        timeout = MOST_SECONDS
    require_seconds("timeout", timeout)
    targets = select([] if device is None else [str(device)], environment)
    if len(targets) > 1:
        raise UsageError(f"{device!r} names {len(targets)} devices; open them one at a time")
    return Device(targets[0], timeout)


def evaluate(
    device: Device,
    kernel: str | Family | Kernel,
    *arrays: npt.ArrayLike,
    backend: str = "auto",
    subgroup_size: int | None = None,
    **axes: Any,
) -> Array:
    """Run a family on these arrays, or a Kernel, once. Returns what the device computed, unchecked.

    Axes left out get their defaults. Raises `Unsupported` if the device cannot run it, and ValueError for bad input.
    """
    request = _Request("evaluate", device, kernel, arrays, axes, subgroup_size)
    require_choice("backend", backend, ("auto", *BACKENDS))
    with device.in_use:
        return run_once(device, request.kernel(backend), backend, request.subgroup_size)


def measure(
    device: Device,
    kernel: str | Family | Kernel,
    *arrays: npt.ArrayLike,
    backend: str = "auto",
    subgroup_size: int | None = None,
    timer: str = "timestamp",
    cache: str = "hot",
    clocks: str = "hold",
    budget: float | None = None,
    **axes: Any,
) -> Result:
    """Check and time a family on these arrays, or a Kernel, exactly as `uvkbench run` does one case.

    The options are those of `run`; `budget` is its `--max-time`, in seconds. A kernel that is wrong, that the device
    cannot run or that fails gives a Result that says so, with no time. Bad arguments raise ValueError.
    """
    request = _Request("measure", device, kernel, arrays, axes, subgroup_size)
    trial = new_trial(device, backend, request.subgroup_size, timer, cache, clocks, budget)
    with device.in_use:
        return _measured(request, trial, backend)


def _measured(request: "_Request", trial: Trial, backend: str) -> Result:
    try:
        built = request.kernel(backend)
    except (Unsupported, ShaderError, DeviceError) as refusal:
        return result_of(request.subject(trial), trial, refusal)
    failure = None
    try:
        trial.bind(built)
        if backend == "auto" and trial.program:
            trial.backend = choose_backend(trial.device, [trial.program])
        measure_fully(trial)
    except Exception as error:
        failure = error
    finally:
        trial.unload()
    return result_of(replace(request.subject(trial), notes={"gives_up": built.gives_up or None}), trial, failure)


def new_trial(
    device: Device, backend: str, subgroup_size: int | None, timer: str, cache: str, clocks: str, budget: float | None
) -> Trial:
    """Refuses an option that a script has got wrong."""
    require_choice("backend", backend, ("auto", *BACKENDS))
    require_choice("timer", timer, TIMER_CHOICES)
    require_choice("cache", cache, ("hot", "cold"))
    require_choice("clocks", clocks, ("hold", "as-is"))
    if budget is not None:
        require_seconds("budget", budget)
    seconds = Settings(max_time=budget).budget(device.capabilities.is_software)
    conditions = Conditions(seconds, timer, clocks, cache, subgroup_size)
    return Trial(device, conditions, "vulkan" if backend == "auto" else backend)


def subject_of(trial: Trial, name: str | None = None, axes: Axes | None = None) -> Subject:
    """A Kernel has no axes but its workgroup's size, and goes by its first shader's name."""
    axes, program = dict(axes or {}), trial.program
    if program and program.job.launches:
        name = name or program.kernel.dispatches[0].path.stem
        axes.setdefault("local_size", math.prod(program.job.launches[0].local_size))
    conditions = {"subgroup_size": trial.conditions.subgroup_size, "cache": trial.conditions.cache}
    return Subject(name or "kernel", axes | conditions, ALWAYS_TUNABLE)


class _Request:
    """The kernel that a script asks for."""

    def __init__(
        self,
        verb: str,
        device: Device,
        kernel: str | Family | Kernel,
        arrays: tuple[npt.ArrayLike, ...],
        axes: Mapping[str, Any],
        subgroup_size: int | None,
    ) -> None:
        if not isinstance(device, Device) or not (isinstance(kernel, str | Kernel) or callable(kernel)):
            raise ValueError(f"{verb} takes a device from open_device, then a benchmark's name or a Kernel")
        if isinstance(kernel, Kernel) and (arrays or axes):
            raise ValueError("a Kernel holds its own arrays and settings")
        if subgroup_size is not None:
            require_positive(subgroup_size=subgroup_size)
        if isinstance(kernel, str):
            require_choice("benchmark", kernel, family_names())
        self._device, self._arrays = device, arrays
        self._kernel = find_family(kernel) if isinstance(kernel, str) else kernel
        # Values taken from a DataFrame are NumPy's.
        self._axes = {name: value.item() if isinstance(value, np.generic) else value for name, value in axes.items()}
        self.subgroup_size = None if subgroup_size is None else int(subgroup_size)

    def kernel(self, backend: str) -> Kernel:
        if isinstance(self._kernel, Kernel):
            return self._kernel
        assert self._kernel
        capabilities = self._device.capabilities
        offered = {"capabilities": capabilities, "subgroup_size": self.subgroup_size}
        # First, so that the family refuses bad arguments before its preference sees them.
        plain = None
        with suppress(Unsupported):
            plain = build(self._kernel, self._arrays, self._axes, offered)
        if better := preferred(self._kernel, self._arrays, self._axes, capabilities):
            with suppress(Unsupported):
                kernel = build(self._kernel, self._arrays, {**self._axes, **better}, offered)
                program = Program(kernel, self.subgroup_size, capabilities=capabilities)
                admit(self._device, program, "vulkan" if backend == "auto" else backend)
                self._axes |= better
                return kernel
        return plain or build(self._kernel, self._arrays, self._axes, offered)

    def subject(self, trial: Trial) -> Subject:
        if not callable(self._kernel):
            return subject_of(trial)
        # A variant may fix its workgroup's size, so the launch knows that better than the default does.
        usual = {name: value for name, value in defaults(self._kernel).items() if name != "local_size"}
        given = arguments(self._kernel, self._arrays, self._axes)
        problem = (trial.program and trial.program.kernel.problem) or array_axes(given)
        axes = {
            name: value
            for name, value in {**problem, **usual, **given}.items()
            if value is not None and isinstance(value, Cell) and (name in AXIS_COLUMNS or name not in COLUMNS)
        }
        return subject_of(trial, name_of(self._kernel), axes)
