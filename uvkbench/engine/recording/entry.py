"""All that is recorded of one case, as plain data that can pass between processes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uvkbench.engine.even_sizes import even_size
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
    # None with no time.
    even_size: int | None


def entry_of(attempt: Attempt, result: Result, source: Source) -> Entry:
    case, program = attempt.case, attempt.trial.program
    files = digests(program.sources if program else [], case.benchmark.path)
    size = even_size(case, attempt.trial) if result.samples_us else None
    return Entry(result.row, source.publish(case, result), files, size)
