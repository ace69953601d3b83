"""What debugPrintfEXT printed in one run of a kernel. Only the first lines of each call are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from uvkbench.model.faults import Place
from uvkbench.shader.module import Instruction

# The most lines that `check` shows for a benchmark, and `evaluate` for a kernel.
MOST_LINES = 200


class Line(NamedTuple):
    pass_name: str
    place: Place
    invocation: str
    text: str

    def __str__(self) -> str:
        return f"{self.place}, pass {self.pass_name}, {self.invocation}: {self.text}"


class Printout(NamedTuple):
    """`lines` are those that were kept out of `total`, ordered by pass, then by invocation, then as printed."""

    lines: tuple[Line, ...] = ()
    total: int = 0


class Entry(NamedTuple):
    """What one invocation printed in one call. `moment` counts the calls that the pass had made by then."""

    invocation: int
    moment: int
    lines: list[Line]


@dataclass
class PassOutput:
    """Each call keeps its own first entries, in order, so that a busy one cannot crowd out the others."""

    calls: dict[Instruction, list[Entry]] = field(default_factory=dict)
    moment: int = 0
    total: int = 0


class Printer:
    def __init__(self) -> None:
        self._passes: dict[str, PassOutput] = {}

    def begin(self, pass_name: str) -> PassOutput:
        """A pass that is started again, with its workgroups further apart, loses what it had printed."""
        output = self._passes[pass_name] = PassOutput()
        return output

    def printout(self) -> Printout:
        lines: list[Line] = []
        for output in self._passes.values():
            entries = sorted(entry for kept in output.calls.values() for entry in kept)
            lines += (line for entry in entries for line in entry.lines)
        return Printout(tuple(lines), sum(output.total for output in self._passes.values()))


def within_limit(groups: Sequence[Sequence[Line]]) -> list[list[Line]]:
    """The groups cut to MOST_LINES in all, shared evenly between the groups and then between their source lines."""
    turns = sorted((turn, number, index) for number, lines in enumerate(groups) for turn, index in _turns(lines))
    chosen = {(number, index) for _, number, index in turns[:MOST_LINES]}
    return [
        [line for index, line in enumerate(lines) if (number, index) in chosen] for number, lines in enumerate(groups)
    ]


def _turns(lines: Sequence[Line]) -> Iterator[tuple[int, int]]:
    by_call: dict[tuple[str, Place], list[int]] = {}
    for index, line in enumerate(lines):
        by_call.setdefault((line.pass_name, line.place), []).append(index)
    ranked = sorted(pair for indices in by_call.values() for pair in enumerate(indices))
    return enumerate(index for _, index in ranked)


def left_out(count: int) -> list[str]:
    """A line that says how many are not shown, if any."""
    return [f"... and {count:,} more, over the limit of {MOST_LINES} lines"] if count else []
