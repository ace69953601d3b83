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
    """Open one device, and return it as a `Device`. Use it in a `with` block, or call its `close` method.

    - `device`: an index or a name as for `--device`, such as `0`, `"rtx"`, `"lavapipe:8"` or `"emulator:32"`. By
      default it is the best GPU, or else a software driver. docs/devices.md lists the forms.
    - `timeout`: the seconds that one request to the driver may take. More than a day counts as a day.
    - `environment`: a dict of environment variables, such as `VK_ICD_FILENAMES`, to set in the process that loads the
      driver.

    Raises `UsageError` if `device` matches no device or several, or if `timeout` is not above 0.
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
    """Run a kernel once, and return what the device computed as an array. Nothing is checked or timed.

    - `device`, `kernel`, `arrays`, `backend`, `subgroup_size`, `axes`: as for `measure`.

    The array is the kernel's last `Output`, or what its `result` function returns.

    Raises `Unsupported` if the device cannot run the kernel, `ShaderError` if a shader does not compile or does not
    match its `Dispatch`, `DeviceError` if the driver fails, and `ValueError` for a bad argument. On the emulator it
    raises `Fault` if a shader does something that Vulkan leaves undefined.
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
    """Check and time one kernel, as `uvkbench run` does for each case, and return a `Result`.

    - `device`: a `Device` from `open_device`.
    - `kernel`: a `Kernel`, the name of a family such as `"argmax"`, or a function that returns a `Kernel`.
    - `arrays`: the arrays that the family or function takes. A `Kernel` takes none.
    - `backend`: `"kompute"`, `"vulkan"`, or `"auto"`, which uses Kompute wherever it can run and time the kernel well.
    - `subgroup_size`: the subgroup size to request. By default the driver chooses.
    - `timer`: `"timestamp"`, `"submit"`, `"submit-minus-empty"` or `"shader"`. docs/method.md describes them.
    - `cache`: `"hot"` leaves the GPU's cache as the last run left it, and `"cold"` evicts the kernel's data before each
      run.
    - `clocks`: `"hold"` keeps the GPU busy so that it stays at its full clock speed, and `"as-is"` does not.
    - `budget`: about how many seconds to spend on timing, as `--max-time` sets for `uvkbench run`. A slow kernel may
      take longer, to get enough samples.
    - `passes`: `True` also times each step of the kernel, for `Result.passes`. Any value that is not a bool is given to
      the family as its axis `passes`.
    - `axes`: the family's other arguments, such as `local_size=64`. Leave out all the axes of the configuration to get
      the one that suits this device and problem. If you give some of them, the others take fixed values.

    If the kernel is wrong, fails or cannot run on the device, the `Result` says so in its `status` and `reason`, and
    has no time. Raises `ValueError` for a bad argument.
    """
    if passes is not None and not isinstance(passes, bool | np.bool_):
        # Only a bool is this function's option. Any other value is for a family that has an axis of that name.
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
    """Compile and verify a kernel. If that fails, put the error in the trial and return None."""
    try:
        stages.verify(device, bound := stages.bind(device, kernel, trial), trial)
    except Exception as error:
        trial.error = plain(error)
        return None
    return bound


def time_alone(device: Device, bound: Bound, trial: Trial, rule: Rule) -> Timing | None:
    """Time a verified kernel with no rivals. If that fails, put the error in the trial and return None."""
    if device.is_emulated:
        trial.error = Unsupported("the emulator checks a kernel and never times it")
        return None
    entrant = Entrant(device, trial)
    timings = run_race(Race([entrant], rule), lambda _, unseen: stages.review(device, bound, trial, unseen))
    trial.error = entrant.error and plain(entrant.error)
    return timings.get(entrant)


def checked_subgroup_size(size: int | None) -> int | None:
    """A script's `subgroup_size` as a plain int, or None. Raises ValueError if it is not valid."""
    if size is None:
        return None
    require_positive(subgroup_size=size)
    return int(size)


def new_trial(
    backend: str, subgroup_size: int | None, timer: str, cache: str, clocks: str, budget: float | None
) -> Trial:
    """A trial with a script's options. Raises ValueError if one of them is not valid."""
    require_choice("backend", backend, ("auto", *BACKENDS))
    require_choice("timer", timer, TIMER_CHOICES)
    require_choice("cache", cache, ("hot", "cold"))
    require_choice("clocks", clocks, ("hold", "as-is"))
    if budget is not None:
        require_seconds("budget", budget)
    return Trial(Conditions(timer, clocks, cache, subgroup_size), backend)


def subject_of(trial: Trial, name: str | None = None, axes: Axes | None = None) -> Subject:
    """The name and axes of a trial's row. A bare Kernel is named after its first shader, and has its local_size."""
    axes, work = dict(axes or {}), trial.work
    if work and work.job.launches:
        name = name or Path(work.shaders[0].name).stem
        axes.setdefault("local_size", math.prod(work.job.launches[0].local_size))
    conditions = {"subgroup_size": trial.conditions.subgroup_size, "cache": trial.conditions.cache}
    return Subject(name or "kernel", axes | conditions, ALWAYS_TUNABLE)


class _Request:
    """The checked arguments of `measure` or `evaluate`, from which the kernel and its row's axes are made."""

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
            raise ValueError(f"a Kernel holds its own arrays and settings, so give {verb} no arrays or axes with it")
        self.subgroup_size = checked_subgroup_size(subgroup_size)
        if isinstance(kernel, str):
            require_choice("benchmark", kernel, family_names())
        self._device, self._arrays = device, arrays
        self._kernel = find_family(kernel) if isinstance(kernel, str) else kernel
        # A value that was taken from a DataFrame is a NumPy scalar.
        self._axes = {name: value.item() if isinstance(value, np.generic) else value for name, value in axes.items()}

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
        # A variant may ignore the default local_size, so `subject_of` takes the size from the launch.
        usual = {name: value for name, value in defaults(self._kernel).items() if name != "local_size"}
        given = arguments(self._kernel, self._arrays, self._axes)
        problem = (built and built.problem) or array_axes(given)
        axes = {
            name: value
            for name, value in {**problem, **usual, **given}.items()
            if value is not None and isinstance(value, Cell) and (name in AXIS_COLUMNS or name not in COLUMNS)
        }
        return subject_of(trial, name_of(self._kernel), axes)
