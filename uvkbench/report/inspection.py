"""What `uvkbench inspect` prints: for each benchmark and device a line per pipeline."""

from collections.abc import Iterator, Sequence

from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.policies.inspection import Inspected
from uvkbench.engine.running.compiled import FIGURES, NOTHING_COMPILED, Compiled
from uvkbench.model.status import Flag
from uvkbench.report.export import shareable_csv
from uvkbench.report.labels import title_and_labels
from uvkbench.report.passes import percent, sum_remark
from uvkbench.report.tables import Block, Heading, Item, Reason, Table
from uvkbench.report.wording import counted, figure, terminal_text
from uvkbench.results.passes import PassTime

_HEADINGS = {"scratch_bytes": "scratch", "shared_bytes": "shared", "instructions": "instr.", "code_bytes": "code"}


def blocks(cases: Sequence[Inspected], every_statistic: bool) -> Iterator[Block]:
    """The heading, table and remarks for the cases of one benchmark on one device."""
    first = cases[0].case
    title, labels = title_and_labels(first.benchmark.name, [one.case.axes for one in cases])
    yield Heading(2, f"{title} on {first.target.name}")
    lines = [line for label, one in zip(labels, cases, strict=True) for line in _lines(label, one, every_statistic)]
    names = list(dict.fromkeys(name for line in lines for name in line))
    if lines:
        yield Table(names, [[line.get(name, "") for name in names] for line in lines], names[2:])
    for label, one in zip(labels, cases, strict=True):
        if one.passes and (remark := sum_remark(sum(time.median_us for _, time in one.passes), one.median_us)):
            yield Item(f"{label}: {remark}".removeprefix(": "))
    if spilled := sum(pipeline.spills for one in cases for pipeline in one.pipelines):
        yield f"{Flag.SPILLS}, {counted(spilled, 'pipeline')}: {Flag.SPILLS.meaning} {Flag.SPILLS.advice}"
    left_out: dict[str, list[str]] = {}
    for label, one in zip(labels, cases, strict=True):
        if one.reason:
            left_out.setdefault(f"{one.status}: {one.reason}", []).append(label)
    for reason, (label, *others) in left_out.items():
        yield Reason(label + f" and {len(others)} more" * bool(others), reason, indent="  ")


def _lines(label: str, case: Inspected, every_statistic: bool) -> Iterator[dict[str, str]]:
    """A line for each pipeline, or for each pass of a case that was timed."""
    for index, (pipeline, timed) in enumerate(_with_times(case)):
        name = " ".join(filter(None, [label, pipeline.shader * (len(case.pipelines) > 1)])) or pipeline.shader
        line = {"configuration": name, "pass": ""}
        if timed:
            line = {"configuration": "" if index else label, "pass": timed.name}
            line |= {"µs": figure(timed.median_us), "share": percent(timed.share)}
        yield line | _statistics(pipeline, every_statistic)


def _with_times(case: Inspected) -> Sequence[tuple[Compiled, PassTime | None]]:
    return case.passes or [(pipeline, None) for pipeline in case.pipelines]


def _statistics(pipeline: Compiled, every_statistic: bool) -> dict[str, str]:
    named = {_HEADINGS.get(name, name): value for name, value in pipeline.figures.items()}
    values = pipeline.statistics if every_statistic or not named else named
    return {"lanes": str(pipeline.lanes or ""), **{name: f"{value:,}" for name, value in values.items()}}


def code(cases: Sequence[Inspected]) -> str:
    """Each pipeline's code. A driver may show several stages of it, and the last is the nearest to machine code."""
    parts = []
    for one in cases:
        for pipeline in one.pipelines:
            name, text = pipeline.code[-1] if pipeline.code else ("no code", "The driver does not show its code.")
            parts += ["", f"-- {one.case.title}, {pipeline.shader}: {name}", *text.expandtabs().splitlines()]
    return "\n".join(map(terminal_text, parts))


def csv_text(cases: Sequence[Inspected], with_passes: bool = False) -> str:
    """A row for each pipeline or timed pass, or for a case that has none."""
    times = ["pass", "median_us", "share"] if with_passes else []
    rows: list[list[object]] = [
        ["device", "benchmark", "case", "status", "reason", "shader", "lanes", *FIGURES, *times]
    ]
    for one in cases:
        names = one.case.target.name, one.case.benchmark.name, describe_axes(one.case.axes), one.status, one.reason
        for pipeline, timed in _with_times(one) or [(NOTHING_COMPILED, None)]:
            time = [timed.name, timed.median_us, timed.share] if timed else [None] * len(times)
            rows.append([*names, pipeline.shader, pipeline.lanes or None, *map(pipeline.figures.get, FIGURES), *time])
    return shareable_csv(rows)
