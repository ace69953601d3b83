"""The configuration to recommend for any GPU: one that times on GPUs showed to be good, or else the sweep's default."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.portable import Offer, with_picks
from uvkbench.analysis.ranking import rank_described
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Status


class Basis(StrEnum):
    """Why a configuration is given, or none is."""

    MEASURED = "measured"
    NEXT_BEST = "the best failed elsewhere"
    NO_GPU = "no real GPU measured"
    UNSURE = "no pick shown to be good"
    WITHHELD = "no portable pick"


@dataclass(frozen=True)
class Shipped:
    """`source_row` has the configuration's axes, and is None if nothing is safe to give."""

    basis: Basis
    source_row: int | None = None
    configuration: str = ""
    # Whether that row's subgroup size is part of the configuration.
    pinned: bool = False
    is_default: bool = False


class Ranked(NamedTuple):
    """The columns of a ranked case that a choice reads."""

    question: int
    contest: int
    source_row: int
    default_place: int
    software: bool
    configuration: str
    unpinned: str
    status: str
    verdict: str
    slowdown: float
    slowdown_low: float
    slowdown_high: float
    least_us: float
    most_us: float

    @property
    def is_proven(self) -> bool:
        return self.verdict not in (Standing.UNPROVEN, Standing.UNTIMED)


def records(ranked: pd.DataFrame) -> list[Ranked]:
    return list(map(Ranked._make, zip(*(ranked[name].tolist() for name in Ranked._fields), strict=True)))


def default_among(cases: Iterable[Ranked]) -> Ranked | None:
    """The default if it was shown to be right, or else the first in the sweep that was."""
    proven = (case for case in cases if case.is_proven)
    return min(
        proven,
        key=lambda case: (case.default_place, case.configuration != case.unpinned, case.source_row),
        default=None,
    )


def is_shown_good(pick: Iterable[Ranked], usable: Sequence[Ranked]) -> bool:
    """Whether, on each device, the pick is verified and either has a clear verdict or clearly beats the default."""

    def beats_default(case: Ranked) -> bool:
        default = default_among(other for other in usable if other.contest == case.contest)
        if not default or default.verdict != Standing.SLOWER:
            return False
        return case.slowdown_high < default.slowdown_low or case.most_us < default.least_us

    return all(case.is_proven and (case.verdict != Standing.TOO_NOISY or beats_default(case)) for case in pick)


def shipped_to_gpus(rows: pd.DataFrame, ranked: pd.DataFrame, picks: pd.DataFrame) -> dict[int, Shipped]:
    """For each question, what a GPU of any vendor gets. `ranked` and `picks` are as `with_picks` gives them."""
    cases = _by_question(ranked)
    barred = {question: _barred(own) for question, own in cases.items()}
    leading = _leading(ranked, picks)
    again = {question for question, lead in leading.items() if lead and lead.cases[0].unpinned in barred[question]}
    if again:
        # The GPUs' times choose again, among what failed nowhere.
        left = rows[rows["question"].isin(again) & ~rows["software"]]
        pairs = zip(left["question"].tolist(), left["unpinned"].tolist(), strict=True)
        left = left[[unpinned not in barred[question] for question, unpinned in pairs]]
        leading = {question: lead for question, lead in leading.items() if question not in again}
        if left["median_us"].notna().any():
            reranked, repicked = with_picks(rank_described(left))
            leading |= _leading(reranked, repicked)
            cases |= _by_question(reranked)

    shipped = {}
    for question, own in cases.items():
        usable, lead = [case for case in own if case.unpinned not in barred[question]], leading.get(question)
        if lead and is_shown_good(lead.cases, usable):
            basis = Basis.NEXT_BEST if question in again else Basis.MEASURED
            shipped[question] = _giving(basis, lead.cases[0], lead.pinned)
        elif question in leading and not lead:
            shipped[question] = Shipped(Basis.WITHHELD)
        else:
            on_gpu = any(not case.software and case.verdict != Standing.UNTIMED for case in own)
            basis, default = Basis.UNSURE if on_gpu else Basis.NO_GPU, default_among(usable)
            shipped[question] = _giving(basis, default, pinned=True) if default else Shipped(basis)
    return shipped


class _Lead(NamedTuple):
    """A configuration, as its case on each GPU."""

    cases: list[Ranked]
    pinned: bool


def _leading(ranked: pd.DataFrame, picks: pd.DataFrame) -> dict[int, _Lead | None]:
    """A lone GPU's best, or the portable pick of several. None where that pick is withheld."""
    on_gpus = ranked[~ranked["software"] & ranked["median_us"].notna()]
    is_lone = on_gpus.groupby("question")["contest"].transform("nunique") == 1
    picks = picks[picks["question"].isin(on_gpus["question"])]
    picked = dict(zip(picks["question"].tolist(), picks["configuration"].tolist(), strict=True))
    leading: dict[int, _Lead | None] = {}
    for question, cases in _by_question(on_gpus[on_gpus["is_pick"] | (is_lone & on_gpus["best"])]).items():
        configuration = picked.get(question, cases[0].configuration)
        cases.sort(key=lambda case: case.configuration != configuration)
        leading[question] = _Lead(cases, pinned=cases[0].configuration == configuration)
    withheld = picks["question"][~picks["verdict"].isin([Offer.OFFERED, Offer.UNPROVEN])]
    return leading | dict.fromkeys(withheld.tolist())


def _barred(cases: Sequence[Ranked]) -> Collection[str]:
    """The configurations that were wrong on any device, or that a GPU which ran others could not run."""
    timed = {(case.contest, case.unpinned) for case in cases if case.verdict != Standing.UNTIMED and not case.software}
    working = {contest for contest, _ in timed}

    def cannot_run(case: Ranked) -> bool:
        crashed = case.status == Status.ERROR and case.configuration == case.unpinned
        return case.contest in working and (crashed or (case.contest, case.unpinned) not in timed)

    return {case.unpinned for case in cases if case.status == Status.WRONG or cannot_run(case)}


def _giving(basis: Basis, case: Ranked, pinned: bool) -> Shipped:
    configuration = case.configuration if pinned else case.unpinned
    return Shipped(basis, case.source_row, configuration, pinned, is_default=case.default_place < 0)


def _by_question(ranked: pd.DataFrame) -> dict[int, list[Ranked]]:
    found = defaultdict(list)
    for case in records(ranked):
        found[case.question].append(case)
    return found
