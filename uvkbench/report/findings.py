"""The page's opening: what the results say, in sentences."""

import math
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from uvkbench.report.analysis import Analysis
from uvkbench.report.answers import pick_notes, shares, throughputs
from uvkbench.report.wording import counted, figure, times

_BENCHMARKS_SHOWN = 60
_DEVICES_SHOWN = 8


@dataclass(frozen=True)
class Finding:
    question: int
    benchmark: str
    problem: str
    sentences: list[str]


def findings(analysis: Analysis) -> list[Finding]:
    """One for each benchmark, about its largest problem among those timed on the most devices."""
    winners = analysis.ranked[analysis.ranked["best"]]
    contests = analysis.ranked.groupby("contest")
    winners = winners.assign(
        reach=winners.groupby("question")["contest"].transform("size"),
        rivals=winners["contest"].map(contests["median_us"].count()) - 1,
        ties=winners["contest"].map(contests["tied"].sum()),
        is_f32=winners["dtype"] == "f32",
    )
    by_interest = winners.sort_values(["reach", "is_f32", "n", "rivals"], kind="stable", na_position="first")
    headlines = by_interest.drop_duplicates("benchmark", keep="last").sort_values("question").head(_BENCHMARKS_SHOWN)
    shown = winners[winners["question"].isin(headlines["question"])].groupby("question").head(_DEVICES_SHOWN)

    gains = analysis.gains[analysis.gains["contest"].isin(shown["contest"])]
    gain_sentences = _gain_sentences(gains.sort_values("gain", ascending=False))
    sentences = defaultdict(list)
    for question, contest, sentence in zip(shown["question"], shown["contest"], _winner_sentences(shown), strict=True):
        sentences[question].append(sentence + gain_sentences.get(contest, ""))
    for question, sentence in _pick_sentences(analysis.picks[analysis.picks["question"].isin(headlines["question"])]):
        sentences[question].append(sentence)
    return [
        Finding(headline["question"], headline["benchmark"], headline["problem"], sentences[headline["question"]])
        for headline in headlines.to_dict("records")
    ]


def cautions(rows: pd.DataFrame) -> list[str]:
    """What to know before trusting the findings."""
    sentences = []
    for status, outcome in (("wrong", "gave a wrong result"), ("error", "failed to run")):
        benchmarks = rows.loc[rows["status"] == status, "benchmark"]
        if len(benchmarks):
            sentences.append(f"{counted(len(benchmarks), 'case')} {outcome}, in {', '.join(benchmarks.unique())}.")
    if rows["median_us"].isna().all():
        sentences.append("No case has a time, so there is nothing to rank or chart.")
    if (rows["device_type"] == "cpu").any():
        sentences.append("Devices marked (software) run on the CPU: their times say nothing about a GPU.")
    return sentences


def _winner_sentences(winners: pd.DataFrame) -> list[str]:
    sentences = []
    for winner in winners.assign(rate=throughputs(winners), share_text=shares(winners)).to_dict("records"):
        flags = f"flagged {winner['flags']}" if winner["flags"] else ""
        details = ", ".join(filter(None, (winner["rate"], winner["share_text"], winner["cache_note"], flags)))
        verb = "is fastest at" if winner["rivals"] else "takes"
        sentence = f"On {winner['target']}, {winner['configuration'] or 'it'} {verb} {figure(winner['median_us'])} µs"
        sentence += f" ({details})" if details else ""
        sentence += f", tied with {counted(winner['ties'], 'other')}" if winner["ties"] else ""
        sentences.append(sentence + ".")
    return sentences


def _gain_sentences(gains: pd.DataFrame) -> dict[int, str]:
    clauses = defaultdict(list)
    for case in gains.groupby("contest").head(3).to_dict("records"):
        name = case["variant"] or "the best"
        if not case["gain_is_clear"]:
            clauses[case["contest"]].append(f"{name} is within noise of it")
        elif case["gain"] > 1:
            clauses[case["contest"]].append(f"{name} is {times(case['gain'])} faster")
        else:
            clauses[case["contest"]].append(f"{name} is {times(1 / case['gain'])} slower")
    lead = " Against the best without subgroup operations, "
    return {contest: lead + " and ".join(parts) + "." for contest, parts in clauses.items()}


def _pick_sentences(picks: pd.DataFrame) -> list[tuple[int, str]]:
    sentences = []
    for pick in picks.to_dict("records"):
        scope, *remarks = pick_notes(pick["targets"], pick["partly_pinned"], pick["left_out"], pick["noisy"])
        if math.isnan(pick["worst_slowdown"]):
            outcome = "no configuration passed on them all"
        elif pick["worst_slowdown"] == 1:
            outcome = f"the portable pick is {pick['configuration']}, the best everywhere"
        else:
            worst = f"at worst {times(pick['worst_slowdown'])} the best time, on {pick['worst_target']}"
            outcome = f"the portable pick is {pick['configuration']}: {worst}"
        sentences.append((pick["question"], "; ".join([f"{scope.capitalize()}, {outcome}", *remarks]) + "."))
    return sentences
