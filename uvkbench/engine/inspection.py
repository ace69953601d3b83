"""The policy behind `uvkbench inspect`: compile each case for its device, and run nothing."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from uvkbench.device.client import Device
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.engine.compiled import Compiled, compiled, pipeline_key
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.cases import Case, refusal_of
from uvkbench.engine.source import Source
from uvkbench.model.errors import Unsupported
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Status


@dataclass(frozen=True)
class Inspected:
    case: Case
    pipelines: Sequence[Compiled]
    status: Status = Status.OK
    reason: str = ""


def inspect_cases(device: Device, source: Source, with_code: bool, axes_were_asked: bool) -> Iterator[Inspected]:
    """The device's cases, without those that repeat a configuration's pipelines on another problem."""
    seen: set[Hashable] = set()
    for case in source.cases:
        if case.target.name == device.name:
            found, key = _inspect(device, source, case, with_code, axes_were_asked)
            if (key := (case.benchmark, *case.configuration.items(), key)) not in seen:
                seen.add(key)
                yield found


def _inspect(device: Device, source: Source, case: Case, with_code: bool, asked: bool) -> tuple[Inspected, Hashable]:
    pipelines: list[Compiled] = []
    keys: set[Hashable] = set()

    def take(kernel: Kernel) -> None:
        program = Program(kernel, case.subgroup_size, capabilities=device.capabilities)
        if reason := why_device_cannot_run(program.job, device.capabilities):
            raise Unsupported(reason)
        pipelines.extend(compiled(device, program.work, "vulkan", with_code))
        keys.update((pipeline_key(launch), program.job.is_robust) for launch in program.job.launches)

    status, reason = outcome(refusal_of(case, source.build(case, take), asked), case.benchmark.path)
    return Inspected(case, pipelines, status, reason or ""), reason or frozenset(keys)
