"""What `uvkbench check` writes: for each benchmark a table of verdicts, its faults, and what its shaders printed."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PureWindowsPath

from uvkbench.engine.policies.check import SKIPPED, Finding, Problem
from uvkbench.model.status import Status
from uvkbench.report.export import shareable_csv
from uvkbench.report.labels import title_and_labels
from uvkbench.report.printouts import Run, printed_text
from uvkbench.report.wording import counted, terminal_lines, terminal_text

_NOT_RUN = SKIPPED, Status.UNSUPPORTED
_ADVICE = "A skipped case is too large to emulate. Give it a smaller size with --axis, as in --axis n=4096."
# A CSV file has `benchmark`, then the axes, then these.
_COLUMNS = ("device", "shader", "fault", "pass", "file", "line", "message")


def table(findings: Sequence[Finding]) -> str:
    """The report of one benchmark. Problems with one cause share a note, whatever their case, device and pass."""
    widths = list(dict.fromkeys(finding.case.target.name for finding in findings))
    title, labels = title_and_labels(findings[0].case.benchmark.name, [one.axes for one in findings])
    rows: dict[str, dict[str, list[Finding]]] = {}
    runs = []
    for label, finding in zip(labels, findings, strict=True):
        rows.setdefault(label, {}).setdefault(finding.case.target.name, []).append(finding)
        runs += [Run(label, _lanes(finding.case.target.name), *printed) for printed in finding.printed]
    notes: dict[Hashable, list[tuple[str, Finding, Problem]]] = {}

    def cell(label: str, found: Sequence[Finding]) -> str:
        """One cell's verdict and note numbers. A case may be found twice, with its subgroup size pinned and not."""
        shown = [one for one in found if one.failed] or found[:1]
        numbers = set()
        for finding in shown:
            for problem in finding.problems:
                notes.setdefault(cause := _cause(problem, label), []).append((label, finding, problem))
                numbers.add(list(notes).index(cause) + 1)
        return f"{shown[0].verdict} [{','.join(map(str, sorted(numbers)))}]".removesuffix(" []") if shown else "-"

    lines = [["lanes", *map(_lanes, widths)]]
    lines += [[label, *(cell(label, cells.get(width, [])) for width in widths)] for label, cells in rows.items()]
    columns = range(len(lines[0]))
    # What did not run at any width is said once, and widens no column.
    lines = [line[:2] if len(set(line[1:])) == 1 and line[1].startswith(_NOT_RUN) else line for line in lines]
    sizes = [max(len(line[place]) for line in lines if not place or len(line) == len(lines[0])) for place in columns]
    text = [title, *("  " + "  ".join(map(str.ljust, line, sizes)).rstrip() for line in lines)]
    for number, group in enumerate(notes.values(), 1):
        text += terminal_lines(f"  [{number}] {_note(group)}")
    text += [f"  {line}" for line in printed_text(runs)]
    return "\n".join(map(terminal_text, text))


def _cause(problem: Problem, label: str) -> Hashable:
    """What problems share if they get one note: a fault's line, a wrong output's case, or else the reason."""
    if fault := problem.fault:
        return problem.verdict, fault.file, fault.place
    return problem.verdict, label if problem.verdict == Status.WRONG else problem.reason


def _lanes(device: str) -> str:
    """The device's heading in the table. A profile goes by its file's name, without the folder."""
    width, _, location = device.removeprefix("emulator:").partition(":profile=")
    return f"{width} ({PureWindowsPath(location).name})" if location else width


def _note(group: Sequence[tuple[str, Finding, Problem]]) -> str:
    """The first of the problems, and where else it recurs."""
    _, finding, problem = group[0]
    if not finding.failed:
        return problem.reason
    passes = _distinct(one.fault.pass_name for *_, one in group if one.fault)[1:]
    widths = _distinct(_lanes(one.case.target.name) for _, one, _ in group)[1:]
    cases = len({label for label, *_ in group}) - 1
    also = [
        *([f"at {', '.join(widths)} lanes"] if widths else []),
        *([f"in {counted(cases, 'more case')}"] if cases else []),
        *([f"in pass {', '.join(passes)}"] if passes else []),
    ]
    where = f"at {_lanes(finding.case.target.name)} lanes"
    if partial := re.match(r"emulator:(\d+)/(\d+)", finding.case.target.name):
        where += f" ({partial[1]} reported, {partial[2]} running)"
    # A compiler's own lines come last.
    opening, *log = problem.reason.partition(":\n")
    return f"{where}, {opening}{'. Also ' * bool(also)}{'; '.join(also)}{''.join(log)}"


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def closing(findings: Sequence[Finding]) -> str:
    counts = Counter("failed" if one.failed else "passed" if one.passed else str(one.verdict) for one in findings)
    tally = ", ".join(
        f"{counts[name]:,} {name}" for name in ("passed", "failed", SKIPPED, "unsupported") if counts[name]
    )
    lines = [f"{tally}." if counts["passed"] or counts["failed"] else f"Nothing was checked: {tally}."]
    return "\n".join([*lines, _ADVICE] if counts[SKIPPED] else lines)


def csv_text(findings: Sequence[Finding]) -> str:
    """A row for each fault of each case, with all the devices that show it and the message of the first."""
    axes = _distinct(name for finding in findings for name in finding.axes)
    rows: dict[Hashable, tuple[list[object], list[str], list[object]]] = {}
    for finding in (one for one in findings if one.failed):
        case: list[object] = [finding.case.benchmark.name, *map(finding.axes.get, axes)]
        for problem in finding.problems:
            fault = problem.fault
            place = [fault.pass_name, fault.file, fault.line] if fault else [None] * 3
            rest = [fault and fault.shader, problem.verdict, *place, problem.reason]
            key = repr(case), problem.verdict, fault and fault.key
            rows.setdefault(key, (case, [], rest))[1].append(finding.case.target.name)
    header: list[object] = [
        "benchmark",
        *(f"axis_{name}" if name in ("benchmark", *_COLUMNS) else name for name in axes),
        *_COLUMNS,
    ]
    lines = ([*case, " ".join(_distinct(devices)), *rest] for case, devices, rest in rows.values())
    return shareable_csv([header, *lines])
