"""What a tuning chose for each problem, as the data of `--json`. It ranks as the report does, so the two agree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.portable import Offer, has_a_say, portable_picks
from uvkbench.analysis.ranking import rank
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Change, Standing, flagged
from uvkbench.engine.plan.axes import shown_axes
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.policies.tune.schedule import Search, Stop
from uvkbench.engine.sweeps import Axes
from uvkbench.model.status import UNPROVEN, Flag
from uvkbench.results.privacy import without_home_in
from uvkbench.results.schema import Row


@dataclass(frozen=True)
class Tried:
    """A configuration that was tried. It has a time only if it passed every check."""

    configuration: Axes
    status: str
    median_us: float | None
    ci_low_us: float | None
    ci_high_us: float | None
    flags: list[str]


@dataclass(frozen=True)
class DeviceChoice:
    device: str
    winner: Tried | None
    ties: list[Tried]
    default: Tried | None
    gain: float | None
    tried: int
    configurations: int
    out_of_time: bool
    why_no_winner: str | None
    # The winner's `Standing`: only "best" says that it is faster than every other finalist.
    verdict: str | None = None
    # The `Change` from the default to the winner when they were timed in turn, and the interval of `gain`.
    gain_verdict: str | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    # Why the search ended (a `Stop`), and whether the deadline ended the final race.
    stopped: str = Stop.ALL_TRIED.value
    final_cut_short: bool = False
    is_software: bool = False


@dataclass(frozen=True)
class Portable:
    configuration: Axes
    worst_slowdown: float
    worst_device: str
    # The devices on which nothing passed. The pick says nothing about them.
    left_out: list[str]
    # Its `Offer`: only "offered" is a recommendation.
    verdict: str = Offer.OFFERED.value


@dataclass
class Choice:
    benchmark: str
    problem: Axes
    devices: list[DeviceChoice] = field(default_factory=list)
    portable: Portable | None = None
    # What a GPU gets, why, and whether that is the sweep's default.
    configuration: Axes | None = None
    basis: Basis = Basis.WITHHELD
    is_default: bool = False

    @property
    def weighed(self) -> list[DeviceChoice]:
        """The devices that count for the portable pick: the GPUs, or every device if no GPU has a winner."""
        gpus = [found for found in self.devices if not found.is_software]
        return gpus if any(found.winner for found in gpus) else self.devices


class _Gain(NamedTuple):
    """The default's `Standing`, and the range of its time over the winner's."""

    standing: str
    low: float
    high: float


def choose(
    frame: pd.DataFrame, analysis: Analysis, rows: Sequence[tuple[Case, Row]], searches: Sequence[Search]
) -> list[Choice]:
    """`frame` is the run folder as loaded, and `rows` what was written to it, in the same order."""
    # A screened row cannot win, but it shows that its configuration was tried.
    eligible = frame[~flagged(frame, UNPROVEN - {Flag.SCREENED})]
    ranked = rank(eligible) if len(eligible) else None
    leaders: dict[Hashable, list[tuple[Tried, str]]] = {}
    gains: dict[Hashable, _Gain] = {}
    picks: dict[Hashable, Portable] = {}
    questions = {search.cases[0].ranking: search.question for search in searches}
    if ranked is not None:
        ranked["row"] = eligible.index[ranked["source_row"]]
        on_top = ranked[ranked["contends"]].sort_values(["best", "median_us"], ascending=[False, True])
        for number, verdict in zip(on_top["row"], on_top["verdict"], strict=True):
            case, row = rows[number]
            leaders.setdefault(case.ranking, []).append((_tried(case, row), str(verdict)))
        behind = ranked[ranked["is_default"].eq(1) & ~ranked["best"] & ~flagged(ranked, UNPROVEN)]
        for number, *gain in behind[["row", "verdict", "slowdown_low", "slowdown_high"]].dropna().to_numpy().tolist():
            gains[rows[number][0].ranking] = _Gain(*gain)
        picks = {questions[case.ranking]: pick for case, pick in _portable(ranked, rows)}
    tried: dict[Hashable, dict[str, Row]] = {ranking: {} for ranking in questions}
    for case, row in rows:
        tried[case.ranking][case.key] = row
    choices: dict[Hashable, Choice] = {}
    for search in searches:
        first = search.cases[0]
        gives_up = next(filter(None, (row["gives_up"] for row in tried[first.ranking].values())), first.gives_up)
        problem = _given(first.problem | {"gives_up": gives_up or None})
        choice = choices.setdefault(search.question, Choice(first.benchmark.name, problem))
        ranking = first.ranking
        choice.devices.append(_on_device(search, leaders.get(ranking, []), tried[ranking], gains.get(ranking)))
        choice.portable = picks.get(search.question) if len(choice.weighed) > 1 else None
    for question, number in analysis.rows.drop_duplicates("question")[["question", "source_row"]].to_numpy().tolist():
        choice, shipped = choices[questions[rows[number][0].ranking]], analysis.shipped[question]
        # A case that failed before its timer was known is ranked as a separate question, which ships nothing.
        if choice.configuration is None:
            choice.basis, choice.is_default = shipped.basis, shipped.is_default
            if shipped.source_row is not None:
                axes = rows[shipped.source_row][0].configuration
                choice.configuration = _given(axes if shipped.pinned else axes | {"subgroup_size": None})
    names = list(dict.fromkeys(choice.benchmark for choice in choices.values()))
    return sorted(choices.values(), key=lambda choice: (names.index(choice.benchmark), "gives_up" in choice.problem))


def _portable(ranked: pd.DataFrame, rows: Sequence[tuple[Case, Row]]) -> list[tuple[Case, Portable]]:
    found = []
    for pick in portable_picks(ranked[has_a_say(ranked)]).dropna(subset="worst_slowdown").to_dict("records"):
        cases = ranked[ranked["question"] == pick["question"]]
        exact = cases[cases["configuration"] == pick["configuration"]]
        case, _ = rows[(exact if len(exact) else cases[cases["unpinned"] == pick["configuration"]])["row"].iloc[0]]
        configuration = _given(case.configuration if len(exact) else case.configuration | {"subgroup_size": None})
        devices = dict(zip(cases["target"], cases["device"], strict=True))
        left_out = [devices[target] for target in pick["left_out"]]
        worst = pick["worst_slowdown"], devices[pick["worst_target"]]
        found.append((case, Portable(configuration, *worst, left_out, str(pick["verdict"]))))
    return found


def _on_device(
    search: Search, leaders: Sequence[tuple[Tried, str]], tried: dict[str, Row], paired: _Gain | None
) -> DeviceChoice:
    case = search.cases[search.contest.default]
    default = _tried(case, tried[case.key]) if case.key in tried else None
    winner, verdict = leaders[0] if leaders else (None, None)
    ties = [entry for entry, _ in leaders[1:]]
    gain = (
        default.median_us / winner.median_us if default and default.median_us and winner and winner.median_us else None
    )
    changes: dict[str, Change] = {Standing.SLOWER: Change.FASTER, Standing.TIED: Change.SAME}
    return DeviceChoice(
        device=case.target.name,
        winner=winner,
        ties=ties,
        default=default,
        gain=gain,
        tried=len(tried),
        configurations=len(search.cases),
        out_of_time=search.contest.out_of_time,
        why_no_winner=None if winner else _why_no_winner(list(tried.values())),
        verdict=verdict,
        gain_verdict=changes.get(paired.standing, Change.INCONCLUSIVE).value if paired else None,
        gain_low=paired.low if paired else None,
        gain_high=paired.high if paired else None,
        stopped=(Stop.ALL_TRIED if len(tried) == len(search.cases) else search.stopped).value,
        final_cut_short=search.contest.final_cut_short,
        is_software=case.target.capabilities.is_software,
    )


def _why_no_winner(rows: Sequence[Row]) -> str:
    if any(row["status"] == "ok" for row in rows):
        return "only a verified configuration can win: give every Output a tight reference or a check"
    if not rows:
        return "nothing was measured"
    # A compiler's own lines are shown with the failures.
    opening = str(rows[0]["reason"]).partition(":\n")[0]
    return f"no configuration passed. The first has the status {rows[0]['status']}: {opening}"


def _tried(case: Case, row: Row) -> Tried:
    flags = str(row["flags"]).split()
    checked = row["status"] == "ok" and UNPROVEN.isdisjoint(flags)
    median, low, high = (
        float(row[name] or 0) if checked and row[name] is not None else None
        for name in ("median_us", "ci_low_us", "ci_high_us")
    )
    return Tried(_given(case.configuration), str(row["status"]), median, low, high, flags)


def _given(axes: Axes) -> Axes:
    """The axes that are worth showing, as a row writes them."""
    return shown_axes(without_home_in(axes))
