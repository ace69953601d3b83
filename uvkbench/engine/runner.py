"""What the policies share: a trial for each case, its device and back end, and its failures."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from uvkbench.device.client import DEFAULT_TIMEOUT, Device, DeviceGone
from uvkbench.engine import host_memory, interrupts
from uvkbench.engine.admission import choose_backend
from uvkbench.engine.at_once import at_once
from uvkbench.engine.binding.program import Program
from uvkbench.engine.callbacks import calling_back, state_of
from uvkbench.engine.compile_ahead import compile_ahead
from uvkbench.engine.plan.cases import Case, Plan, refusal_of
from uvkbench.engine.result import Result, Subject, result_of
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.model.errors import DeviceError
from uvkbench.model.kernel import Kernel
from uvkbench.model.machine import cores

# After this many driver failures in a row, the rest of that variant is not tried on that device.
MAX_RESTARTS = 8


@dataclass(eq=False)
class Attempt:
    """A case's trial, and whatever ended it early."""

    case: Case
    trial: Trial
    error: BaseException | None = None
    has_kernel: bool = False
    # What the family of its kernel says that it gives up.
    kernel_gives_up: str = ""
    # The `Change` from the default to this case, if the two were timed in turn.
    against_default: str | None = None

    @property
    def gives_up(self) -> str:
        return self.case.gives_up or self.kernel_gives_up


class Runner:
    """One device is open at a time, or those named in `together`.

    `first` is the first device, if another thread is getting it ready, with that work.
    """

    def __init__(self, plan: Plan, run_id: str = "", first: tuple[Device, Future[None]] | None = None) -> None:
        plan.require_timing()
        self._plan, self._settings, self._run_id = plan, plan.settings, run_id
        self._devices = {first[0].name: first[0]} if first else {}
        self.together: Collection[str] = ()
        # The cases whose rows say that they are their problem's default.
        self.defaults: set[Case] = set()
        self._getting_ready = first[1] if first else None
        self._backends: dict[str, str] = {}
        self._waiting: dict[Case, Attempt] = {}
        self._failures: dict[tuple[object, ...], int] = {}
        self._builds = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._wait_until_ready()
        for device in self._devices.values():
            device.close()

    def set_backend(self, case: Case, backend: str) -> None:
        """For every case of this one's problem and device, unless the settings name a back end."""
        self._backends[case.problem_key] = backend

    def begin(self, source: Source, case: Case, of_problem: Sequence[Case]) -> Attempt:
        """The case, bound and with its back end. To choose that, the cases of its problem may be built ahead."""
        if self._settings.backend == "auto" and case.problem_key not in self._backends:
            self._backends[case.problem_key] = self._choose_backend(source, of_problem)
        attempt = self._waiting.pop(case, None) or self.build(source, case)
        if self._settings.backend == "auto":
            attempt.trial.backend = self._backends[case.problem_key]
        return attempt

    def build(self, source: Source, case: Case) -> Attempt:
        settings = self._settings
        budget = settings.budget(case.target.capabilities.is_software)
        conditions = Conditions(budget, settings.timer, settings.clocks, str(case.axes["cache"]), case.subgroup_size)
        backend = "vulkan" if settings.backend == "auto" else settings.backend
        attempt = Attempt(case, Trial(self._device(case), conditions, backend))

        def take(kernel: Kernel) -> None:
            attempt.has_kernel, attempt.kernel_gives_up = True, kernel.gives_up
            # Waited for only now, so that the first input is made while the clock rises.
            self._wait_until_ready()
            self._counted(case, lambda: attempt.trial.bind(kernel))
            if attempt.trial.callbacks:
                self._watch(source, case, attempt.trial)

        self._builds += 1
        attempt.error = source.build(case, take)
        return attempt

    def compile_ahead(self, kernels: Mapping[Case, Kernel]) -> None:
        """The cases are of one device."""
        if cases := [case for case in kernels if not self._has_failed_too_often(case)]:
            compile_ahead(self._device(cases[0]), [(kernels[case], case.subgroup_size) for case in cases])

    def advance(self, attempt: Attempt, stages: Callable[[Trial], object]) -> None:
        """Take the trial through these stages, unless it has failed. A failure is kept, and ends it."""
        if attempt.error:
            return
        self._device(attempt.case)
        try:
            with interrupts.allowed():
                self._counted(attempt.case, lambda: stages(attempt.trial))
            self._failures.pop(_streak(attempt.case), None)
        except Exception as error:
            attempt.error = error
            self.unload(attempt)

    def verify_at_once(self, attempts: Sequence[Attempt]) -> dict[Trial, Exception | None]:
        """Verify trials on the devices that are open `together`. Raise the outcomes through `advance`.

        Those that follow a driver's failure are left out.
        """
        trials: dict[Device, list[Trial]] = {}
        for attempt in attempts:
            if not attempt.error and not self._has_failed_too_often(attempt.case):
                trials.setdefault(attempt.trial.device, []).append(attempt.trial)
        sharers = max(min(len(trials), cores()), 1)
        with interrupts.allowed():
            return at_once(trials, lambda trial: trial.verify(sharers=sharers), sharers)

    def unload(self, attempt: Attempt) -> None:
        # The next request meets the same failure, and this case's outcome is known by now.
        with suppress(DeviceError):
            attempt.trial.unload()

    def result(self, attempt: Attempt) -> Result:
        case, plan = attempt.case, self._plan
        error = refusal_of(case, attempt.error, bool(plan.overrides))
        sweep = case.benchmark.sweep
        notes = {
            "run_id": self._run_id,
            "label": self._settings.label,
            "input": plan.input.identity if plan.input else None,
            "variant_note": sweep.descriptions.get(str(case.axes.get("variant"))),
            "gives_up": attempt.gives_up or None,
            "is_default": int(case in self.defaults),
            "against_default": attempt.against_default,
        }
        subject = Subject(case.benchmark.name, case.axes, sweep.tunable, case.benchmark.path, notes)
        return result_of(subject, attempt.trial, error)

    def _choose_backend(self, source: Source, cases: Sequence[Case]) -> str:
        """Each case's function is called once, so its kernel waits until Kompute is known to suit them all, or not."""

        def programs() -> Iterator[Program]:
            for case in cases:
                if host_memory.is_over_budget(attempt.trial.host_bytes for attempt in self._waiting.values()):
                    raise MemoryError
                attempt = self._waiting[case] = self.build(source, case)
                # A case that cannot be built has no say here, and reports its failure when its turn comes.
                if attempt.trial.program:
                    yield attempt.trial.program
            self._wait_until_ready()

        try:
            backend = choose_backend(self._device(cases[0]), programs())
        except (MemoryError, DeviceGone):
            return "vulkan"
        return backend if any(self._waiting[case].has_kernel for case in cases if case in self._waiting) else "vulkan"

    def _watch(self, source: Source, case: Case, trial: Trial) -> None:
        """A `check` misjudges once its fixture is gone, or another case has changed what it reads.

        Only then is a case's function called again.
        """

        def state() -> object:
            return None if case.benchmark.is_built_in else state_of(trial.callbacks)

        teardowns, builds, before = source.teardowns(case), self._builds, state()

        def renew(stale: Trial) -> None:
            if source.teardowns(case) != teardowns or (self._builds != builds and state() != before):
                stale.unload()
                self._builds += 1
                with interrupts.held(), calling_back():
                    if error := source.build(case, stale.bind):
                        raise error
                self._watch(source, case, stale)

        trial.renew = renew

    def _wait_until_ready(self) -> None:
        if self._getting_ready:
            self._getting_ready.result()

    def _has_failed_too_often(self, case: Case) -> bool:
        return self._failures.get(_streak(case), 0) >= MAX_RESTARTS

    def _counted(self, case: Case, work: Callable[[], object]) -> None:
        if self._has_failed_too_often(case):
            raise DeviceError(f"not run: the driver failed in {MAX_RESTARTS} cases in a row")
        try:
            work()
        except DeviceError:
            self._failures[_streak(case)] = self._failures.get(_streak(case), 0) + 1
            raise

    def _device(self, case: Case) -> Device:
        """A closed device starts a new worker when it is next used."""
        for name, device in self._devices.items():
            if name != case.target.name and not (name in self.together and case.target.name in self.together):
                self._wait_until_ready()
                device.close()
        if case.target.name not in self._devices:
            sharers = len(self.together) if case.target.name in self.together else 1
            self._devices[case.target.name] = Device(case.target, (self._settings.timeout or DEFAULT_TIMEOUT) * sharers)
        return self._devices[case.target.name]


def _streak(case: Case) -> tuple[object, ...]:
    return case.target.name, case.benchmark.name, case.axes.get("variant")
