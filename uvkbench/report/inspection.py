"""What `uvkbench inspect` prints: for each benchmark and device a line per pipeline."""

import csv
import io
from collections.abc import Iterator, Sequence

from uvkbench.engine.compiled import FIGURES, Compiled
from uvkbench.engine.inspection import Inspected
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.model.status import Flag
from uvkbench.report.tables import Block, Heading, Item, Table
from uvkbench.report.wording import counted, terminal_text
from uvkbench.results.privacy import without_home
from uvkbench.results.schema import guard_text

_HEADINGS = {"scratch_bytes": "scratch", "shared_bytes": "shared", "instructions": "instr.", "code_bytes": "code"}


def blocks(cases: Sequence[Inspected], every_statistic: bool) -> Iterator[Block]:
    """Of one benchmark on one device."""
    first = cases[0].case
    common = {
        name: value for name, value in first.axes.items() if all(one.case.axes.get(name) == value for one in cases)
    }
    yield Heading(2, f"{first.benchmark.name} {describe_axes(common)}".strip() + f" on {first.target.name}")
    labels = [describe_axes({k: v for k, v in one.case.axes.items() if k not in common}) for one in cases]
    lines = [
        (" ".join(filter(None, [label, pipeline.shader * (len(one.pipelines) > 1)])) or pipeline.shader, pipeline)
        for label, one in zip(labels, cases, strict=True)
        for pipeline in one.pipelines
    ]
    tables = [_statistics(pipeline, every_statistic) for _, pipeline in lines]
    names = list(dict.fromkeys(name for table in tables for name in table))
    rows = [[label, *(table.get(name, "") for name in names)] for (label, _), table in zip(lines, tables, strict=True)]
    if rows:
        yield Table(["configuration", *names], rows, names)
    if spilled := sum(pipeline.spills for _, pipeline in lines):
        yield f"{Flag.SPILLS}, {counted(spilled, 'pipeline')}: {Flag.SPILLS.meaning} {Flag.SPILLS.advice}"
    left_out: dict[str, list[str]] = {}
    for label, one in zip(labels, cases, strict=True):
        if one.reason:
            left_out.setdefault(f"{one.status}: {one.reason}", []).append(label)
    for reason, (label, *others) in left_out.items():
        yield Item(f"{label}{f' and {len(others)} more' if others else ''}: {reason}".removeprefix(": "))


def _statistics(pipeline: Compiled, every_statistic: bool) -> dict[str, str]:
    named = {_HEADINGS.get(name, name): value for name, value in pipeline.figures.items()}
    values = pipeline.statistics if every_statistic or not named else named
    return {"lanes": str(pipeline.lanes or ""), **{name: f"{value:,}" for name, value in values.items()}}


def code(cases: Sequence[Inspected]) -> str:
    """Each pipeline's last form, which is the nearest to the machine's."""
    parts = []
    for one in cases:
        for pipeline in one.pipelines:
            name, text = pipeline.code[-1] if pipeline.code else ("no code", "The driver does not show its code.")
            parts += ["", f"-- {one.case.title}, {pipeline.shader}: {name}", *text.expandtabs().splitlines()]
    return "\n".join(map(terminal_text, parts))


def csv_text(cases: Sequence[Inspected]) -> str:
    """A row for each pipeline, or for a case that has none."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["device", "benchmark", "case", "status", "reason", "shader", "lanes", *FIGURES])
    for one in cases:
        names = one.case.target.name, one.case.benchmark.name, describe_axes(one.case.axes), one.status, one.reason
        for pipeline in one.pipelines or [Compiled("", 0, {}, [])]:
            texts = map(guard_text, map(without_home, [*names, pipeline.shader]))
            writer.writerow([*texts, pipeline.lanes or None, *map(pipeline.figures.get, FIGURES)])
    return text.getvalue()
