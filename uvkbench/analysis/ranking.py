"""Which configuration is best on each device, and which is safest across devices."""

import math
from collections import defaultdict

import pandas as pd

from uvkbench.analysis.cases import QUESTION, describe, pool


def rank(frame: pd.DataFrame) -> pd.DataFrame:
    """A row per case of `frame`, as `load` gives it, with the columns of `describe` and:

    slowdown  its time over the best time on its device; missing if it has no time
    best      true for the one fastest configuration of each problem on each device
    tied      true for the others whose 95% interval overlaps the best's

    A case that `tune` only screened is never best or tied.
    """
    return rank_described(describe(frame))


def rank_described(rows: pd.DataFrame) -> pd.DataFrame:
    cases = pool(rows, ["contest", "configuration"])
    raced = ~screened(cases)
    timed = cases.loc[cases["median_us"].notna() & raced, ["contest", "median_us", "ci_high_us"]]
    winners = timed.loc[timed.groupby("contest")["median_us"].idxmin()]
    by_contest = winners.set_index("contest")
    best_us = cases["contest"].map(by_contest["median_us"])
    best = cases.index.isin(winners.index)
    return cases.assign(
        slowdown=(cases["median_us"] / best_us).mask(cases["median_us"] == best_us, 1.0),
        best=best,
        tied=~best & raced & (cases["ci_low_us"] <= cases["contest"].map(by_contest["ci_high_us"])),
    )


def screened(cases: pd.DataFrame) -> pd.Series:
    return cases["flags"].str.contains("screened", regex=False)


def portable_picks(ranked: pd.DataFrame) -> pd.DataFrame:
    """For each problem timed on any device, the configuration whose worst slowdown over those devices is least.

    Columns: question, benchmark, conditions, problem, configuration, worst_slowdown, worst_target, targets (how
    many have a time), left_out (the names of those with none) and partly_pinned (some device cannot take the pinned
    subgroup size and runs at its own), and noisy (some device's best time is).
    `worst_slowdown` is missing if no configuration passed on them all.
    """
    ranked = ranked[~screened(ranked)]
    targets: dict[int, dict[str, _Slowdowns]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    columns = ["question", "target", "unpinned", "configuration", "status", "slowdown"]
    for question, target, unpinned, configuration, status, slowdown in zip(
        *(ranked[column].tolist() for column in columns), strict=True
    ):
        on_target = targets[question][target]
        if status != "unsupported":
            on_target[unpinned][configuration] = math.inf if math.isnan(slowdown) else slowdown

    timed = ranked[ranked["best"]].drop_duplicates("question")[["question", *QUESTION]].reset_index(drop=True)
    picks = pd.DataFrame(
        [_pick(targets[question]) for question in timed["question"]],
        columns=["configuration", "worst_slowdown", "worst_target", "targets", "left_out", "partly_pinned"],
    )
    noisy = ranked["question"][ranked["best"] & ranked["flags"].str.contains("noisy", regex=False)]
    return timed.join(picks).assign(noisy=timed["question"].isin(noisy))


# Slowdowns on one target: by configuration without its subgroup size, then by whole configuration.
_Slowdowns = dict[str, dict[str, float]]


def _pick(targets: dict[str, _Slowdowns]) -> tuple[str, float, str, int, list[str], bool]:
    timed = {name: table for name, table in targets.items() if any(1.0 in sizes.values() for sizes in table.values())}
    left_out = [name for name in targets if name not in timed]
    first, *others = timed.values()
    scored = []
    for unpinned in first:
        if not all(unpinned in table for table in others):
            continue
        sizes_by_target = [table[unpinned] for table in timed.values()]
        for configuration in {unpinned}.union(*sizes_by_target):
            slowdowns = [_slowdown(sizes, configuration, unpinned) for sizes in sizes_by_target]
            measured = all(configuration in sizes for sizes in sizes_by_target)
            # Between equals, prefer what was measured everywhere, then what needs no pinning.
            scored.append(
                (max(slowdowns), sum(slowdowns), not measured, configuration != unpinned, configuration, slowdowns)
            )
    if not scored or math.isinf(min(scored)[0]):
        return "", math.nan, "", len(timed), left_out, False
    worst, _, inferred, pinned, configuration, slowdowns = min(scored)
    return configuration, worst, list(timed)[slowdowns.index(worst)], len(timed), left_out, inferred and pinned


def _slowdown(sizes: dict[str, float], configuration: str, unpinned: str) -> float:
    """A device that cannot pin this size runs at the driver's choice; if that is unmeasured, assume the worst."""
    return sizes[configuration] if configuration in sizes else sizes.get(unpinned, max(sizes.values()))


def subgroup_gains(ranked: pd.DataFrame) -> pd.DataFrame:
    """The best case of each variant that uses subgroup operations, beside the best plain case on the same device.

    Adds plain_configuration, plain_us, gain (above 1: the subgroup variant is faster) and gain_is_clear.
    """
    timed = ranked.loc[ranked["median_us"] > 0, ["contest", "variant", "uses_subgroups", "median_us"]]
    timed = timed.sort_values("median_us", kind="stable")
    # A file without the column has only the variants' names to go by.
    uses = timed["uses_subgroups"].fillna(timed["variant"].str.contains("subgroup").astype("Int64")).astype(bool)
    plain = ranked.loc[timed[~uses].drop_duplicates("contest").index].set_index("contest")
    leaders = timed[uses & timed["contest"].isin(plain.index)].drop_duplicates(["contest", "variant"])
    cases = ranked.loc[leaders.index.sort_values()]
    rival = plain.loc[cases["contest"]].set_axis(cases.index)
    return cases.assign(
        plain_configuration=rival["configuration"],
        plain_us=rival["median_us"],
        gain=rival["median_us"] / cases["median_us"],
        gain_is_clear=(cases["ci_high_us"] < rival["ci_low_us"]) | (rival["ci_high_us"] < cases["ci_low_us"]),
    )
