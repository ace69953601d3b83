"""What `uvkbench check` prints: for each benchmark a table of case by width, and under it the first fault of each."""

from collections import Counter
from collections.abc import Hashable, Sequence

from uvkbench.engine.check import SKIPPED, Finding
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.model.status import Status
from uvkbench.report.wording import terminal_text

_NOT_RUN = SKIPPED, Status.UNSUPPORTED
_ADVICE = "Give a problem that was skipped a smaller size with --axis, as in --axis n=4096."


def table(findings: Sequence[Finding]) -> str:
    """Of one benchmark. Findings with one cause share a note."""
    widths = list(dict.fromkeys(finding.case.target.name for finding in findings))
    first = findings[0].axes
    common = {name: value for name, value in first.items() if all(one.axes.get(name) == value for one in findings)}
    rows: dict[str, dict[str, Finding]] = {}
    for finding in findings:
        label = describe_axes({name: value for name, value in finding.axes.items() if name not in common})
        cells, width = rows.setdefault(label, {}), finding.case.target.name
        if width not in cells or finding.failed:
            cells[width] = finding
    notes: dict[Hashable, tuple[int, Finding]] = {}

    def cell(label: str, finding: Finding | None) -> str:
        if not finding or not finding.reason:
            return finding.verdict if finding else "-"
        cause = finding.place or (label if finding.verdict == "wrong" else finding.reason)
        number, _ = notes.setdefault((finding.verdict, cause), (len(notes) + 1, finding))
        return f"{finding.verdict} [{number}]"

    lines = [["lanes", *(width.removeprefix("emulator:") for width in widths)]]
    lines += [[label, *(cell(label, cells.get(width)) for width in widths)] for label, cells in rows.items()]
    columns = range(len(lines[0]))
    # What did not run at any width is said once, and widens no column.
    lines = [line[:2] if len(set(line[1:])) == 1 and line[1].startswith(_NOT_RUN) else line for line in lines]
    sizes = [max(len(line[place]) for line in lines if not place or len(line) == len(lines[0])) for place in columns]
    text = [f"{findings[0].case.benchmark.name} {describe_axes(common)}".strip()]
    text += ["  " + "  ".join(map(str.ljust, line, sizes)).rstrip() for line in lines]
    text += [f"  [{number}] {_where(one)}{one.reason}" for number, one in notes.values()]
    return "\n".join(map(terminal_text, text))


def _where(finding: Finding) -> str:
    return f"at {finding.case.target.name.removeprefix('emulator:')} lanes, " if finding.failed else ""


def closing(findings: Sequence[Finding]) -> str:
    counts = Counter("failed" if one.failed else "passed" if one.passed else str(one.verdict) for one in findings)
    tally = ", ".join(
        f"{counts[name]:,} {name}" for name in ("passed", "failed", SKIPPED, "unsupported") if counts[name]
    )
    lines = [f"{tally}." if counts["passed"] or counts["failed"] else f"Nothing was checked: {tally}."]
    return "\n".join([*lines, _ADVICE] if counts[SKIPPED] else lines)
