"""The text of `uvkbench report`, and of the end of a run: as much detail as fits on a screen or two."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto

import pandas as pd

from uvkbench.analysis.interest import by_interest, leading_problems
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Status
from uvkbench.model.system import quoted
from uvkbench.report import answers, grid, passes, trouble
from uvkbench.report.devices import cards
from uvkbench.report.findings import Leader, headline_leaders
from uvkbench.report.opening import opening
from uvkbench.report.remarks import Remark, described_picks, gain_remarks, remarks, shipping_sentences
from uvkbench.report.tables import Block, Heading, Item, Reason, Table, line_count
from uvkbench.report.tally import whole_tally
from uvkbench.report.widths import width_remarks
from uvkbench.report.wording import counted, listed, short_name
from uvkbench.results.schema import FAILED


class Detail(Enum):
    FITTED = auto()  # as much as fits on a screen or two
    EVERY_PROBLEM = auto()  # at least a line for each problem
    ALL = auto()


# How many lines the problems may take. The lines on devices and on failures come on top of these.
_ONE_SCREEN = 40
_DIGEST_LINES = 100
_FEW_BENCHMARKS = 3
_FEW_PROBLEMS = 4
_TIES_SHOWN = 3
_DEVICES_SHOWN = 12
_CAUSES_SHOWN = {Status.WRONG: 8, Status.ERROR: 8, Status.UNSUPPORTED: 2}
_CASES_SHOWN = 2
_HOW_TO_SEE_TABLES = "To see a table for every problem, run `uvkbench report` with `--all`."


def summary(analysis: Analysis, detail: Detail = Detail.ALL) -> Iterator[Block]:
    yield Heading(1, "uvkbench report")
    [first] = headline_leaders(analysis.ranked, analysis.headlines.head(1))
    pick = described_picks(analysis.about([first["question"]])).get(first["question"])
    measured, ship, trust, _ = opening(whole_tally(analysis), first, analysis.shipped[first["question"]], pick)
    yield from (measured, ship, trust, "")
    devices = list(cards(analysis).items())
    for name, facts in devices if detail is Detail.ALL else devices[:_DEVICES_SHOWN]:
        shown = (
            facts if detail is Detail.ALL else {key: facts[key] for key in ("subgroup size", "driver") if key in facts}
        )
        yield Item(f"{name}: " + "; ".join(f"{key}: {fact}" for key, fact in shown.items()))
    yield from results(analysis, detail)


def results(analysis: Analysis, detail: Detail) -> Iterator[Block]:
    if detail is Detail.ALL:
        yield from _with_grids(analysis, _sections(analysis, everything=True), by_variant=True)
    else:
        yield from _fitted(analysis, every_problem=detail is Detail.EVERY_PROBLEM)
        yield from _without_a_gpu(analysis)
    yield from passes.blocks(analysis, everything=detail is not Detail.FITTED)
    yield from failures_and_flags(analysis.rows, everything=detail is Detail.ALL)


def _without_a_gpu(analysis: Analysis) -> list[Block]:
    """One sentence for all the problems that only software drivers ran. `Detail.ALL` says it under each problem."""
    count = sum(one.basis == Basis.NO_GPU and one.source_row is not None for one in analysis.shipped.values())
    scope = "" if analysis.rows["software"].all() else f" on {counted(count, 'problem')}"
    advice = "so `uvkbench report --header` and `--json` recommend the default configuration for GPUs"
    return [f"No real GPU was measured{scope}, {advice}{scope and ' there'}."] if count else []


def _fitted(analysis: Analysis, *, every_problem: bool) -> list[Block]:
    problems = by_interest(analysis.ranked)
    sections = _sections(analysis, everything=False) if len(problems) <= _FEW_PROBLEMS else {}
    for by_variant in (True, False) if sections else ():
        blocks = _with_grids(analysis, sections, by_variant=by_variant)
        if every_problem or line_count(blocks) <= _ONE_SCREEN:
            return blocks
    chosen = leading_problems(analysis.ranked, analysis.headlines)
    if (benchmarks := chosen["benchmark"].nunique()) > _FEW_BENCHMARKS and not every_problem:
        blocks, shown = _digest(analysis, chosen, _DIGEST_LINES)
        whose = "device"
        if shown < len(chosen) and chosen["is_aside"].any():
            chosen, whose = chosen[~chosen["is_aside"]], "GPU"
            blocks, shown = _digest(analysis, chosen, _DIGEST_LINES)
        covered = chosen["benchmark"].head(shown).nunique()
        scope = "each benchmark" if covered == benchmarks else f"{covered:,} of {benchmarks:,} benchmarks"
        hint = _how_to_see("more", chosen["benchmark"].iloc[0])
        return [*blocks, "", f"This shows one problem of {scope} for each {whose}. {hint}"]

    part = analysis.about(chosen["question"])
    sections = sections or _sections(part, everything=False)
    blocks = _with_grids(part, {one: sections[one] for one in chosen["question"]}, by_variant=every_problem)
    others = problems[~problems["question"].isin(chosen["question"])]
    room = None if every_problem else _ONE_SCREEN - line_count(blocks)
    digest, shown = _digest(analysis, others, room, in_reading_order=True)
    if shown < len(others):
        left = others["benchmark"].iloc[shown:]
        return [*blocks, *digest, "", _how_to_see(counted(len(left), "more problem"), left.iloc[0])]
    return [*blocks, *digest, "", _HOW_TO_SEE_TABLES] if shown else blocks


def _how_to_see(what: str, benchmark: str) -> str:
    return f"To see {what}, run `uvkbench report` with `--only {quoted(benchmark)}` or `--all`."


def _sections(analysis: Analysis, *, everything: bool) -> dict[int, list[Block]]:
    """For each problem, a table of each device's leaders, and the sentences that go under it."""
    leaders = answers.records_by(answers.leaders(analysis.ranked, None if everything else _TIES_SHOWN), "question")
    said = remarks(analysis, described_picks(analysis), without=None if everything else Basis.NO_GPU)
    gains, widths = gain_remarks(analysis.gains), width_remarks(analysis.widths)
    notes = answers.variant_notes(analysis.rows) if everything else {}
    sections: dict[int, list[Block]] = {}
    problems = analysis.ranked.drop_duplicates("question")[["question", "benchmark", "problem_label"]]
    for question, benchmark, problem in problems.to_numpy().tolist():
        rows = [row for leader in leaders[question] for row in _leader_rows(leader, everything)]
        sections[question] = [
            Heading(2, f"{benchmark} {problem}".strip()),
            *(Item(f"{variant}: {note}") for variant, note in notes.pop(benchmark, {}).items()),
            Table(["device", "median µs", "verdict", "configuration"], rows, ["median µs"]),
            *_texts(question, [said, gains, widths]),
        ]
    return sections


def _texts(question: int, sources: Iterable[Mapping[int, list[Remark]]]) -> list[str]:
    return [remark.text for source in sources for remark in source.get(question, [])]


def _with_grids(analysis: Analysis, sections: Mapping[int, list[Block]], *, by_variant: bool) -> list[Block]:
    grids = grid.grids(analysis.ranked, by_variant=by_variant)
    blocks: list[Block] = []
    for question, own in sections.items():
        blocks += [*own, grid.CAPTION, grids[question]] if question in grids else own
    return [*blocks, *grid.key(list(grids.values()))]


def _leader_rows(leader: Leader, everything: bool) -> Iterator[list[str]]:
    first = leader["place"] == 0
    notes = [leader["throughput"] if everything or (first and not leader["software"]) else "", _flags(leader)]
    if everything and leader["interval"]:
        notes.insert(0, f"95% interval {leader['interval']} µs")
    remark = f" ({text})" if (text := "; ".join(filter(None, notes))) else ""
    yield [
        short_name(leader["target_name"]) * first,
        leader["median"],
        leader["verdict"],
        leader["configuration"] + remark,
    ]
    if leader["unlisted"]:
        yield ["", "", "", f"and {leader['unlisted']:,} more, which `uvkbench report --all` lists"]


def _flags(leader: Leader) -> str:
    return f"flagged {listed(flags, len(flags))}" if (flags := leader["flags"].split()) else ""


def _digest(
    analysis: Analysis, problems: pd.DataFrame, room: int | None, *, in_reading_order: bool = False
) -> tuple[list[Block], int]:
    """A few lines for each problem, for as many as fit in `room` lines. Also returns how many problems that is."""
    problems = problems if room is None else problems.head(max(room, 0) // 2)
    if problems.empty:
        return [], 0
    part = analysis.about(problems["question"])
    leaders = answers.records_by(answers.leaders(part.ranked, most_ties=0), "question")
    widths = width_remarks(part.widths)
    picks = {question: pick.remark.text for question, pick in described_picks(part).items()}
    defaults = {
        case["contest"]: " It is the default." if case["best"] else f" The default {case['standing']}."
        for case in answers.default_standings(part.ranked).to_dict("records")
    }
    shipping = shipping_sentences(part, without=Basis.NO_GPU)
    listing = problems[["question", "benchmark", "problem_label"]].to_numpy().tolist()
    # Software drivers are the first to lose their lines.
    for each_device in (True, False):
        sections: dict[int, list[Block]] = {
            question: [
                Heading(4, f"{benchmark} {problem}".strip()),
                *map(Item, _digest_lines(leaders[question], picks.get(question), defaults, each_device)),
                *map(Item, filter(None, [shipping.get(question)])),
                *map(Item, _texts(question, [widths]) if each_device else []),
            ]
            for question, benchmark, problem in listing
        }
        lengths = pd.Series([line_count(blocks) for blocks in sections.values()], dtype=int).cumsum()
        shown = len(sections) if room is None else int((lengths <= room).sum())
        if shown == len(sections):
            break
    kept = list(sections)[:shown]
    ordered = sorted(kept) if in_reading_order else kept
    return ["", *(block for question in ordered for block in sections[question])] if shown else [], shown


def _digest_lines(
    leaders: list[Leader], pick: str | None, defaults: Mapping[int, str], each_device: bool
) -> Iterator[str]:
    """A line for each device, and one for the pick. `defaults` has the sentence on the default, by `contest`."""
    for leader in leaders:
        if each_device or not pick or not leader["software"]:
            yield f"{short_name(leader['target_name'])}: {_in_brief(leader)}.{defaults.get(leader['contest'], '')}"
    if pick:
        yield pick


def _in_brief(leader: Leader) -> str:
    if leader["verdict"] == answers.NOTHING_PASSED:
        return answers.NOTHING_PASSED
    verdict = answers.verdict_phrase(leader["verdict"])
    if leader["verdict"] == Standing.TIED:
        verdict = f"tied with {counted(leader['others'], 'other')}"
    notes = "; ".join(filter(None, [verdict, _flags(leader)]))
    return f"{leader['configuration']} takes {leader['median']} µs ({notes})"


def failures_and_flags(rows: pd.DataFrame, *, everything: bool = False) -> Iterator[Block]:
    blocks: list[Block] = [*trouble.mixed_kernels(rows), *trouble.kompute_floor(rows)]
    for status, most in _CAUSES_SHOWN.items():
        causes = trouble.causes(rows, status, None if everything else _CASES_SHOWN)
        for cause in causes if everything else causes[:most]:
            lead = f"{status}, {counted(cause.count, 'case')} in {listed(cause.benchmarks)}"
            blocks.append(Reason(lead + ", for example" * cause.varies, cause.reason))
            if everything or status in FAILED:
                more = cause.count - len(cause.cases)
                blocks += map(Item, [*cause.cases, *([f"and {more:,} more"] if more else [])])
        if not everything and (left := sum(cause.count for cause in causes[most:])):
            blocks.append(f"{status}, {counted(left, 'more case')}: run `uvkbench report` with `--all` to see why.")
    for flag, count in trouble.flag_counts(rows).items():
        blocks.append(f"{flag}, {counted(count, 'case')}: {trouble.explanation(flag)}")
    if everything and len(flagged := rows[rows["flags"] != ""]):
        case = (flagged["benchmark"] + " " + flagged["problem_label"] + " " + flagged["configuration"]).str.strip()
        lines = zip(flagged["flags"], flagged["target_name"].map(short_name), case, strict=True)
        blocks.append(Table(["flags", "device", "case"], list(dict.fromkeys(lines))))
    if blocks:
        yield from (Heading(2, "Failures and flags"), *blocks)
