"""A report's first three sentences: what was measured, what to ship, and how far to trust it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.shipped import Basis, Shipped
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import UNPROVEN, Status
from uvkbench.report.answers import NO_AXES
from uvkbench.report.findings import Leader, advice, to_ship
from uvkbench.report.remarks import Pick, stand_in
from uvkbench.report.trouble import FAILED, NO_REASON
from uvkbench.report.wording import counted, listed

_Kind = TypeVar("_Kind")

# What became of one case, and of several.
_OUTCOMES = {
    Status.OK: ("was timed", "were timed"),
    Status.WRONG: ("gave a wrong result",) * 2,
    Status.ERROR: ("failed to run",) * 2,
    Status.UNSUPPORTED: ("was unsupported", "were unsupported"),
}
_RANKINGS = {
    Standing.BEST: ("has a clear leader", "have a clear leader"),
    Standing.TIED: ("is a tie", "are ties"),
    Standing.TOO_NOISY: ("is too noisy to tell", "are too noisy to tell"),
    Standing.ALONE: ("has no rival", "have no rival"),
}


class Opening(NamedTuple):
    measured: str
    ship: str
    trust: str
    cautions: list[str]


class _Rows(NamedTuple):
    """A number of rows that are alike in these columns. Only failed rows have a `reason`."""

    benchmark: str
    target_name: str
    software: bool
    run_id: str
    status: Status
    flags: str
    reason: str
    number: int


@dataclass
class Part:
    """What the opening needs to know of one benchmark on one device."""

    first: Leader
    rows: list[_Rows] = field(default_factory=list)
    rankings: Counter[Standing] = field(default_factory=Counter)


def parts_of(analysis: Analysis, firsts: Sequence[Leader]) -> list[Part]:
    """One for each of `firsts`, as `headline_leaders` gives them."""
    parts = {(first["benchmark"], first["target_name"]): Part(first) for first in firsts}
    for alike in _alike(analysis):
        parts[alike.benchmark, alike.target_name].rows.append(alike)
    best = analysis.ranked.loc[analysis.ranked["best"], ["benchmark", "target_name", "verdict"]]
    for benchmark, device, verdict in best.to_numpy().tolist():
        parts[benchmark, device].rankings[verdict] += 1
    return list(parts.values())


def _alike(analysis: Analysis) -> list[_Rows]:
    rows = analysis.rows[list(_Rows._fields[:-1])]
    rows = rows.assign(reason=rows["reason"].where(rows["status"].isin(FAILED), ""))
    return list(map(_Rows._make, rows.value_counts(sort=False).reset_index().to_numpy().tolist()))


def verification(analysis: Analysis) -> str:
    """The sentence on trust for the end of a run, whose rankings stand just above it."""
    return _trust(_alike(analysis), Counter(), "")


def opening(parts: Sequence[Part], picks: Mapping[int, Pick], shipped: Mapping[int, Shipped]) -> Opening:
    """The opening for these parts, of which the first leads.

    `shipped` is what GPUs in general get. Leave it empty to advise for the leading device alone.
    """
    first, rows = parts[0].first, [alike for part in parts for alike in part.rows]
    devices = dict.fromkeys(alike.target_name for alike in rows)
    pick = picks.get(first["question"])
    pick = pick if pick and pick.cost and pick.remark.by_device.keys() <= devices.keys() else None
    ship = _what_to_ship(first, pick, None if first["software"] else shipped.get(first["question"]))
    # Where GPUs were ranked, only their rankings count.
    on_gpus = [part for part in parts if part.rankings and not part.first["software"]]
    rankings = Counter[Standing]()
    for part in on_gpus or parts:
        rankings.update(part.rankings)
    trust = _trust(rows, rankings, "GPU" if on_gpus else "device")
    return Opening(_measured(rows, list(devices)), ship, trust, list(_cautions(rows, rankings)))


def _measured(rows: Sequence[_Rows], devices: Sequence[str]) -> str:
    statuses = Counter[Status]()
    for alike in rows:
        statuses[alike.status] += alike.number
    benchmarks, runs = list(dict.fromkeys(alike.benchmark for alike in rows)), len({alike.run_id for alike in rows})
    what = listed(benchmarks) if len(benchmarks) <= 3 else counted(len(benchmarks), "benchmark")
    where = devices[0] if len(devices) == 1 else counted(len(devices), "device")
    cases = f"{counted(statuses.total(), 'case')} of {what} on {where}" + f", from {runs:,} runs" * (runs > 1)
    return f"This report covers {cases}: {_shares(statuses, _OUTCOMES)}."


def _what_to_ship(first: Leader, pick: Pick | None, shipped: Shipped | None) -> str:
    problem, ship = f"For {first['benchmark']} {first['problem_label']}".rstrip(), to_ship(first)
    if shipped and shipped.basis == Basis.NEXT_BEST:
        why = "since the fastest failed on some device or at some subgroup size"
        return f"{problem}, {ship} {shipped.configuration or NO_AXES}, {why}."
    if shipped and shipped.basis == Basis.UNSURE and first["verdict"] != Standing.UNPROVEN:
        if shipped.source_row is None:
            return f"{problem}, ship nothing yet: each configuration failed somewhere, or was not shown to be right."
        why = "it is too noisy to tell" if first["verdict"] == Standing.TOO_NOISY else "the times do not show"
        instead = f"{stand_in(shipped.is_default)}: {shipped.configuration or NO_AXES}"
        return f"{problem}, {why} what to choose, so {ship} {instead}."
    if not pick:
        return advice(first, f"{problem} on {first['target_name']}")
    problem += f" on {counted(pick.devices, 'software device' if first['software'] else 'GPU')}"
    if pick.is_noisy:
        return f"{problem}, it is too noisy to tell what to ship, but the portable pick is {pick.configuration}."
    return f"{problem}, {ship} {pick.configuration}: {pick.cost}."


def _trust(rows: Sequence[_Rows], rankings: Counter[Standing], ranked_on: str) -> str:
    timed = [alike for alike in rows if alike.status == Status.OK]
    if not timed:
        return "No case has a time, so there is nothing to rank or chart."
    total = sum(alike.number for alike in timed)
    proven = sum(alike.number for alike in timed if UNPROVEN.isdisjoint(alike.flags.split()))
    flagged = sum(alike.number for alike in timed if alike.flags)
    flags = sorted({flag for alike in timed for flag in alike.flags.split()})
    if proven == total:
        text = "Every timed case was verified to give the right result"
    else:
        text = f"{f'Only {proven:,} of the {total:,} timed cases' if proven else 'No timed case'} "
        text += f"{'were' if proven > 1 else 'was'} verified to give the right result"
    if flagged:
        text += f", {'but' if proven == total else 'and'} {flagged:,} {'is' if flagged == 1 else 'are'} flagged"
        text += f" ({listed(flags, 4)})"
    else:
        text += ", and none is flagged"
    if rankings.total() > 1:
        text += f"; of the {rankings.total():,} rankings, one for each problem and {ranked_on}, "
        text += _shares(rankings, _RANKINGS)
    return f"{text}."


def _shares(counts: Counter[_Kind], words: Mapping[_Kind, Sequence[str]]) -> str:
    """Such as "69 were timed and 1 was unsupported". The numbers add up to the whole."""
    whole = "it" if counts.total() == 1 else "all"
    numbers = {kind: whole if count == counts.total() else f"{count:,}" for kind, count in counts.items()}
    return listed([f"{numbers[kind]} {text[counts[kind] > 1]}" for kind, text in words.items() if counts[kind]], 4)


def _cautions(rows: Sequence[_Rows], rankings: Counter[Standing]) -> Iterator[str]:
    reasons: dict[Status, Counter[str]] = defaultdict(Counter)
    for alike in rows:
        reasons[alike.status][alike.reason or NO_REASON] += alike.number
    for status in FAILED:
        if own := reasons.get(status):
            benchmarks = listed(list(dict.fromkeys(alike.benchmark for alike in rows if alike.status == status)))
            reason = f"{'The' if len(own) == 1 else 'One'} reason: {own.most_common(1)[0][0]}"
            yield f"{counted(own.total(), 'case')} {_OUTCOMES[status][0]}, in {benchmarks}. {reason}"
    if rankings[Standing.TOO_NOISY]:
        yield "To settle a noisy ranking, raise `--max-time`, add another run, or compare two cases with `uvkbench ab`."
    if any(alike.software for alike in rows):
        yield "Devices marked (software) run on the CPU: their times say nothing about a GPU."
