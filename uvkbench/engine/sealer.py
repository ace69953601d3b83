"""Compiles and verifies each case inside a call of its benchmark's function, and counts the driver's failures.

A case that passes is sealed: its trial then holds all that is needed to time it without the user's functions.
"""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

from uvkbench.engine import interrupts, stages
from uvkbench.engine.checking.verify import Unseen
from uvkbench.engine.devices import Devices
from uvkbench.engine.failure import plain
from uvkbench.engine.plan.cases import Case, Plan, refusal_of
from uvkbench.engine.running.holding import unload
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.model.arrays import Array
from uvkbench.model.errors import DeviceError, WrongResult
from uvkbench.model.kernel import Kernel, Number
from uvkbench.model.wrong_output import WrongOutput

# After this many driver failures in a row, the rest of that variant is not tried on that device.
MAX_RESTARTS = 8


class Sealer:
    """`save` is given each wrong output at once. Its arrays are then freed, since many cases may await their rows."""

    def __init__(
        self, plan: Plan, source: Source, devices: Devices, save: Callable[[WrongOutput], None] = lambda _: None
    ) -> None:
        self._plan, self._source, self._devices, self._save = plan, source, devices, save
        self._failures: Counter[tuple[object, ...]] = Counter()

    def blank(self, case: Case, backend: str) -> Trial:
        settings = self._plan.settings
        cache, passes = str(case.axes["cache"]), bool(settings.passes)
        conditions = Conditions(settings.timer, settings.clocks, cache, case.subgroup_size, passes)
        return Trial(conditions, backend, case.gives_up)

    def seal(self, case: Case, backend: str, verify: stages.Verify = stages.verify) -> Trial:
        """Build and verify the case. The trial that is returned has either a seal or an error."""
        trial = self.blank(case, backend)

        def take(kernel: Kernel) -> None:
            if self.has_failed_too_often(case):
                raise DeviceError(f"not run: the driver failed in {MAX_RESTARTS} cases in a row")
            # Asked for only now, so that the first input is made while the clock rises.
            device = self._devices.get(case.target)
            verify(device, stages.bind(device, kernel, trial), trial)

        if error := self._call(case, take):
            self.fail(case, trial, error)
        if not self.has_failed_too_often(case):
            self.count(case, "verifying", trial.error)
        return trial

    def on_direct_backend(self, case: Case, trial: Trial) -> Trial:
        """Return the trial moved to the direct back end, which another case of its problem has turned out to need."""
        if trial.backend == "vulkan":
            return trial
        if error := trial.error:
            # Its row stays in the ranking that it belongs to, and says where it failed.
            if trial.backend == "kompute" and type(error) in (WrongResult, DeviceError):
                error = copy.copy(error)
                error.args = (f"through Kompute, {error}",)
            return replace(trial, backend="vulkan", error=error)
        if not trial.seal:
            return self.seal(case, "vulkan")
        try:
            with interrupts.allowed():
                return stages.on_direct_backend(self._devices.get(case.target), trial)
        except Unseen:
            unload(self._devices.get(case.target), trial.work, "vulkan")
            return self.seal(case, "vulkan")
        except Exception as error:
            self.fail(case, trial := replace(trial, backend="vulkan"), error)
            return trial

    def review(self, case: Case, trial: Trial, unseen: Mapping[int, Array]) -> Mapping[str, Number]:
        """Call the case's function again to run `stages.review`, and return the kernel's metrics.

        An exception is raised again in the form that `failure.plain` gives it.
        """
        device, metrics = self._devices.get(case.target), dict[str, Number]()

        def take(kernel: Kernel) -> None:
            metrics.update(stages.review(device, stages.bind_again(device, kernel, trial, bool(unseen)), trial, unseen))

        with interrupts.held():
            if error := self._call(case, take):
                raise plain(error, case.benchmark.path)
        return metrics

    def fail(self, case: Case, trial: Trial, error: BaseException) -> None:
        trial.error = plain(refusal_of(case, error, bool(self._plan.overrides)) or error, case.benchmark.path)
        if isinstance(trial.error, WrongResult) and (output := trial.error.output) and output.arrays:
            self._save(output)
            trial.error.output = output._replace(arrays={})
        self.let_go(case, trial)

    def let_go(self, case: Case, trial: Trial) -> None:
        """Free all that the trial holds on the device and on the host, apart from what its row needs."""
        if trial.work:
            unload(self._devices.get(case.target), trial.work, trial.backend)
            trial.work, trial.seal = replace(trial.work, contents={}), None

    def count(self, case: Case, stage: str, error: BaseException | None) -> None:
        """Count the driver's failures in a row. Each stage has its own count, since cases are timed in groups."""
        if isinstance(error, DeviceError):
            self._failures[_streak(case, stage)] += 1
        elif not error:
            del self._failures[_streak(case, stage)]

    def has_failed_too_often(self, case: Case) -> bool:
        return any(self._failures[_streak(case, stage)] >= MAX_RESTARTS for stage in ("verifying", "timing"))

    def _call(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        """Return what ended the function's call. A case fails even if the function catches what `take` raised."""
        raised: list[BaseException] = []

        def noting_failure(kernel: Kernel) -> None:
            try:
                take(kernel)
            except BaseException as error:
                raised.append(error)
                raise

        error = self._source.build(case, noting_failure)
        if raised and isinstance(raised[0], KeyboardInterrupt):
            raise raised[0]
        return error or (raised.pop() if raised else None)


def _streak(case: Case, stage: str) -> tuple[object, ...]:
    return case.target.name, case.benchmark.name, case.axes.get("variant"), stage
