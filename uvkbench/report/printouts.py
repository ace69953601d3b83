"""What a benchmark's shaders printed under `uvkbench check`, with no line twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uvkbench.emulator.printout import Line, Printout, left_out, within_limit
from uvkbench.report.wording import counted, listed

_MOST_PRINTOUTS = 14


class Run(NamedTuple):
    """What one case printed on one device. `case` is its row's label, and the last three fields are as in `Printed`."""

    case: str
    lanes: str
    occasion: str
    failure: str
    printout: Printout


def printed_text(runs: Sequence[Run]) -> Iterator[str]:
    """The lines to show. Runs that printed the same share a heading, and failed runs come first."""
    alike: dict[Printout, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (not run.failure, not run.printout.total)):
        alike.setdefault(run.printout, []).append(run)
    if not any(printout.total for printout in alike):
        return
    printouts = list(alike)[:_MOST_PRINTOUTS]
    new = list(_new_lines(printouts))
    for printout, unseen, shown in zip(printouts, new, within_limit(new), strict=True):
        repeated = len(printout.lines) - len(unseen)
        heading = f"debugPrintfEXT printed {counted(printout.total, 'line')} {_where(alike[printout])}"
        if repeated:
            heading += f", of which {repeated:,} {'is' if repeated == 1 else 'are'} as above"
        yield heading + (":" if shown else ".")
        yield from (f"  {line}" for line in (*shown, *left_out(printout.total - repeated - len(shown))))
    if rest := len(alike) - len(printouts):
        yield f"{counted(rest, 'other run')} printed something else. Choose one with --axis or --device."


def _new_lines(printouts: Sequence[Printout]) -> Iterator[list[Line]]:
    """Each printout's lines that no earlier printout has. A loop may repeat a line, so copies are counted."""
    seen = Counter[Line]()
    for printout in printouts:
        own, new = Counter[Line](), []
        for line in printout.lines:
            own[line] += 1
            if own[line] > seen[line]:
                new.append(line)
        seen |= own
        yield new


def _where(runs: Sequence[Run]) -> str:
    """Such as "at 4, 8 lanes (race) for n=5; at 16 lanes for n=5 and n=9"."""
    widths: dict[tuple[str, str, str], dict[str, None]] = {}
    for run in runs:
        widths.setdefault((run.occasion, run.failure, run.case), {})[run.lanes] = None
    cases: dict[str, list[str]] = {}
    for (occasion, failure, case), lanes in widths.items():
        cases.setdefault(f"{occasion}at {', '.join(lanes)} lanes{f' ({failure})' * bool(failure)}", []).append(case)
    return "; ".join(f"{where} for {listed(names)}" if any(names) else where for where, names in cases.items())
