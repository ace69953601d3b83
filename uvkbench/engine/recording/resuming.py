"""Refuses to resume a run if its finished cases would now send the device other code, launches or inputs."""

from collections.abc import Mapping

from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Work
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.source import Source
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Row


def require_same_kernels(source: Source, done: Mapping[str, Row]) -> None:
    """Build each finished case again, without running it. `done` has the rows so far, by their cases' keys."""
    if all(case.key in done for case in source.cases):
        return
    built = [case for case in source.cases if done.get(case.key, {}).get("kernel_digest")]
    unchecked = {row["benchmark"] for row in done.values() if row.get("kernel_digest")}
    unchecked &= {case.benchmark.name for case in source.cases} - {case.benchmark.name for case in built}
    if unchecked:
        raise _refusal(f"none of the finished cases of {unchecked.pop()} is in its sweep now")
    for case in built:
        row, work = done[case.key], _build(source, case)
        if work.digest != row["kernel_digest"]:
            shaders = ", ".join(dict.fromkeys(shader.name for shader in work.shaders))
            raise _refusal(
                f"{case.title} in {case.benchmark.path.name} now has other code or another launch ({shaders})"
            )
        # Other inputs count only if two calls agree on them, since some functions draw new inputs in every call.
        is_other = row.get("job_fingerprint") not in (None, "", work.fingerprint)
        if is_other and _build(source, case).fingerprint == work.fingerprint:
            raise _refusal(f"{case.title} in {case.benchmark.path.name} now has other inputs (random ones need a seed)")


def _build(source: Source, case: Case) -> Work:
    found: list[Work] = []
    size, capabilities = case.subgroup_size, case.target.capabilities
    error = source.build(case, lambda one: found.append(Program(one, size, capabilities=capabilities).work))
    if not found:
        raise _refusal(f"{case.title} can no longer be built ({outcome(error, case.benchmark.path)[1]})")
    return found[0]


def _refusal(cause: str) -> UsageError:
    return UsageError(f"cannot resume, since {cause}. Undo that change, or start a new folder")
