"""Match the cases of two sets of runs, and judge each change in time."""

import numpy as np
import pandas as pd

from uvkbench.analysis.cases import natural_order, pool
from uvkbench.analysis.verdict import Change, change, flagged, ratio_range_across_runs
from uvkbench.model.status import UNPROVEN, Status
from uvkbench.results.axes import CONDITIONS, case_text
from uvkbench.results.migrations import with_text_restored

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

# Two runs on one card agree within 1%. Two cards of one model differ by more, and older files name no card.
_THRESHOLD_ON_ONE_CARD = 0.01
_THRESHOLD = 0.02

_KEPT = [
    *("status", "reason", "flags", "device", "label", "machine_id", "kernel_digest", "sent"),
    *("median_us", "least_us", "most_us", "sampling_error", "run_count", "host_unrest"),
]


def default_threshold(old: pd.DataFrame, new: pd.DataFrame) -> float:
    machines = set(old["machine_id"])
    return _THRESHOLD_ON_ONE_CARD if "" not in machines and machines == set(new["machine_id"]) else _THRESHOLD


def pair_devices(old: pd.DataFrame, new: pd.DataFrame) -> dict[str, str]:
    """Map each old device name to the same new one. If just one is left over on each side, those two are paired."""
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
    nouns = {"label": "Label", "driver": "Driver", "backend": "Back end"}
    nouns |= {"timer": "Timer", "clocks": "Clock mode", "cache": "Cache mode"}
    for before, after in pairs.items():
        if before != after:
            changes.append(f"Device changed: {before} to {after}")
        sides = old[old["device"] == before], new[new["device"] == after]
        machines = [set(side["machine_id"]) - {""} for side in sides]
        if before == after and len(machines[0] | machines[1]) > 1 and machines[0] != machines[1]:
            changes.append(
                f"The runs on {after} come from different machines, which may differ in speed by themselves."
            )
        for column, noun in nouns.items():
            was, now = (", ".join(sorted(set(side[column]) - {""})) or "not recorded" for side in sides)
            if was != now:
                changes.append(f"{noun} changed on {after}: {was} to {now}")
    return changes


def compare(old: pd.DataFrame, new: pd.DataFrame, threshold: float | None = None) -> pd.DataFrame:
    """A row per case of either side, with its `verdict`, and `fails` where that should stop a merge.

    A side may hold several runs. `ratio` is the new time over the old, within `ratio_low` and `ratio_high`.
    `threshold` is a fraction.
    """
    threshold = default_threshold(old, new) if threshold is None else threshold
    both, key = _matched(old, new)
    before, after = (both[[f"{name}_{side}" for name in _KEPT]].set_axis(_KEPT, axis=1) for side in ("old", "new"))
    was, now = before["status"], after["status"]
    timed = (was == Status.OK) & (now == Status.OK) & (before["median_us"] > 0) & (after["median_us"] > 0)
    ratio = (after["median_us"] / before["median_us"]).where(timed)
    low, high = (bound.where(timed) for bound in ratio_range_across_runs(after, before))
    precise = np.fmax(before["sampling_error"], after["sampling_error"]) <= np.log1p(threshold)

    rules = {
        "newly wrong": (now == Status.WRONG) & (was != Status.WRONG),
        "appeared": was.isna(),
        "vanished": now.isna(),
        "stopped passing": (was == Status.OK) & (now != Status.OK),
        "started passing": (was != Status.OK) & (now == Status.OK),
        "untimed": now != Status.OK,
    }
    changed = change(ratio, low, high, threshold, precise)
    unearned = (changed == Change.FASTER) & flagged(after.fillna({"flags": ""}), UNPROVEN)
    in_time = changed.mask(unearned, Change.INCONCLUSIVE.value).to_numpy(dtype=str)
    verdict = pd.Series(np.select(list(rules.values()), list(rules), default=in_time), dtype="str")
    # Another device may fairly lack what the old one had.
    lost_support = (now == Status.UNSUPPORTED) & (before["device"] != after["device"])
    fails = verdict.isin([Change.SLOWER, "newly wrong"]) | ((verdict == "stopped passing") & ~lost_support)
    # A case that fails before its timer is settled may not match its old row.
    fails |= (verdict == "appeared") & (now == Status.ERROR)
    digests = both[["kernel_digest_old", "kernel_digest_new"]]
    kernel = (before["kernel_digest"] == after["kernel_digest"]).map({True: "unchanged", False: "changed"})
    sides = {"old": before, "new": after}
    return (
        both[key]
        .rename(columns={"paired_device": "device"})
        .assign(
            verdict=verdict,
            old_us=before["median_us"].where(was == Status.OK),
            new_us=after["median_us"].where(now == Status.OK),
            ratio=ratio,
            ratio_low=low,
            ratio_high=high,
            **{f"{side}_{name}": rows[name].fillna("") for name in ("status", "flags") for side, rows in sides.items()},
            reason=after["reason"].fillna(""),
            fails=fails,
            **{f"{side}_label": rows["label"].fillna("") for side, rows in sides.items()},
            **{f"{side}_runs": rows["run_count"].fillna(0).astype(int) for side, rows in sides.items()},
            kernel=kernel.where(digests.fillna("").ne("").all(axis=1), ""),
        )
    )


def _matched(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each old case beside its new one, and the columns that name the pair."""
    rows = with_text_restored(pd.concat([old, new], ignore_index=True))
    is_new = pd.Series(rows.index >= len(old))
    device = rows["device"].where(is_new, rows["device"].replace(pair_devices(old, new)))
    # Where this agrees, the same driver was sent the very same work. Older files do not say.
    sent = rows["job_fingerprint"].str.cat(rows[["device", "driver", "backend"]], sep="\n")
    rows["sent"] = sent.where(rows["job_fingerprint"] != "", "")
    rows = rows.assign(case=case_text(rows), paired_device=device + _machine_suffixes(rows, device, is_new))
    sides = [rows[~is_new], rows[is_new]]
    key = ["benchmark", "case", *CONDITIONS, "paired_device"]
    # A change of back end is a change to judge, unless one side holds a case under both.
    if any((side.groupby([*key, "label"])["backend"].nunique() > 1).any() for side in sides):
        key.append("backend")
    before, after = (
        pool(side, [*key, "label"], errors_count=side is sides[1])[[*key, *_KEPT]].reset_index(names="row")
        for side in sides
    )
    pairs = _with_labels_paired(before, after, key)
    lone = [
        side[~side["row"].isin(pairs[f"row{suffix}"])].rename(columns={name: name + suffix for name in _KEPT})
        for side, suffix in ((before, "_old"), (after, "_new"))
    ]
    both = pd.concat([pairs, *lone], ignore_index=True).fillna({"label_old": "", "label_new": ""})
    return both.sort_values([*key, "label_new", "label_old"], key=natural_order, ignore_index=True), key


def _machine_suffixes(rows: pd.DataFrame, device: pd.Series, is_new: pd.Series) -> pd.Series:
    """A machine that is on both sides is compared with itself. The others count as one device, as CI runners should."""
    machine = rows["machine_id"]
    on_both_sides = (machine != "") & (is_new.groupby([device, machine]).transform("nunique") == 2)
    several = machine.groupby(device).transform("nunique") > 1
    return (" [machine " + machine + "]").where(on_both_sides & several, "")


def _with_labels_paired(before: pd.DataFrame, after: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Pair each case's old rows with its new ones, which differ by label.

    Equal labels pair up first, and the rest by their order if as many are left on each side. If one side has only one
    label, that is paired with every label of the other.
    """
    pairs = before.merge(after, on=key, suffixes=("_old", "_new"))
    same = pairs["label_old"] == pairs["label_new"]
    left = ~pairs["row_old"].isin(pairs["row_old"][same]) & ~pairs["row_new"].isin(pairs["row_new"][same])
    case = pairs.groupby(key, sort=False).ngroup()
    alone = (pairs[["row_old", "row_new"]].groupby(case).transform("nunique") == 1).any(axis=1)
    old, new = (pairs[name].where(left).groupby(case).rank(method="dense") for name in ("label_old", "label_new"))
    as_many = old.groupby(case).transform("max") == new.groupby(case).transform("max")
    return pairs[same | alone | ((old == new) & as_many)]
