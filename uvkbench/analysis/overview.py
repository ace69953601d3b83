"""Everything that the text report and the page say, worked out once."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from uvkbench.analysis.cases import describe, natural_order
from uvkbench.analysis.portable import Offer, has_a_say, portable_picks
from uvkbench.analysis.ranking import rank_described, subgroup_gains
from uvkbench.analysis.roofs import roofs, with_shares

_USUAL_CONDITIONS = {"timer": "timestamp", "clocks": "hold", "cache": "hot"}


@dataclass(frozen=True)
class Analysis:
    """Both `rows` and `ranked` have `software` and `problem_label`. `ranked` has real devices first, and `is_pick`."""

    rows: pd.DataFrame  # every row, repeats included
    ranked: pd.DataFrame
    peaks: pd.DataFrame
    picks: pd.DataFrame  # only for problems that ran on several devices, which it calls by `target_name`
    gains: pd.DataFrame

    def about(self, questions: Collection[int]) -> Self:
        parts = {name: getattr(self, name) for name in ("rows", "ranked", "picks", "gains")}
        return replace(self, **{name: part[part["question"].isin(questions)] for name, part in parts.items()})

    def only(self, benchmarks: Collection[str]) -> Self:
        return self.about(self.ranked["question"][self.ranked["benchmark"].isin(benchmarks)])


def analyse(frame: pd.DataFrame) -> Analysis:
    rows = describe(frame)
    rows = rows.assign(software=rows["device_type"] == "cpu", problem_label=_problem_labels(rows))
    peaks = roofs(rows)
    ranked = with_shares(rank_described(rows), peaks)
    order = ranked[["question", "software"]].assign(name=natural_order(ranked["target_name"]))
    ranked = ranked.loc[order.sort_values(list(order.columns), kind="stable").index].reset_index(drop=True)

    weighed = has_a_say(ranked) & (ranked.groupby("question")["contest"].transform("nunique") > 1)
    picks = portable_picks(ranked.assign(target=ranked["target_name"])[weighed])
    picks = picks[picks["targets"] > 1]
    ranked = ranked.assign(is_pick=_is_pick(ranked, picks) & weighed)
    return Analysis(rows, ranked, peaks, picks, subgroup_gains(ranked))


def by_interest(ranked: pd.DataFrame) -> pd.DataFrame:
    """A row per problem, the most telling first: timed on the most GPUs, with a choice to make, and large."""
    timed = ranked["median_us"].notna()
    contests = ranked["contest"].where(timed)
    counts = ranked[["question"]].assign(gpus=contests.mask(ranked["software"]), devices=contests, timed=timed)
    counts = counts.groupby("question").agg({"gpus": "nunique", "devices": "nunique", "timed": "sum"})
    problems = ranked.drop_duplicates("question")
    keys = problems[["question", "n"]].join(counts, on="question")
    keys = keys.assign(choice=keys["timed"] > keys["devices"], f32=problems["dtype"] == "f32")
    keys = keys.assign(hot=problems["cache"] != "cold")
    order = keys.sort_values(["gpus", "choice", "devices", "hot", "f32", "n", "timed"], ascending=False, kind="stable")
    return problems.loc[order.index, ["question", "benchmark", "problem_label"]].join(counts, on="question")


def headlines(ranked: pd.DataFrame) -> pd.DataFrame:
    """Each benchmark's most telling problem, with the benchmarks that ran on a GPU first."""
    chosen = by_interest(ranked).drop_duplicates("benchmark")
    return chosen.assign(no_gpu=chosen["gpus"] == 0).sort_values(["no_gpu", "question"])


def _problem_labels(rows: pd.DataFrame) -> pd.Series:
    """The problem's axes, and any unusual conditions, so that no two problems of a benchmark read alike."""
    problems = rows.drop_duplicates("question").set_index("question")
    labels = problems["problem"]
    for name, usual in _USUAL_CONDITIONS.items():
        values = problems[name]
        named = (values != usual) & ((values != "") | (values != "").groupby(problems["benchmark"]).transform("any"))
        labels = labels.mask(named, labels + f" {name}=" + values.replace("", "unknown"))
    return rows["question"].map(labels.str.strip()).astype("str")


def _is_pick(ranked: pd.DataFrame, picks: pd.DataFrame) -> pd.Series:
    """The cases that the offered pick stands for: itself or, on a device that cannot pin its size, the nearest."""
    offered = picks[picks["verdict"] == Offer.OFFERED].set_index("question")["configuration"]
    picked = ranked["question"].map(offered)
    exact = ranked["configuration"] == picked
    of_exact = ranked["unpinned"].where(exact).groupby(ranked["question"]).transform("first").astype("str")
    unpinned = of_exact.where(exact.groupby(ranked["question"]).transform("any"), picked.astype(object))
    alike = (ranked["unpinned"] == unpinned) & ranked["median_us"].notna()
    distance = ((~exact).astype(int) + (~exact & ranked["subgroup_size"].notna())).where(alike)
    return distance == distance.groupby(ranked["contest"]).transform("min")
