"""Which configuration is best on each device, and what subgroup operations gain there."""

import numpy as np
import pandas as pd

from uvkbench.analysis.cases import candidates, describe, pool
from uvkbench.analysis.verdict import RANGE, Standing, flagged, ratio_range, ratio_range_in_race, standing
from uvkbench.model.status import UNPROVEN


def rank(frame: pd.DataFrame) -> pd.DataFrame:
    """A row per case of `frame`, as `load` gives it, with the columns of `describe` and `pool`, and:

    slowdown  its time over the least time on its device; missing if it has no time
    best      true for the one configuration with the least time, for each problem on each device
    tied      true for the others whose 95% interval overlaps that one's
    verdict   a `Standing`: what the evidence allows one to say. `best` alone may be luck
    contends  true for the one with the least time, and for every other that was not shown to be slower
    slowdown_low, slowdown_high   the range of `slowdown`

    A case that is not proven right is never best or tied, and never contends.
    """
    return rank_described(describe(frame))


def rank_described(rows: pd.DataFrame) -> pd.DataFrame:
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
    # The one with the least time stands as its nearest rival does.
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
    """`low` and `high` for each case, from the runs in which it raced with its leader. The middle run counts."""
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
    """The best case of each variant that uses subgroup operations, beside the best plain case that is like it.

    Two cases are alike if they launch as many workgroups and differ only in `variant`, at one width. Each side's
    best is taken among the cases that have a like on the other, so a variant with no like has no row.
    Adds plain_configuration, plain_variant, plain_us, gain (above 1: the subgroup variant is faster) and gain_is_clear.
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
    rival = ranked.loc[theirs, ["variant", "configuration", *RANGE]].set_axis(cases.index)
    low, high = ratio_range(rival, cases)
    return cases.assign(
        plain_configuration=rival["configuration"],
        plain_variant=rival["variant"],
        plain_us=rival["median_us"],
        gain=rival["median_us"] / cases["median_us"],
        gain_is_clear=(low > 1) | (high < 1),
    ).sort_index()
