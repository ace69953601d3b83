"""The policy behind `uvkbench check`: each case and its edge cases once at each width, on the emulator."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from uvkbench.device.client import Device
from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.selection import Target
from uvkbench.emulator.faults import Fault, TooLarge
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.edge_cases import Bound, run_and_check
from uvkbench.engine.checking.proof import is_proven
from uvkbench.engine.checking.references import expectations_of
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.source import Source
from uvkbench.engine.sweeps import Axes
from uvkbench.model.arrays import Array
from uvkbench.model.errors import Unsupported, WrongResult
from uvkbench.model.job import Launch
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Flag, Status

WIDTHS = (4, 8, 16, 32, 64, 128)
SKIPPED = "skipped"


class Budget(NamedTuple):
    """The most that is emulated: bytes in all buffers, trips of one invocation, and the emulator's `work_limit`."""

    size: int
    trips: int
    work: int


# For a problem that was asked for, or a configuration's only one; and for further problems.
_GENEROUS, _SMALL = Budget(64 << 20, 100_000, 40_000_000), Budget(16 << 20, 5_000, 2_000_000)
# Beyond the step limit, for each trip that a kernel is expected to make.
_STEPS_PER_TRIP = 200


@dataclass(frozen=True)
class Finding:
    """`verdict` is a Status, a kind of fault, "unverified" or "skipped". `place` is a fault's source line."""

    case: Case
    verdict: str
    reason: str = ""
    place: str = ""

    @property
    def passed(self) -> bool:
        return self.verdict in (Status.OK, Flag.UNVERIFIED)

    @property
    def failed(self) -> bool:
        return not self.passed and self.verdict not in (SKIPPED, Status.UNSUPPORTED)

    @property
    def axes(self) -> Axes:
        """What it shares with the same case at other widths."""
        return {name: value for name, value in self.case.axes.items() if name not in ("subgroup_size", "cache")}


class CheckPlan(Plan):
    """Its targets are emulators. A case that pins a subgroup size runs only on those of that size."""

    def _swept(self, benchmark: Benchmark, target: Target) -> list[Case]:
        sizes = None, target.capabilities.subgroup_size
        return [case for case in super()._swept(benchmark, target) if case.subgroup_size in sizes]

    def array(self, case: Case) -> Array:
        if int(case.axes.get("n") or 0) * int(case.axes.get("rows") or 1) > _GENEROUS.size // 4:
            raise TooLarge(f"its input has more than {_GENEROUS.size // 4:,} elements")
        return super().array(case)


def check_cases(plan: CheckPlan, source: Source) -> Iterator[Finding]:
    """Benchmark by benchmark."""
    for benchmark in dict.fromkeys(case.benchmark for case in source.cases):
        asked = bool(plan.overrides.keys() & benchmark.sweep.values().keys() - set(benchmark.sweep.tunable))
        checker = _Checker(source, asked)
        yield from (checker.check(case) for case in source.cases if case.benchmark == benchmark)


class _Checker:
    def __init__(self, source: Source, problems_were_asked: bool) -> None:
        self._source, self._asked = source, problems_were_asked
        self._configurations_run: set[Hashable] = set()
        # What each run raised. Edge cases recur, and a shader with no subgroup operation is the same at any width.
        self._runs: dict[Hashable, Exception | None] = {}

    def check(self, case: Case) -> Finding:
        found: list[Finding] = []
        error = self._source.build(case, lambda kernel: found.append(self._check_kernel(case, kernel)))
        return _finding(case, error) if error else found[0]

    def _check_kernel(self, case: Case, kernel: Kernel) -> Finding:
        # A problem that differs in more than its sizes may well take other paths through the shader.
        choices = (value for value in case.problem.values() if isinstance(value, str))
        configuration = case.target.name, *case.configuration.items(), *choices
        budget = _SMALL if configuration in self._configurations_run and not self._asked else _GENEROUS
        occasion, unchecked = "on an edge case, ", None
        try:
            edge_cases = []
            for edge_case in kernel.edge_cases():
                try:
                    edge_cases.append(self._run(case, edge_case, _GENEROUS))
                except Unsupported as error:
                    unchecked = error
            occasion = ""
            bound = self._run(case, kernel, budget)
        except Exception as error:
            finding = _finding(case, error)
            return replace(finding, reason=occasion + finding.reason)
        self._configurations_run.add(configuration)
        if unchecked:
            return Finding(case, Flag.UNVERIFIED, f"no fault, but an edge case was not run: {unchecked}")
        if not bound.expectations or not all(one.is_checked for one in bound.expectations):
            return Finding(case, Flag.UNVERIFIED, "no fault, but an output has no reference")
        if not is_proven(bound, edge_cases):
            return Finding(case, Flag.UNVERIFIED, "no fault, but a kernel that did nothing would pass too")
        return Finding(case, Status.OK)

    def _run(self, case: Case, kernel: Kernel, budget: Budget) -> Bound:
        target = case.target
        program = Program(kernel, case.subgroup_size, capabilities=target.capabilities, debug=True)
        trips = _require_small(program, budget)
        assert isinstance(target.host, EmulatorHost)
        settings = target.host.settings
        settings = replace(settings, step_limit=settings.step_limit + _STEPS_PER_TRIP * trips, work_limit=budget.work)
        with Device(replace(target, host=EmulatorHost(settings))) as device:
            expectations = expectations_of(device, program)
            key = (
                settings if program.work.uses_subgroups else replace(settings, reported=1, running=1),
                tuple(
                    replace(step, subgroup_size=None) if isinstance(step, Launch) else step
                    for job in program.work.jobs
                    for step in job.steps
                ),
                tuple(slot.fill for slot in program.work.slots),
                tuple(expectation.identity for expectation in expectations),
            )
            # A `check` function may judge differently in each call, by whatever else it reads.
            if key not in self._runs or any(expectation.output.check for expectation in expectations):
                try:
                    run_and_check(device, program.work, expectations, "vulkan")
                    self._runs[key] = None
                except (WrongResult, Unsupported) as error:
                    self._runs[key] = error.with_traceback(None)
        if failure := self._runs[key]:
            raise failure
        return Bound(program, expectations)


def _require_small(program: Program, budget: Budget) -> int:
    """Returns the trips that one invocation is expected to make: as declared, or else its share of the words."""
    if sum(buffer.size for buffer in program.job.buffers) > budget.size:
        raise TooLarge(f"its buffers hold more than {budget.size >> 20} MiB")
    trips = 0
    for dispatch, launch in zip(program.kernel.dispatches, program.job.launches, strict=True):
        largest = max((buffer.size for buffer in launch.buffers), default=0)
        share = 0 if launch.indirect else largest // 4 // math.prod((*launch.groups, *launch.local_size))
        trips = max(trips, dispatch.usual_iterations or dispatch.loop_iterations or share)
    if trips > budget.trips:
        raise TooLarge(f"one invocation would make more than {budget.trips:,} trips of its loops")
    return trips


def _finding(case: Case, error: BaseException) -> Finding:
    status, reason = outcome(error, case.benchmark.path)
    if isinstance(error, Fault):
        return Finding(case, error.kind, reason or "", error.place)
    return Finding(case, SKIPPED if isinstance(error, TooLarge) else status, reason or "")
