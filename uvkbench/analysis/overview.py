"""Everything that the text report and the page say, worked out once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from uvkbench.analysis.apart import against_giving_up_nothing, set_apart
from uvkbench.analysis.cases import describe, natural_order
from uvkbench.analysis.defaults import default_places
from uvkbench.analysis.interest import headlines
from uvkbench.analysis.passes import passes_of
from uvkbench.analysis.portable import with_picks
from uvkbench.analysis.ranking import rank_described, subgroup_gains
from uvkbench.analysis.roofs import roofs, with_shares
from uvkbench.analysis.shipped import Shipped, shipped_to_gpus
from uvkbench.analysis.widths import width_standings

_USUAL_CONDITIONS = {"timer": "timestamp", "clocks": "hold", "cache": "hot"}


@dataclass(frozen=True)
class Analysis:
    """The tables behind a report. All but `peaks` have a `question`: a problem under one set of timing conditions.

    `rows` and `ranked` have the further columns `software`, `problem_label` and `default_place`.
    """

    rows: pd.DataFrame  # every row of every run, as `describe` gives it
    ranked: pd.DataFrame  # as `rank` gives it, with `is_pick`, and with GPUs before software drivers
    peaks: pd.DataFrame  # as `roofs` gives it
    picks: pd.DataFrame  # as `with_picks` gives it
    gains: pd.DataFrame  # as `subgroup_gains` gives it
    apart: pd.DataFrame  # as `set_apart` gives it
    costs: pd.DataFrame  # as `against_giving_up_nothing` gives it
    shipped: Mapping[int, Shipped]  # by question
    passes: pd.DataFrame  # as `passes_of` gives it
    widths: pd.DataFrame  # as `width_standings` gives it
    headlines: pd.DataFrame  # as `headlines` gives it

    def about(self, questions: Collection[int]) -> Self:
        parts = {name: part for name, part in vars(self).items() if name not in ("peaks", "shipped")}
        kept = {name: part[part["question"].isin(questions)] for name, part in parts.items()}
        wanted = set(questions)
        return replace(self, shipped={key: one for key, one in self.shipped.items() if key in wanted}, **kept)

    def only(self, benchmarks: Collection[str]) -> Self:
        return self.about(self.ranked["question"][self.ranked["benchmark"].isin(benchmarks)])


def analyse(frame: pd.DataFrame, passes: pd.DataFrame | None = None) -> Analysis:
    rows = describe(frame)
    rows = rows.assign(software=rows["device_type"] == "cpu", problem_label=_problem_labels(rows))
    rows = rows.assign(default_place=default_places(rows))
    peaks = roofs(rows)
    ranked = with_shares(rank_described(rows), peaks)
    order = ranked[["question", "software"]].assign(name=natural_order(ranked["target_name"]))
    ranked = ranked.loc[order.sort_values(list(order.columns), kind="stable").index].reset_index(drop=True)
    ranked, picks = with_picks(ranked)
    apart = set_apart(ranked), against_giving_up_nothing(ranked)
    shipped, by_pass = shipped_to_gpus(rows, ranked, picks), passes_of(frame, ranked, passes)
    gains, widths = subgroup_gains(ranked), width_standings(ranked)
    return Analysis(rows, ranked, peaks, picks, gains, *apart, shipped, by_pass, widths, headlines(ranked))


def _problem_labels(rows: pd.DataFrame) -> pd.Series:
    """The problem's axes, and any unusual conditions, so that no two problems of a benchmark read alike."""
    problems = rows.drop_duplicates("question").set_index("question")
    labels = problems["problem"]
    for name, usual in _USUAL_CONDITIONS.items():
        values = problems[name]
        named = (values != usual) & ((values != "") | (values != "").groupby(problems["benchmark"]).transform("any"))
        labels = labels.mask(named, labels + f" {name}=" + values.replace("", "unknown"))
    return rows["question"].map(labels.str.strip()).astype("str")
