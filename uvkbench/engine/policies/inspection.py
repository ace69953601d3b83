"""The policy behind `uvkbench inspect`: compile each case for its device. Only `--passes` runs anything."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from uvkbench.device.client import Device
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine import interrupts
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Work
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.cases import Case, Plan, refusal_of
from uvkbench.engine.policies.run import run_cases
from uvkbench.engine.recording.entry import Entry
from uvkbench.engine.recording.record import RESUME_ADVICE
from uvkbench.engine.running.compiled import NOTHING_COMPILED, Compiled, can_inspect, compiled, pipeline_key
from uvkbench.engine.source import Source
from uvkbench.model.errors import DeviceError, Unsupported, UsageError
from uvkbench.model.job import Launch
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Status
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.folder import key_of_row
from uvkbench.results.passes import PassTime
from uvkbench.results.schema import Row


@dataclass(frozen=True)
class Inspected:
    """What the driver compiled for one case.

    `pipelines` has each distinct pipeline once. `steps` has a key for each step's pipeline, or None for a copy or fill.
    A case that was timed also has `passes`, each with the pipeline that it runs.
    """

    case: Case
    pipelines: Sequence[Compiled] = ()
    status: Status = Status.OK
    reason: str = ""
    passes: Sequence[tuple[Compiled, PassTime]] = ()
    median_us: float = 0
    steps: Sequence[Hashable] = ()


class Measured(NamedTuple):
    """What a run recorded of a case. `work` is None if the kernel could not be built, or does not suit the device."""

    entry: Entry
    work: Work | None


class _Entries:
    """A `Recorder` that writes nothing."""

    run_id = ""

    def __init__(self) -> None:
        self.done: Mapping[str, Row] = {}
        self.by_key: dict[str, Entry] = {}

    def expect(self, device: str, count: int) -> None: ...

    def begin(self, device: str, title: str) -> None: ...

    def save(self, output: WrongOutput) -> None: ...

    def add(self, entry: Entry) -> None:
        self.by_key[key_of_row(entry.row)] = entry

    def abandon(self, message: str) -> None:
        raise UsageError(message.removesuffix(RESUME_ADVICE))


class _KeepingWork:
    """A `Source` that keeps each case's `Work`, without its inputs, so that its function need not be called again."""

    def __init__(self, source: Source) -> None:
        self._source, self.cases, self.publish = source, source.cases, source.publish
        self.works: dict[Case, Work] = {}

    def build(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        def keep(kernel: Kernel) -> None:
            # The run meets the same failure in `take`, and records it.
            with suppress(Exception):
                self.works[case] = replace(_work_of(case, kernel), contents={})
            take(kernel)

        return self._source.build(case, keep)


def measured(plan: Plan, source: Source) -> Mapping[Case, Measured]:
    """Verify and time the cases as `run` does, without writing a run folder."""
    run_cases(plan, keeping := _KeepingWork(source), entries := _Entries())
    return {case: Measured(entries.by_key[case.key], keeping.works.get(case)) for case in source.cases}


def inspect_cases(device: Device, source: Source, with_code: bool, axes_were_asked: bool) -> Iterator[Inspected]:
    """Compile the device's cases, and leave out those that only repeat another problem's pipelines."""
    seen: set[Hashable] = set()
    for case in source.cases:
        if case.target.name == device.name:
            found = _build_and_compile(device, source, case, with_code, axes_were_asked)
            pipelines = found.reason or frozenset(filter(None, found.steps))
            if (key := (case.benchmark, *case.configuration.items(), pipelines)) not in seen:
                seen.add(key)
                yield found


def inspect_measured(device: Device, timed: Mapping[Case, Measured], with_code: bool) -> Iterator[Inspected]:
    """Compile the device's cases that `measured` has run, and put each pass's time beside its pipeline."""
    for case, (entry, work) in timed.items():
        if case.target.name == device.name:
            status, reason = Status(str(entry.row["status"])), entry.row["reason"]
            try:
                with interrupts.allowed():
                    found = _compile(device, case, work, with_code) if work else Inspected(case)
            except (DeviceError, Unsupported) as error:
                found, (status, reason) = Inspected(case), outcome(error)
            if len(entry.passes) == len(found.steps) > 0:
                known = dict(zip(dict.fromkeys(filter(None, found.steps)), found.pipelines, strict=False))
                passes = zip((known.get(key, NOTHING_COMPILED) for key in found.steps), entry.passes, strict=True)
                found = replace(found, passes=list(passes), median_us=float(entry.row["median_us"] or 0))
            yield replace(found, status=status, reason=str(reason or ""))


def _build_and_compile(device: Device, source: Source, case: Case, with_code: bool, asked: bool) -> Inspected:
    found = Inspected(case)

    def take(kernel: Kernel) -> None:
        nonlocal found
        found = _compile(device, case, _work_of(case, kernel), with_code)

    status, reason = outcome(refusal_of(case, source.build(case, take), asked), case.benchmark.path)
    return replace(found, status=status, reason=reason or "")


def _work_of(case: Case, kernel: Kernel) -> Work:
    work = Program(kernel, case.subgroup_size, capabilities=case.target.capabilities).work
    if reason := why_device_cannot_run(work.job, case.target.capabilities):
        raise Unsupported(reason)
    return work


def _compile(device: Device, case: Case, work: Work, with_code: bool) -> Inspected:
    steps = [(pipeline_key(step), work.job.is_robust) if isinstance(step, Launch) else None for step in work.job.steps]
    pipelines = compiled(device, work, "vulkan", with_code) if can_inspect(device.capabilities) else []
    return Inspected(case, pipelines, steps=steps)
