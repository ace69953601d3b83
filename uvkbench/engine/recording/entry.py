"""All that is recorded of one case, as plain data that can pass between processes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uvkbench.engine.recording.edits import digests
from uvkbench.engine.result import Result
from uvkbench.engine.runner import Attempt
from uvkbench.engine.source import Source
from uvkbench.results.schema import Row


@dataclass(frozen=True)
class Entry:
    row: Row
    # pytest-benchmark's record of the case, with its samples.
    samples: Mapping[str, Any] | None
    # Of the files that its shaders were compiled from.
    digests: Mapping[str, str]
    # Its size, if that fills every workgroup and no edge case makes up for it. 0 if not, and None with no time.
    even_size: int | None


def entry_of(attempt: Attempt, result: Result, source: Source) -> Entry:
    case, program = attempt.case, attempt.trial.program
    files = digests(program.sources if program else [], case.benchmark.path)
    return Entry(result.row, source.publish(case, result), files, _even_size(attempt) if result.samples_us else None)


def _even_size(attempt: Attempt) -> int:
    program, size = attempt.trial.program, attempt.case.axes.get("n")
    if not program or not program.job.launches or attempt.trial.edge_cases or attempt.case.benchmark.is_built_in:
        return 0
    if not isinstance(size, int):
        sizes = (
            math.prod(output.shape) if isinstance(output.shape, tuple) else output.shape for output in program.outputs
        )
        size = max((one for one in sizes if isinstance(one, int)), default=0)
    workgroup = math.prod(program.job.launches[0].local_size)
    return size if workgroup > 1 and size % workgroup == 0 else 0
