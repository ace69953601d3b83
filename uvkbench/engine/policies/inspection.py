"""The policy behind `uvkbench inspect`: compile each case for its device. Only `--passes` runs anything."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from uvkbench.device.client import Device
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.cases import Case, Plan, refusal_of
from uvkbench.engine.policies.run import RESUME_ADVICE, run_cases
from uvkbench.engine.recording.entry import Entry
from uvkbench.engine.running.compiled import NOTHING_COMPILED, Compiled, can_inspect, compiled, pipeline_key
from uvkbench.engine.source import Source
from uvkbench.model.errors import Unsupported, UsageError
from uvkbench.model.job import Launch
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Status
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.folder import key_of_row
from uvkbench.results.passes import PassTime
from uvkbench.results.schema import Row


@dataclass(frozen=True)
class Inspected:
    """`pipelines` has each one once. A case that was timed also has `passes`, each with the pipeline that it runs."""

    case: Case
    pipelines: Sequence[Compiled] = ()
    status: Status = Status.OK
    reason: str = ""
    passes: Sequence[tuple[Compiled, PassTime]] = ()
    median_us: float = 0
    steps: int = 0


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


def measured(plan: Plan, source: Source) -> Mapping[str, Entry]:
    """Verify and race the cases as `run` does. Returns what it would record, by their keys."""
    run_cases(plan, source, entries := _Entries())
    return entries.by_key


def inspect_cases(
    device: Device, source: Source, with_code: bool, axes_were_asked: bool, timed: Mapping[str, Entry]
) -> Iterator[Inspected]:
    """The device's cases. Unless they were `timed`, it leaves out those that repeat another problem's pipelines."""
    seen: set[Hashable] = set()
    for case in source.cases:
        if case.target.name == device.name:
            found, key = _inspect(device, source, case, with_code, axes_were_asked, timed.get(case.key))
            if (key := (case.benchmark, *case.configuration.items(), key)) not in seen or timed:
                seen.add(key)
                yield found


def _inspect(
    device: Device, source: Source, case: Case, with_code: bool, asked: bool, entry: Entry | None
) -> tuple[Inspected, Hashable]:
    found = Inspected(case)
    keys: list[Hashable] = []

    def take(kernel: Kernel) -> None:
        nonlocal found
        work = Program(kernel, case.subgroup_size, capabilities=device.capabilities).work
        if reason := why_device_cannot_run(work.job, device.capabilities):
            raise Unsupported(reason)
        for step in work.job.steps:
            keys.append((pipeline_key(step), work.job.is_robust) if isinstance(step, Launch) else None)
        pipelines = compiled(device, work, "vulkan", with_code) if can_inspect(device.capabilities) else []
        found = replace(found, pipelines=pipelines, steps=len(keys))

    status, reason = outcome(refusal_of(case, source.build(case, take), asked), case.benchmark.path)
    if entry and not reason:
        status, reason = Status(str(entry.row["status"])), str(entry.row["reason"] or "")
    if entry and len(entry.passes) == len(keys) > 0:
        known = dict(zip(dict.fromkeys(filter(None, keys)), found.pipelines, strict=False))
        passes = [(known.get(key, NOTHING_COMPILED), time) for key, time in zip(keys, entry.passes, strict=True)]
        found = replace(found, passes=passes, median_us=float(entry.row["median_us"] or 0))
    return replace(found, status=status, reason=reason or ""), reason or frozenset(filter(None, keys))
