"""The policy behind `uvkbench check`: run each case and its edge cases on the emulator at each subgroup size."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.selection import Target
from uvkbench.emulator.printout import Printer, Printout
from uvkbench.emulator.refusals import TooLarge
from uvkbench.emulator.settings import Settings
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.checking.proof import is_proven
from uvkbench.engine.checking.references import expectations_of
from uvkbench.engine.evaluation import open_emulator
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.policies.examination import Examination, Examined
from uvkbench.engine.source import Source
from uvkbench.engine.sweeps import Axes
from uvkbench.model.arrays import Array
from uvkbench.model.errors import BeyondDevice, Unsupported, WrongResult
from uvkbench.model.faults import Fault
from uvkbench.model.job import Launch
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Flag, Status
from uvkbench.results.privacy import without_home

# The last reports 32 lanes and runs 8.
WIDTHS = (4, 8, 16, 32, 64, 128, "32/8")
SKIPPED, OVER_LIMIT = "skipped", "over-limit"


class Budget(NamedTuple):
    """The most that is emulated: bytes in all buffers, loop iterations of one invocation, and the `work_limit`."""

    size: int
    trips: int
    work: int


# The small budget is for a configuration's further problems, unless the user asked for them with --axis.
_GENEROUS, _SMALL = Budget(64 << 20, 100_000, 40_000_000), Budget(16 << 20, 5_000, 2_000_000)
# The step limit is raised by this much for each loop iteration that an invocation is expected to make.
_STEPS_PER_TRIP = 200


class Problem(NamedTuple):
    """One reason why a case is not plainly ok.

    `verdict` is a Status, a kind of fault, "unverified", "over-limit" or "skipped".
    """

    verdict: str
    reason: str
    fault: Fault | None = None


class Printed(NamedTuple):
    """What one kernel printed. `occasion` names an edge case, and `failure` is the kernel's verdict if it failed."""

    occasion: str
    failure: str
    printout: Printout


@dataclass(frozen=True)
class Finding:
    """The result of one case on one device. It has any number of problems that fail it, or one that does not."""

    case: Case
    problems: Sequence[Problem] = ()
    printed: Sequence[Printed] = ()

    @property
    def verdict(self) -> str:
        return self.problems[0].verdict if self.problems else Status.OK

    @property
    def passed(self) -> bool:
        return self.verdict in (Status.OK, Flag.UNVERIFIED)

    @property
    def failed(self) -> bool:
        return not self.passed and self.verdict not in (SKIPPED, Status.UNSUPPORTED)

    @property
    def axes(self) -> Axes:
        """The axes that it shares with the same case on the other devices."""
        return {name: value for name, value in self.case.axes.items() if name not in ("subgroup_size", "cache")}


@dataclass
class _Notes:
    """What the runs of one case have shown so far."""

    failures: dict[Hashable, Problem] = field(default_factory=dict)
    printed: list[Printed] = field(default_factory=list)


class CheckPlan(Plan):
    """A plan whose targets are emulators. A case that pins a subgroup size runs only on those that fill that size."""

    def _swept(self, benchmark: Benchmark, target: Target) -> list[Case]:
        assert isinstance(target.host, EmulatorHost)
        settings, device = target.host.settings, target.capabilities
        sizes = None, *([settings.reported] if settings.running == settings.reported else [])
        # A size that a profile's device cannot pin is kept, so that it fails.
        return [
            case
            for case in super()._swept(benchmark, target)
            if case.subgroup_size in sizes or (device.profile and case.subgroup_size not in device.subgroup_sizes)
        ]

    def array(self, case: Case) -> Array:
        if int(case.axes.get("n") or 0) * int(case.axes.get("rows") or 1) > _GENEROUS.size // 4:
            raise TooLarge(f"its input has more than {_GENEROUS.size // 4:,} elements")
        return super().array(case)


def check_cases(plan: CheckPlan, source: Source) -> Iterator[Finding]:
    """Check every case, and yield the findings of one benchmark after another."""
    for benchmark in dict.fromkeys(case.benchmark for case in source.cases):
        asked = bool(plan.overrides.keys() & benchmark.sweep.values().keys() - set(benchmark.sweep.tunable))
        checker = _Checker(source, asked, plan.targets[len(plan.targets) // 2])
        yield from (checker.check(case) for case in source.cases if case.benchmark == benchmark)


class _Checker:
    def __init__(self, source: Source, problems_were_asked: bool, middle: Target) -> None:
        self._source, self._asked, self._middle = source, problems_were_asked, middle
        self._configurations_run: set[Hashable] = set()
        # Edge cases recur, and a shader with no subgroup operation is mostly the same at any width.
        self._runs: dict[Hashable, Examined] = {}

    def check(self, case: Case) -> Finding:
        found: list[Problem] = []
        notes = _Notes()
        error = self._source.build(case, lambda kernel: found.extend(self._check_kernel(case, kernel, notes)))
        return Finding(case, [_problem(case, error)] if error else found, notes.printed)

    def _check_kernel(self, case: Case, kernel: Kernel, notes: _Notes) -> list[Problem]:
        # A problem that differs in more than its sizes may well take other paths through the shader.
        choices = (value for value in case.problem.values() if isinstance(value, str))
        configuration = case.target.name, *case.configuration.items(), *choices
        budget = _SMALL if configuration in self._configurations_run and not self._asked else _GENEROUS
        failures = notes.failures
        occasion, unchecked, edge_cases = "on an edge case, ", None, []
        try:
            for edge_case in kernel.edge_cases():
                try:
                    edge_cases.append(self._run(case, edge_case, _GENEROUS, occasion, notes))
                except Unsupported as error:
                    unchecked = error
            occasion = ""
            bound = self._run(case, kernel, budget, occasion, notes)
        except Exception as error:
            problem = _problem(case, error, occasion)
            return [*failures.values(), *([problem] if Finding(case, [problem]).failed or not failures else [])]
        self._configurations_run.add(configuration)
        if failures:
            return list(failures.values())
        if unchecked:
            return [Problem(Flag.UNVERIFIED, f"no fault, but an edge case was not run: {unchecked}")]
        if not bound.is_checked:
            return [
                Problem(Flag.UNVERIFIED, "no fault, but the results were not compared: give each Output a `reference`")
            ]
        if not is_proven(bound, edge_cases):
            return [
                Problem(
                    Flag.UNVERIFIED,
                    "no fault, but a kernel that did nothing would pass too: choose inputs that change the output",
                )
            ]
        return []

    def _run(self, case: Case, kernel: Kernel, budget: Budget, occasion: str, notes: _Notes) -> Bound:
        """Run one kernel, and add its new failures to `notes`. What an edge case prints is added only if it has one."""
        target = case.target
        program = Program(kernel, case.subgroup_size, capabilities=target.capabilities, debug=True)
        assert isinstance(target.host, EmulatorHost)
        settings = target.host.settings
        with open_emulator(target, settings) as device:
            # A kernel that the device could not run is no less so for being too large to emulate.
            admit(device, program.work, "vulkan")
        trips = _require_small(program, budget)
        settings = replace(settings, step_limit=settings.step_limit + _STEPS_PER_TRIP * trips, work_limit=budget.work)
        with open_emulator(target, settings) as device:
            bound = Bound(program, expectations_of(device, program))
        printer, failures, before = Printer(), notes.failures, len(notes.failures)
        try:
            examined = self._examined(case, settings, bound, printer)
        except Exception as error:
            # A `check` function may raise on the very output that the lines explain.
            if not isinstance(error, Unsupported):
                notes.printed.append(Printed(occasion, Status.ERROR, printer.printout()))
            raise
        for fault in examined.faults:
            problem = Problem(fault.kind, without_home(f"{occasion}{fault}"), fault)
            failures.setdefault(fault.key, problem)
        if examined.wrong:
            failures.setdefault(Status.WRONG, _problem(case, WrongResult(examined.wrong), occasion))
        if not occasion or len(failures) > before:
            failure = examined.faults[0].kind if examined.faults else Status.WRONG if examined.wrong else ""
            notes.printed.append(Printed(occasion, failure, examined.printout))
        return bound

    def _examined(self, case: Case, settings: Settings, bound: Bound, printer: Printer) -> Examined:
        work = bound.program.work
        steps = (step for job in work.jobs for step in job.steps)
        key = (
            tuple(replace(step, subgroup_size=None) if isinstance(step, Launch) else step for step in steps),
            work.job.features,
            tuple(slot.fill for slot in work.slots),
            tuple(expectation.identity for expectation in bound.expectations),
        )
        exact, at_any_width = (key, settings), (key, replace(settings, reported=1, running=1))
        # A `check` function may judge differently in each call, by whatever else it reads.
        is_repeatable = not any(expectation.output.check for expectation in bound.expectations)
        if not (examined := self._runs.get(exact) or self._runs.get(at_any_width)) or not is_repeatable:
            # Other schedules are slow, so of the widths that a kernel runs at, only the middle one gets them all.
            thorough = case.target.name == self._middle.name or bool(case.subgroup_size) or not work.uses_subgroups
            examined = Examination(case.target, work, bound.expectations).run(settings, thorough, printer)
            self._runs[exact if work.uses_subgroups or examined.saw_width else at_any_width] = examined
        return examined


def _require_small(program: Program, budget: Budget) -> int:
    """Raise TooLarge unless the program fits the budget, and return the loop iterations expected of an invocation.

    That is the count that a dispatch declares, or else an invocation's share of the words in its largest buffer.
    """
    if sum(buffer.size for buffer in program.job.buffers) > budget.size:
        raise TooLarge(f"its buffers hold more than {budget.size >> 20} MiB")
    trips = 0
    for dispatch, launch in zip(program.kernel.dispatches, program.job.launches, strict=True):
        largest = max((buffer.size for buffer in launch.buffers), default=0)
        share = 0 if launch.indirect else largest // 4 // math.prod((*launch.groups, *launch.local_size))
        trips = max(trips, dispatch.usual_iterations or dispatch.loop_iterations or share)
    if trips > budget.trips:
        raise TooLarge(f"one invocation would make more than {budget.trips:,} loop iterations")
    return trips


def _problem(case: Case, error: BaseException, occasion: str = "") -> Problem:
    status, reason = outcome(error, case.benchmark.path)
    reason = f"{occasion}{reason}"
    if isinstance(error, Fault):
        return Problem(error.kind, reason, error)
    if isinstance(error, BeyondDevice) and case.target.capabilities.profile:
        return Problem(OVER_LIMIT, reason)
    return Problem(SKIPPED if isinstance(error, TooLarge) else status, reason)
