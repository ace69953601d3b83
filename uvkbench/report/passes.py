"""Words and tables about the passes of each problem's leader, its fastest configuration, for terminal and page."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from uvkbench.analysis.interest import by_interest
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.passes import by_subgroup_size, leaders_with_passes
from uvkbench.analysis.verdict import Standing
from uvkbench.report.answers import NO_AXES, records_by
from uvkbench.report.tables import Block, Heading, Item, Table
from uvkbench.report.wording import counted, figure, short_name
from uvkbench.results.passes import PASSES, adds_up

_TABLES_SHOWN = 4
_LINES_SHOWN = 20

_Record = Mapping[Hashable, Any]


class Breakdown(NamedTuple):
    """The passes of one leader. `line` says the same as `table`, in short."""

    question: int
    device: str
    problem: str
    title: str
    table: Table
    remarks: list[str]
    line: str


def breakdowns(analysis: Analysis) -> list[Breakdown]:
    """Return a breakdown for each leader that has several passes, with the most telling problems first."""
    if analysis.passes.empty:
        return []
    leaders = leaders_with_passes(analysis.ranked, analysis.passes)
    passes = records_by(analysis.passes[analysis.passes["source_row"].isin(leaders["source_row"])], "source_row")
    sizes = records_by(by_subgroup_size(analysis.ranked, analysis.passes, leaders), "leader")
    ordered = by_interest(analysis.ranked)[["question"]].merge(leaders, on="question").to_dict("records")
    return [_breakdown(one, its, sizes[one["source_row"]]) for one in ordered if (its := passes[one["source_row"]])[1:]]


def blocks(analysis: Analysis, everything: bool = False) -> Iterator[Block]:
    if analysis.passes.empty:
        return
    found = breakdowns(analysis)
    tables = len(found) if everything or len(found) <= _TABLES_SHOWN else 1
    for one in found[:tables]:
        yield Heading(2, f"Passes of {one.problem}")
        yield one.title
        yield one.table
        yield from one.remarks
    if others := found[tables:]:
        yield Heading(2, "Passes of the other problems' fastest configurations")
        yield from (Item(f"{one.problem} {one.line}") for one in others[:_LINES_SHOWN])
        more = f", with {counted(len(others) - _LINES_SHOWN, 'more problem')}" if others[_LINES_SHOWN:] else ""
        yield f"`uvkbench report` with `--all` shows a table for each{more}."
    if not found:
        yield Heading(2, "Passes")
        yield f"Each problem's fastest configuration has only one pass. {PASSES} has the passes of every case."
    agreements = analysis.passes.drop_duplicates("source_row")["adds_up"].tolist()
    if (count := agreements.count(False)) > sum(bool(one.remarks) for one in found[:tables]):
        yield f"The passes do not add up to the kernel's time in {count:,} of {counted(len(agreements), 'case')}."


def sum_remark(total_us: float, kernel_us: float) -> str:
    """Why the passes of one case do not add up to its time, or "" if they do."""
    if adds_up(total_us, kernel_us):
        return ""
    why = "Timing a pass makes it a little longer, and keeps it from overlapping the next"
    if total_us < kernel_us:
        why = "A time on the host's clock also includes the submission"
    return (
        f"The passes do not add up: together they take {figure(total_us)} µs, and the kernel, timed as a whole, "
        f"takes {figure(kernel_us)} µs. {why}. Noise can do this too."
    )


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def _breakdown(leader: _Record, passes: Sequence[_Record], sizes: Sequence[_Record]) -> Breakdown:
    lanes = list(dict.fromkeys(one["lanes"] for one in sizes))
    numeric, rows = ["µs", "share", *(f"µs at {count} lanes" for count in lanes)], []
    for one in passes:
        rivals = {size["lanes"]: size for size in sizes if size["pass"] == one["pass"]}
        times = [figure(rivals[count]["pass_us"]) if count in rivals else "" for count in lanes]
        rows.append([one["pass"], figure(one["pass_us"]), percent(one["share"]), *times, _wanted(rivals)])
    total, device = sum(one["pass_us"] for one in passes), short_name(leader["target_name"])
    shares = ", ".join(f"{one['pass']} {percent(one['share'])}" for one in passes)
    return Breakdown(
        leader["question"],
        leader["target_name"],
        f"{leader['benchmark']} {leader['problem_label']}".strip(),
        f"On {device}, {leader['configuration'] or NO_AXES} takes {figure(leader['median_us'])} µs:",
        Table(["pass", *numeric, "fastest at"], rows, numeric),
        list(filter(None, [sum_remark(total, leader["median_us"])])),
        f"on {device}: {shares}",
    )


def _wanted(rivals: Mapping[int, _Record]) -> str:
    """The subgroup sizes at which one pass was not shown to be slower."""
    if len(rivals) < 2:
        return ""
    verdicts = {lanes: one["verdict"] for lanes, one in rivals.items() if one["verdict"] != Standing.SLOWER}
    is_noisy = len(verdicts) > 1 and Standing.TOO_NOISY in verdicts.values()
    return f"{' or '.join(map(str, verdicts))} lanes" + (f" ({Standing.TOO_NOISY})" if is_noisy else "")
