"""Which configuration is best on each device, and what subgroup operations gain there."""

import numpy as np
import pandas as pd

from uvkbench.analysis.cases import candidates, describe, pool
from uvkbench.analysis.verdict import RANGE, Standing, flagged, ratio_range, ratio_range_in_race, standing
from uvkbench.model.status import UNPROVEN


def rank(frame: pd.DataFrame) -> pd.DataFrame:
    """Rank the configurations of each problem on each device by their median time.

    - `frame`: results, as `uvkbench.load` returns them.

    Returns a DataFrame with one row for each case. If several runs measured a case, the row is that of the run with the
    middle time, and its interval spans those of all the runs. It has the columns of `frame`, and these:

    - `problem`: the axes that say what is computed, as text such as `dtype=f32 n=4096`.
    - `configuration`: the axes that say how it is computed, as text such as `variant=grid local_size=256`.
    - `conditions`: the timer, the clock mode and the cache mode, as text.
    - `target`: the device's name. Its machine, driver, label or back end is added where the rows hold several.
    - `question`: a number that is shared by the rows of one benchmark, problem and conditions.
    - `contest`: a number that is shared by the rows of one question on one target, which are ranked together.
    - `run_count`: how many runs were pooled into the row.
    - `slowdown`: the case's time divided by the least time in its contest. It is missing if the case has no time.
    - `slowdown_low`, `slowdown_high`: the range in which the true slowdown may lie.
    - `best`: true for the case with the least time in its contest. That may be luck, so read `verdict` too.
    - `tied`: true for any other case whose 95% interval overlaps that of the best case.
    - `verdict`: what the times show. It is `best`, `tied`, `too noisy to tell`, `slower`, `alone` (the case has no
      rival), `unproven` (its result was not shown to be right) or `untimed`.
    - `contends`: true for the best case, and for every other that was not shown to be slower.

    `best`, `tied` and `contends` are false for a case that is unproven or untimed. Any further columns are for
    uvkbench's own use. Raises `KeyError` if `frame` lacks a column that `load` gives it.
    """
    return rank_described(describe(frame))


def rank_described(rows: pd.DataFrame) -> pd.DataFrame:
    """`rank`, for rows that have been through `describe`."""
    cases = pool(rows, ["contest", "configuration"])
    contest, median = cases["contest"], cases["median_us"]
    proven = median.notna() & ~flagged(cases, UNPROVEN)
    first = median[candidates(cases) & median.notna()].groupby(contest).idxmin()
    leader = cases.loc[first, ["contest", *RANGE, "ci_high_us"]].set_index("contest").reindex(contest)
    leader = leader.set_axis(cases.index)
    best = proven & cases.index.isin(first)
    low, high = ratio_range(cases, leader)
    raced = _over_the_leader_in_rounds(rows, cases, cases.loc[first])
    low, high = raced["low"].where(raced["low"] > low, low), raced["high"].where(raced["high"] < high, high)

    rivals = proven & ~best
    verdict = standing(low, high).where(rivals, Standing.UNPROVEN).where(median.notna(), Standing.UNTIMED)
    # The leader's verdict follows from its closest rival's: it is best only if every rival is slower.
    own = pd.Series(Standing.ALONE.value, index=cases.index, dtype="str")
    for theirs, ours in ((Standing.SLOWER, Standing.BEST), (Standing.TIED,) * 2, (Standing.TOO_NOISY,) * 2):
        own = own.mask(contest.isin(contest[verdict == theirs]), ours.value)
    overlaps = np.fmin(cases["ci_low_us"], median) <= np.fmax(leader["ci_high_us"], leader["median_us"])
    return cases.assign(
        slowdown=(median / leader["median_us"]).mask(median == leader["median_us"], 1.0),
        best=best,
        tied=rivals & overlaps,
        verdict=verdict.mask(best, own),
        contends=best | (rivals & (verdict != Standing.SLOWER)),
        slowdown_low=low.mask(best, 1.0),
        slowdown_high=high.mask(best, 1.0),
    )


def _over_the_leader_in_rounds(rows: pd.DataFrame, cases: pd.DataFrame, leaders: pd.DataFrame) -> pd.DataFrame:
    """The range of each case's slowdown, as `low` and `high`, from the runs that timed it in turn with its leader.

    Each bound is the median over those runs, and is missing if there is no such run.
    """
    case, race, figures = ["contest", "configuration"], ["contest", "run_id", "race_id"], ["race_low", "race_high"]
    is_raced = (rows["race_id"] != "") & rows[["median_us", *figures]].notna().all(axis=1) & ~flagged(rows, UNPROVEN)
    raced = rows.loc[is_raced, ["configuration", *race, "median_us", *figures]].reset_index(drop=True)
    theirs = raced[race].merge(raced.merge(leaders[case], on=case).drop_duplicates(race), on=race, how="left")
    low, high = ratio_range_in_race(raced, theirs)
    # A case that is slower than any other is not the best, even where the leader's own range is wider.
    surest = (raced["median_us"] * raced["race_high"]).groupby([raced[name] for name in race]).transform("min")
    low = (raced["median_us"] * raced["race_low"] / surest).where(low.notna())
    found = raced[case].assign(low=low, high=high).groupby(case, as_index=False).median()
    return cases[case].merge(found, on=case, how="left").set_axis(cases.index)


def subgroup_gains(ranked: pd.DataFrame) -> pd.DataFrame:
    """For each variant that uses subgroup operations, how its best case compares with a similar one that uses none.

    Two cases are similar if they differ only in `variant`, run at one subgroup size and launch as many workgroups. Only
    cases that have a similar one on the other side count, so a variant that has none gets no row.
    Adds plain_variant, gain (above 1 if the variant with subgroup operations is faster) and gain_is_clear.
    """
    shape = ["contest", "local_size", "lanes", "other_tunables", "launched_groups"]
    timed = ranked.loc[(ranked["median_us"] > 0) & ~flagged(ranked, UNPROVEN)]
    uses = timed["uses_subgroups"].astype(bool)
    sides = timed[["contest", "variant", "median_us"]].assign(
        shape=timed.groupby(shape, dropna=False, sort=False).ngroup(), row=timed.index
    )
    plain = sides.loc[~uses, ["shape", "median_us", "row"]].sort_values("median_us", kind="stable")
    pairs = sides[uses].merge(plain.drop_duplicates("shape"), on="shape", suffixes=("", "_plain"))
    variants = pairs.groupby(["contest", "variant"])
    ours, theirs = (pairs.loc[variants[f"median_us{side}"].idxmin(), f"row{side}"] for side in ("", "_plain"))
    cases: pd.DataFrame = ranked.loc[ours]
    rival = ranked.loc[theirs, ["variant", *RANGE]].set_axis(cases.index)
    low, high = ratio_range(rival, cases)
    return cases.assign(
        plain_variant=rival["variant"],
        gain=rival["median_us"] / cases["median_us"],
        gain_is_clear=(low > 1) | (high < 1),
    ).sort_index()
