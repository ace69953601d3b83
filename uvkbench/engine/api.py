"""Run and time a kernel from Python."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench.device.client import DEFAULT_TIMEOUT, Device, open_first
from uvkbench.engine import stages
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.evaluation import run_once
from uvkbench.engine.failure import plain
from uvkbench.engine.plan.settings import MOST_SECONDS, Settings, require_seconds
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import Timing, run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.result import Result, Subject, result_of
from uvkbench.engine.running.holding import unload
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.engine.sweeps import ALWAYS_TUNABLE, Axes
from uvkbench.engine.timing import TIMER_CHOICES
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.kernels import family_names, find_family
from uvkbench.model.arrays import Array
from uvkbench.model.capabilities import BACKENDS
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError
from uvkbench.model.family import Family, arguments, array_axes, build_preferred, defaults, name_of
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
    opened, targets = open_first([] if device is None else [str(device)], timeout, surveyed, environment)
    if len(targets) > 1:
        opened.close()
        raise UsageError(f"{device!r} names {len(targets)} devices; open them one at a time")
    return opened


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
    passes: bool | Cell = None,
    **axes: Any,
) -> Result:
    """Check and time a family on these arrays, or a Kernel, exactly as `uvkbench run` does one case.

    The options are those of `run`; `budget` is its `--max-time`, in seconds, and `passes=True` fills the Result's
    `passes`. A kernel that is wrong, that the device cannot run or that fails gives a Result that says so, with no
    time. Bad arguments raise ValueError.
    """
    if passes is not None and not isinstance(passes, bool | np.bool_):
        # A number of passes is an axis of the family's own.
        axes, passes = {**axes, "passes": passes}, None
    request = _Request("measure", device, kernel, arrays, axes, subgroup_size)
    trial = new_trial(backend, request.subgroup_size, timer, cache, clocks, budget)
    trial.conditions = replace(trial.conditions, passes=bool(passes))
    is_software = device.capabilities.is_software
    rule = Rule.for_ranking(Settings(max_time=budget).budget(is_software), is_software)
    with device.in_use:
        timing = None
        try:
            built = request.kernel(backend)
        except (Unsupported, ShaderError, DeviceError) as refusal:
            built, trial.error = None, refusal
        if built and (bound := seal_kernel(device, built, trial)):
            timing = time_alone(device, bound, trial, rule)
        unload(device, trial.work, trial.backend)
    subject = replace(request.subject(trial, built), notes={"gives_up": trial.gives_up or None})
    return result_of(subject, device.capabilities, trial, timing)


def seal_kernel(device: Device, kernel: Kernel, trial: Trial) -> Bound | None:
    """Bind and verify a kernel whose functions may be called at any time. None if the trial then has an error."""
    try:
        stages.verify(device, bound := stages.bind(device, kernel, trial), trial)
    except Exception as error:
        trial.error = plain(error)
        return None
    return bound


def time_alone(device: Device, bound: Bound, trial: Trial, rule: Rule) -> Timing | None:
    """A race of one. None if the trial then has an error."""
    if device.is_emulated:
        trial.error = Unsupported("the emulator checks a kernel and never times it")
        return None
    entrant = Entrant(device, trial)
    timings = run_race(Race([entrant], rule), lambda _, unseen: stages.review(device, bound, trial, unseen))
    trial.error = entrant.error and plain(entrant.error)
    return timings.get(entrant)


def new_trial(
    backend: str, subgroup_size: int | None, timer: str, cache: str, clocks: str, budget: float | None
) -> Trial:
    """Refuses an option that a script has got wrong."""
    require_choice("backend", backend, ("auto", *BACKENDS))
    require_choice("timer", timer, TIMER_CHOICES)
    require_choice("cache", cache, ("hot", "cold"))
    require_choice("clocks", clocks, ("hold", "as-is"))
    if budget is not None:
        require_seconds("budget", budget)
    return Trial(Conditions(timer, clocks, cache, subgroup_size), backend)


def subject_of(trial: Trial, name: str | None = None, axes: Axes | None = None) -> Subject:
    """A Kernel has no axes but its workgroup's size, and goes by its first shader's name."""
    axes, work = dict(axes or {}), trial.work
    if work and work.job.launches:
        name = name or Path(work.shaders[0].name).stem
        axes.setdefault("local_size", math.prod(work.job.launches[0].local_size))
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

        def require_runnable(kernel: Kernel) -> None:
            program = Program(kernel, self.subgroup_size, capabilities=capabilities)
            admit(self._device, program.work, "vulkan" if backend == "auto" else backend)

        kernel, better = build_preferred(self._kernel, self._arrays, self._axes, offered, require_runnable)
        self._axes |= better
        return kernel

    def subject(self, trial: Trial, built: Kernel | None) -> Subject:
        if not callable(self._kernel):
            return subject_of(trial)
        # A variant may fix its workgroup's size, so the launch knows that better than the default does.
        usual = {name: value for name, value in defaults(self._kernel).items() if name != "local_size"}
        given = arguments(self._kernel, self._arrays, self._axes)
        problem = (built and built.problem) or array_axes(given)
        axes = {
            name: value
            for name, value in {**problem, **usual, **given}.items()
            if value is not None and isinstance(value, Cell) and (name in AXIS_COLUMNS or name not in COLUMNS)
        }
        return subject_of(trial, name_of(self._kernel), axes)
