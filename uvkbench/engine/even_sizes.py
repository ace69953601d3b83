"""Warns of a benchmark whose sizes all fill their workgroups, since it cannot catch a kernel that skips its tail."""

import math

from uvkbench.engine.plan.cases import Case
from uvkbench.engine.trial import Trial


def even_size(case: Case, trial: Trial) -> int:
    """Return the case's size if it fills every workgroup and the kernel has no edge cases, and otherwise 0."""
    work, size = trial.work, case.axes.get("n")
    if not work or not work.job.launches or (trial.seal and trial.seal.edge_cases) or case.benchmark.is_built_in:
        return 0
    if not isinstance(size, int):
        # Someone's own data, such as a capture, comes in one size.
        if any(output.is_private for output in work.outputs):
            return 0
        size = max((math.prod(output.shape) for output in work.outputs), default=0)
    workgroup = math.prod(work.job.launches[0].local_size)
    return size if workgroup > 1 and size % workgroup == 0 else 0


def cautions(sizes_by_benchmark: dict[str, list[int]]) -> list[str]:
    if not (even := {name: sizes for name, sizes in sizes_by_benchmark.items() if all(sizes)}):
        return []
    return [
        f"Every size of {', '.join(even)} divides evenly into workgroups, so a kernel that skips a last, partly filled "
        f"workgroup would pass. Add a ragged size, such as {max(map(max, even.values())) + 1}."
    ]
