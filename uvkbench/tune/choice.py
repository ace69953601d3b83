"""What the races decided, as the data of `--json`. The ranking is the report's, so that the two agree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from uvkbench.analysis.ranking import portable_picks, rank, screened
from uvkbench.engine.sweeps import Axes
from uvkbench.results.schema import Row
from uvkbench.run.plan import Case
from uvkbench.tune.schedule import Contest


@dataclass(frozen=True)
class Entry:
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
    winner: Entry | None
    ties: list[Entry]
    default: Entry | None
    gain: float | None
    tried: int
    configurations: int
    out_of_time: bool
    why_no_winner: str | None


@dataclass(frozen=True)
class Portable:
    configuration: Axes
    worst_slowdown: float
    worst_device: str
    # The devices on which nothing passed, which the pick says nothing about.
    left_out: list[str]


@dataclass
class Choice:
    benchmark: str
    problem: Axes
    devices: list[DeviceChoice] = field(default_factory=list)
    portable: Portable | None = None

    @property
    def configuration(self) -> Axes | None:
        """The one to ship: the winner, or with several devices the portable pick."""
        chosen = self.portable if len(self.devices) > 1 else self.devices[0].winner
        return chosen.configuration if chosen else None


def choose(frame: pd.DataFrame, rows: Sequence[tuple[Case, Row]], contests: Sequence[Contest]) -> list[Choice]:
    """`frame` is the run folder as loaded, and `rows` what was written to it, in the same order."""
    eligible = frame[~frame["flags"].str.contains("unverified") & ~screened(frame)]
    ranked = rank(eligible) if len(eligible) else None
    leaders: dict[str, list[Entry]] = {}
    picks: dict[Hashable, Portable] = {}
    questions = {contest.cases[0].ranking: contest.question for contest in contests}
    if ranked is not None:
        ranked["row"] = eligible.index[ranked["source_row"]]
        on_top = ranked[ranked["best"] | ranked["tied"]].sort_values(["best", "median_us"], ascending=[False, True])
        for case, row in (rows[number] for number in on_top["row"]):
            leaders.setdefault(case.ranking, []).append(_entry(case, row))
        picks = {questions[case.ranking]: pick for case, pick in _portable(ranked, rows)}
    tried: dict[str, dict[str, Row]] = {ranking: {} for ranking in questions}
    for case, row in rows:
        tried[case.ranking][case.key] = row
    choices: dict[Hashable, Choice] = {}
    for contest in contests:
        first = contest.cases[0]
        choice = choices.setdefault(contest.question, Choice(first.benchmark.name, _given(first.problem)))
        choice.devices.append(_on_device(contest, leaders.get(first.ranking, []), tried[first.ranking]))
        if len(choice.devices) > 1:
            choice.portable = picks.get(contest.question)
    return list(choices.values())


def _portable(ranked: pd.DataFrame, rows: Sequence[tuple[Case, Row]]) -> list[tuple[Case, Portable]]:
    found = []
    for pick in portable_picks(ranked).dropna(subset="worst_slowdown").to_dict("records"):
        cases = ranked[ranked["question"] == pick["question"]]
        exact = cases[cases["configuration"] == pick["configuration"]]
        case, _ = rows[(exact if len(exact) else cases[cases["unpinned"] == pick["configuration"]])["row"].iloc[0]]
        configuration = _given(case.configuration if len(exact) else case.configuration | {"subgroup_size": None})
        devices = dict(zip(cases["target"], cases["device"], strict=True))
        left_out = [devices[target] for target in pick["left_out"]]
        found.append((case, Portable(configuration, pick["worst_slowdown"], devices[pick["worst_target"]], left_out)))
    return found


def _on_device(contest: Contest, leaders: Sequence[Entry], tried: dict[str, Row]) -> DeviceChoice:
    case = contest.cases[contest.race.default]
    default = _entry(case, tried[case.key]) if case.key in tried else None
    winner = leaders[0] if leaders else None
    gain = (
        default.median_us / winner.median_us if default and default.median_us and winner and winner.median_us else None
    )
    return DeviceChoice(
        device=case.target.name,
        winner=winner,
        ties=list(leaders[1:]),
        default=default,
        gain=gain,
        tried=len(tried),
        configurations=len(contest.cases),
        out_of_time=contest.race.out_of_time,
        why_no_winner=None if winner else _why_no_winner(list(tried.values())),
    )


def _why_no_winner(rows: Sequence[Row]) -> str:
    if any(row["status"] == "ok" for row in rows):
        return "only a verified configuration can win: give every Output a reference or a check"
    return f"none passed; the first was {rows[0]['status']}: {rows[0]['reason']}" if rows else "nothing was measured"


def _entry(case: Case, row: Row) -> Entry:
    flags = str(row["flags"]).split()
    checked = row["status"] == "ok" and not {"screened", "unverified"} & set(flags)
    median, low, high = (
        float(row[name] or 0) if checked else None for name in ("median_us", "ci_low_us", "ci_high_us")
    )
    return Entry(_given(case.configuration), str(row["status"]), median, low, high, flags)


def _given(axes: Axes) -> Axes:
    return {name: value for name, value in axes.items() if value is not None and (name, value) != ("cache", "hot")}
