"""Match the cases of two runs, and judge each change in time."""

import numpy as np
import pandas as pd

from uvkbench.analysis.cases import natural_order, pool
from uvkbench.results.axes import CONDITIONS, case_text

DEFAULT_THRESHOLD = 0.02

# In the order that they are printed.
VERDICTS = (
    "newly wrong",
    "stopped passing",
    "slower",
    "faster",
    "started passing",
    "appeared",
    "vanished",
    "inconclusive",
    "untimed",
    "same",
)

# A run's own interval leaves out what differs between runs: where buffers land, and the cost of a dispatch.
_DRIFT_OF_TIME = 0.005
_DRIFT_OF_EMPTY_DISPATCH = 0.1
_SLOW_CLOCK_FLAGS = "low-clock|throttled"

_KEPT = ["status", "reason", "flags", "device", "median_us", "below", "above", "empty_dispatch_us"]


def pair_devices(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, str]:
    """Old device names to new: the same name, or the only one left over on each side."""
    before, after = set(old["device"]), set(new["device"])
    pairs = {name: name for name in sorted(before & after)}
    if len(before - after) == len(after - before) == 1:
        pairs[(before - after).pop()] = (after - before).pop()
    return pairs


def setup_changes(old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    """Sentences that name what differs between the runs, other than their code."""
    pairs = pair_devices(old, new)
    changes = [f"Device only in the old run: {name}" for name in sorted(set(old["device"]) - pairs.keys())]
    changes += [f"Device only in the new run: {name}" for name in sorted(set(new["device"]) - set(pairs.values()))]
    nouns = {"driver": "Driver", "backend": "Back end", "timer": "Timer", "clocks": "Clock mode", "cache": "Cache mode"}
    for before, after in pairs.items():
        if before != after:
            changes.append(f"Device changed: {before} to {after}")
        sides = old[old["device"] == before], new[new["device"] == after]
        for column, noun in nouns.items():
            was, now = (", ".join(sorted(set(side[column]) - {""})) or "not recorded" for side in sides)
            if was != now:
                changes.append(f"{noun} changed on {after}: {was} to {now}")
    return changes


def compare(old: pd.DataFrame, new: pd.DataFrame, threshold: float = DEFAULT_THRESHOLD) -> pd.DataFrame:
    """A row per case of either run, with its `verdict`, and `fails` where that should stop a merge.

    `ratio` is the new time over the old, within `ratio_low` and `ratio_high`. `threshold` is a fraction.
    """
    pairs = pair_devices(old, new)
    key = ["benchmark", "case", *CONDITIONS, "paired_device"]
    sides = [
        old.assign(case=case_text(old), paired_device=old["device"].replace(pairs)),
        new.assign(case=case_text(new), paired_device=new["device"]),
    ]
    # A change of back end is a change to judge, unless one run holds a case under both.
    if any((side.groupby(key)["backend"].nunique() > 1).any() for side in sides):
        key.append("backend")
    before, after = (_with_margins(pool(side, key))[[*key, *_KEPT]] for side in sides)
    both = before.merge(after, on=key, how="outer", suffixes=("_old", "_new"))
    both = both.sort_values(key, key=natural_order, ignore_index=True)

    timed = (both["status_old"] == "ok") & (both["status_new"] == "ok")
    timed &= (both["median_us_old"] > 0) & (both["median_us_new"] > 0)
    ratio = (both["median_us_new"] / both["median_us_old"]).where(timed)
    dispatch_us = both[["empty_dispatch_us_old", "empty_dispatch_us_new"]].max(axis=1).fillna(0)
    drift = np.hypot(_DRIFT_OF_TIME, _DRIFT_OF_EMPTY_DISPATCH * dispatch_us / both["median_us_old"])
    down = np.hypot(both["below_new"], both["above_old"])
    up = np.hypot(both["above_new"], both["below_old"])
    with np.errstate(over="ignore"):
        low, high = ratio * np.exp(-np.hypot(down, drift)), ratio * np.exp(np.hypot(up, drift))

    limit = 1 + threshold
    was, now = both["status_old"], both["status_new"]
    rules = {
        "newly wrong": (now == "wrong") & (was != "wrong"),
        "appeared": was.isna(),
        "vanished": now.isna(),
        "stopped passing": (was == "ok") & (now != "ok"),
        "started passing": (was != "ok") & (now == "ok"),
        "untimed": now != "ok",
        "slower": (ratio > limit) & (low > 1),
        "faster": (ratio < 1 / limit) & (high < 1),
        "same": ratio.between(1 / limit, limit) & (np.fmax(down, up) <= np.log(limit)),
    }
    verdict = pd.Series(np.select(list(rules.values()), list(rules), default="inconclusive"), dtype="str")
    # Another device may fairly lack what the old one had.
    lost_support = (now == "unsupported") & (both["device_old"] != both["device_new"])
    fails = verdict.isin(["slower", "newly wrong"]) | ((verdict == "stopped passing") & ~lost_support)
    # A case that fails before its timer is settled may not match its old row.
    fails |= (verdict == "appeared") & (now == "error")
    return (
        both[key]
        .rename(columns={"paired_device": "device"})
        .assign(
            verdict=verdict,
            old_us=both["median_us_old"].where(was == "ok"),
            new_us=both["median_us_new"].where(now == "ok"),
            ratio=ratio,
            ratio_low=low,
            ratio_high=high,
            **{
                f"{side}_{name}": both[f"{name}_{side}"].fillna("")
                for name in ("status", "flags")
                for side in ("old", "new")
            },
            reason=both["reason_new"].fillna(""),
            fails=fails,
        )
    )


def _with_margins(cases: pd.DataFrame) -> pd.DataFrame:
    """Add how far the true time may lie below and above the median, as logarithms of ratios."""
    # A case timed at a low clock might have been faster at the full one: by any amount, if the ratio is unknown.
    slowed = cases["flags"].str.contains(_SLOW_CLOCK_FLAGS)
    clock = cases["clock_ratio"].clip(upper=1).fillna(0).where(slowed, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        below = np.log(cases["median_us"] / (cases["ci_low_us"].clip(lower=0) * clock))
        above = np.log(cases["ci_high_us"] / cases["median_us"])
    return cases.assign(below=below, above=above)
