"""The portable pick: the one configuration that is safest across devices, and whether it is good enough to offer."""

import math
from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.cases import QUESTION, candidates
from uvkbench.analysis.verdict import Standing, flagged
from uvkbench.model.status import Flag, Status


class Offer(StrEnum):
    """A portable pick's `verdict`. Only `OFFERED` is a recommendation."""

    OFFERED = "offered"
    TOO_FAR = "too far from the best"
    NONE_SHARED = "none shared"
    UNPROVEN = "unproven"
    WRONG = "wrong on a device"


# A pick whose worst slowdown exceeds FAR is withheld if some device's best configuration was not tried on another.
# One that exceeds _TOO_FAR is withheld if such a configuration cannot run on another. If every device's best has a
# time everywhere, no better compromise exists, so the pick is offered however slow it is.
FAR = 2
_TOO_FAR = 4

# Slowdowns on one target: by configuration without its subgroup size, then by whole configuration.
_Slowdowns = dict[str, dict[str, float]]


class _Pick(NamedTuple):
    configuration: str
    worst_slowdown: float
    worst_target: str
    targets: int
    left_out: list[str]
    partly_pinned: bool
    unpinned: str = ""


def has_a_say(ranked: pd.DataFrame) -> pd.Series:
    """Which cases count towards a pick. Software drivers count only where no GPU has a time."""
    software = ranked["device_type"] == "cpu"
    return ~(software & (ranked["median_us"].notna() & ~software).groupby(ranked["question"]).transform("any"))


def with_picks(ranked: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`ranked` with `is_pick` added, and the picks of the problems in which several devices count, by `target_name`."""
    weighed = has_a_say(ranked)
    weighed &= ranked["contest"].where(weighed).groupby(ranked["question"]).transform("nunique") > 1
    picks = portable_picks(ranked.assign(target=ranked["target_name"])[weighed])
    picks = picks[picks["targets"] > 1]
    return ranked.assign(is_pick=_is_pick(ranked, picks) & weighed), picks


def portable_picks(ranked: pd.DataFrame) -> pd.DataFrame:
    """For each problem, find the one configuration that loses least if it must serve every device.

    A configuration's slowdown on a device is its time divided by the least time there. The portable pick is the
    configuration whose worst slowdown is least, among those that passed on every device that has a time.

    - `ranked`: the DataFrame that `rank` returns, or some of its devices or problems. Every device in it counts, so
      leave out software drivers if the pick is meant for GPUs.

    Returns a DataFrame with one row for each problem that has a time on some device, and these columns:

    - `question`, `benchmark`, `conditions`, `problem`: which problem it is, as in `ranked`.
    - `configuration`: the pick, as text. It is `""` if no configuration passed on every device.
    - `worst_slowdown`, `worst_target`: the pick's largest slowdown, and the device on which it has that. They are
      missing and `""` if there is no pick.
    - `targets`: how many devices have a time.
    - `left_out`: a list of the devices on which nothing passed.
    - `partly_pinned`: true if the pick pins a subgroup size that was not measured on every device.
    - `noisy`: true if the least time on some device is flagged `noisy`.
    - `verdict`: `offered` if the pick is recommended. Otherwise it gives the reason: `too far from the best`,
      `none shared` (there is no pick), `unproven` (on some device no result was shown to be right) or
      `wrong on a device`.
    - `to_measure`: a dict from each device's fastest configuration to the devices on which it was not tried.

    Raises `KeyError` if `ranked` lacks a column that `rank` gives it.
    """
    columns = ["question", "target", "unpinned", "configuration", "status", "slowdown"]
    keys = [ranked[name].tolist() for name in ("question", "target", "unpinned", "median_us")]
    has_time: dict[tuple[int, str, str], bool] = {}
    for question, target, unpinned, median_us in zip(*keys, strict=True):
        has_time[question, target, unpinned] = has_time.get((question, target, unpinned)) or not math.isnan(median_us)
    ranked = ranked.loc[candidates(ranked) | ranked["median_us"].isna(), [*QUESTION, *columns, "flags", "verdict"]]
    targets: dict[int, dict[str, _Slowdowns]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for question, target, unpinned, configuration, status, slowdown in zip(
        *(ranked[column].tolist() for column in columns), strict=True
    ):
        on_target = targets[question][target]
        if status != Status.UNSUPPORTED:
            on_target[unpinned][configuration] = math.inf if math.isnan(slowdown) else slowdown

    leaders = ranked[ranked["slowdown"] == 1].drop_duplicates(["question", "target"])
    to_measure: dict[int, dict[str, list[str]]] = defaultdict(dict)
    unshared = set()
    for question, unpinned in zip(leaders["question"].tolist(), leaders["unpinned"].tolist(), strict=True):
        outcomes = {name: has_time.get((question, name, unpinned)) for name in targets[question]}
        if untried := [name for name, outcome in outcomes.items() if outcome is None]:
            to_measure[question][unpinned] = untried
        if False in outcomes.values():
            unshared.add(question)

    timed = leaders.drop_duplicates("question")[["question", *QUESTION]].reset_index(drop=True)
    questions = timed["question"]
    picks = timed.join(pd.DataFrame([_pick(targets[question]) for question in questions], columns=_Pick._fields))
    worst = picks["worst_slowdown"].astype("float64")
    too_far = ((worst > FAR) & questions.isin(list(to_measure))) | ((worst > _TOO_FAR) & questions.isin(unshared))
    failed = ranked.loc[ranked["status"] == Status.WRONG, ["question", "target", "unpinned"]]
    wrong = set(failed.itertuples(index=False, name=None))
    is_wrong = [
        any((question, target, unpinned) in wrong for target in left_out)
        for question, left_out, unpinned in zip(questions, picks["left_out"], picks.pop("unpinned"), strict=True)
    ]
    verdict = (
        pd.Series(Offer.OFFERED.value, index=picks.index, dtype="str")
        .mask(too_far, Offer.TOO_FAR.value)
        .mask(questions.isin(leaders["question"][leaders["verdict"] == Standing.UNPROVEN]), Offer.UNPROVEN.value)
        .mask(pd.Series(is_wrong, index=picks.index, dtype=bool), Offer.WRONG.value)
        .mask(worst.isna(), Offer.NONE_SHARED.value)
    )
    return picks.assign(
        noisy=questions.isin(leaders["question"][flagged(leaders, [Flag.NOISY])]),
        verdict=verdict,
        to_measure=pd.Series([to_measure.get(question, {}) for question in questions], dtype=object),
    )


def _pick(targets: dict[str, _Slowdowns]) -> _Pick:
    timed = {name: table for name, table in targets.items() if any(1.0 in sizes.values() for sizes in table.values())}
    left_out = [name for name in targets if name not in timed]
    scored = []
    for unpinned in next(iter(timed.values())):
        sizes_by_target = [table.get(unpinned, {}) for table in timed.values()]
        if not all(sizes_by_target):
            continue
        for configuration in {unpinned}.union(*sizes_by_target):
            slowdowns = [_slowdown(sizes, configuration, unpinned) for sizes in sizes_by_target]
            measured = all(configuration in sizes for sizes in sizes_by_target)
            # Between equals, prefer what was measured everywhere, then what needs no pinning.
            order = max(slowdowns), sum(slowdowns), not measured, configuration != unpinned, configuration
            scored.append((*order, slowdowns, unpinned))
    if not scored or math.isinf(min(scored)[0]):
        return _Pick("", math.nan, "", len(timed), left_out, False)
    worst, _, inferred, pinned, configuration, slowdowns, unpinned = min(scored)
    worst_target = list(timed)[slowdowns.index(worst)]
    return _Pick(configuration, worst, worst_target, len(timed), left_out, inferred and pinned, unpinned)


def _slowdown(sizes: dict[str, float], configuration: str, unpinned: str) -> float:
    """A device that cannot pin this size runs at the driver's choice; if that is unmeasured, assume the worst."""
    return sizes[configuration] if configuration in sizes else sizes.get(unpinned, max(sizes.values()))


def _is_pick(ranked: pd.DataFrame, picks: pd.DataFrame) -> pd.Series:
    """On each device, the case of the offered pick. If the device cannot pin its size, that is the nearest case."""
    offered = picks[picks["verdict"] == Offer.OFFERED].set_index("question")["configuration"]
    picked = ranked["question"].map(offered)
    exact = ranked["configuration"] == picked
    of_exact = ranked["unpinned"].where(exact).groupby(ranked["question"]).transform("first").astype("str")
    unpinned = of_exact.where(exact.groupby(ranked["question"]).transform("any"), picked.astype(object))
    alike = (ranked["unpinned"] == unpinned) & ranked["median_us"].notna()
    distance = ((~exact).astype(int) + (~exact & ranked["subgroup_size"].notna())).where(alike)
    return distance == distance.groupby(ranked["contest"]).transform("min")
