"""The time of each pass (one step of a kernel) in each ranked case, and the subgroup size at which it is fastest."""

import numpy as np
import pandas as pd

from uvkbench.analysis.cases import candidates
from uvkbench.analysis.verdict import LEAST_DISPATCH_DRIFT_US, RANGE, ratio_range, standing
from uvkbench.results.axes import case_text
from uvkbench.results.passes import adds_up

_MOST_PASSES, _LONGEST_KEPT = 16, 12
_TIMES = ["pass_us", "low_us", "high_us"]
_COLUMNS = ["question", "source_row", "pass", "share", "adds_up", *_TIMES]


def passes_of(frame: pd.DataFrame, ranked: pd.DataFrame, passes: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each timed case and pass, in the kernel's order. `passes` is what `load_passes` gives."""
    if passes is None or passes.empty:
        return pd.DataFrame(columns=_COLUMNS)
    keys = ["run_id", "device", "benchmark", "cache", "case"]
    cases = frame.assign(case=case_text(frame), source_row=range(len(frame)))[[*keys, "source_row"]]
    timed = ranked.loc[ranked["median_us"].notna(), ["question", "source_row", "median_us"]]
    found = passes.drop_duplicates([*keys, "pass"]).merge(cases, on=keys).merge(timed, on="source_row")
    found = _condensed(found.assign(low_us=found["low_us"].fillna(0), high_us=found["high_us"].fillna(np.inf)))
    total = found.groupby("source_row")["pass_us"].transform("sum")
    agrees = list(map(adds_up, total.tolist(), found["median_us"].tolist()))
    return found.assign(share=found["pass_us"] / total, adds_up=agrees)[_COLUMNS]


def _condensed(passes: pd.DataFrame) -> pd.DataFrame:
    """If a case has too many passes, keep the longest and sum the rest: by name if they have few names, else as one."""
    case, names = passes["source_row"], passes["pass"]
    # All the cases of a problem keep the same passes, so that their sums can be compared.
    usual = passes.groupby(["question", "pass"])["pass_us"].transform("mean")
    is_short = usual.groupby(case).rank(method="first", ascending=False) > _LONGEST_KEPT
    is_summed = is_short & (names.groupby(case).transform("size") > _MOST_PASSES)
    stems = names.str.replace(r" [0-9]+$", "", regex=True).where(is_summed)
    stems = stems.mask(stems.groupby(case).transform("nunique") > _MOST_PASSES - _LONGEST_KEPT, "")
    rows = passes.assign(stem=stems.where(is_summed, names), is_summed=is_summed, count=1)
    sums = dict.fromkeys([*_TIMES, "count"], "sum") | dict.fromkeys(["pass", "question", "median_us"], "first")
    rows = rows.groupby(["source_row", "stem", "is_summed"], sort=False).agg(sums).reset_index()
    counted = (rows["count"].astype("str") + " more of " + rows["stem"]).str.removesuffix(" of ")
    return rows.assign(**{"pass": counted.where(rows["count"] > 1, rows["pass"])})


def leaders_with_passes(ranked: pd.DataFrame, passes: pd.DataFrame) -> pd.DataFrame:
    """The case with the least time, for each problem and `chip`: a device, or a software driver at all its widths."""
    cases = _with_passes(ranked, passes)
    first = cases[candidates(cases)].sort_values(["best", "median_us"], ascending=[False, True])
    return first.drop_duplicates(["question", "chip"]).sort_index()


def by_subgroup_size(ranked: pd.DataFrame, passes: pd.DataFrame, leaders: pd.DataFrame) -> pd.DataFrame:
    """The passes of each leader's configuration, wherever it ran at several `lanes`.

    `leader` is that case's `source_row`. `verdict` compares each row with the size at which that pass took least.
    """
    same = ["question", "chip", "unpinned"]
    cases = _with_passes(ranked, passes).dropna(subset="lanes")
    cases = cases.merge(leaders[[*same, "source_row"]].rename(columns={"source_row": "leader"}), on=same)
    # Left to itself, a driver may give each pass another size.
    is_pinned = cases["subgroup_size"].notna()
    cases = cases[is_pinned | ~is_pinned.groupby(cases["contest"]).transform("any")]
    cases = cases.sort_values("lanes").drop_duplicates(["leader", "lanes"])
    cases = cases[cases.duplicated("leader", keep=False)]
    rows = cases[["leader", "lanes", "source_row", *RANGE]].merge(passes, on="source_row")
    if rows.empty:
        return rows.assign(verdict="")
    low, high = (rows["low_us"] - LEAST_DISPATCH_DRIFT_US).clip(lower=0), rows["high_us"] + LEAST_DISPATCH_DRIFT_US
    rows = rows.assign(
        median_us=rows["pass_us"],
        least_us=low * rows["least_us"] / rows["median_us"],
        most_us=high * rows["most_us"] / rows["median_us"],
        race_low=rows["race_low"] * low / rows["pass_us"],
        race_high=rows["race_high"] * high / rows["pass_us"],
    )
    least = rows.loc[rows.groupby(["leader", "pass"])["pass_us"].transform("idxmin")].set_axis(rows.index)
    return rows.assign(verdict=standing(*ratio_range(rows, least)))


def _with_passes(ranked: pd.DataFrame, passes: pd.DataFrame) -> pd.DataFrame:
    return ranked[ranked["source_row"].isin(passes["source_row"])]
