"""Pick out the cases that a report names for each problem, and put their figures and verdicts into words."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from uvkbench.analysis.verdict import Standing, has_interval
from uvkbench.model.status import Status
from uvkbench.report.wording import figure, times_as

NOTHING_PASSED = "nothing passed"
NO_AXES = "the only configuration"
# What became of one case, and of several.
OUTCOMES: dict[str, tuple[str, str]] = {
    Status.OK: ("was timed", "were timed"),
    Standing.UNTIMED: ("passed but has no time", "passed but have no time"),
    Status.WRONG: ("gave a wrong result", "gave a wrong result"),
    Status.ERROR: ("failed to run", "failed to run"),
    Status.UNSUPPORTED: ("was unsupported", "were unsupported"),
}
# The verdicts that need other words in a sentence than in a table's cell.
_VERDICT_PHRASES: dict[str, str] = {
    Standing.BEST: "the best",
    Standing.TOO_NOISY: "too noisy to rank",
    Standing.ALONE: "it has no rival",
    Standing.UNPROVEN: "not shown to be right",
}

_FEW_CASES = 8


def leaders(ranked: pd.DataFrame, most_ties: int | None) -> pd.DataFrame:
    """For each device, the case with the least time and then those tied with it, with their figures as text.

    At most `most_ties` ties are listed. With None, every case that was not shown to be slower is. A problem of few
    cases lists them all, unless `most_ties` is 0.
    `place` counts from 0 on each device, and `others` is how many cases cannot be told from the first. `unlisted`, on
    a device's last line, is how many ties were left out.
    """
    contest, timed = ranked["contest"], ranked["median_us"].notna()
    few = timed & (timed.groupby(ranked["question"]).transform("sum") <= _FEW_CASES) & (most_ties != 0)
    follows = ranked["contends"] if most_ties is None else ranked["verdict"] == Standing.TIED
    keys = pd.DataFrame({"device": pd.factorize(contest)[0], "behind": ~ranked["best"], "time": ranked["median_us"]})
    keys = keys.sort_values(list(keys.columns))
    keys = keys[~keys["device"].duplicated() | (follows | few)[keys.index]]
    place = keys.groupby("device").cumcount()
    unlisted = pd.Series(0, index=place.index)
    if most_ties is not None:
        cut = ~few[place.index]
        unlisted = (place.groupby(keys["device"]).transform("max") - place).where(cut & (place == most_ties), 0)
        place = place[~cut | (place <= most_ties)]
    cases = ranked.loc[place.index]
    timed = timed[place.index]
    interval = _figures(cases["ci_low_us"]) + " – " + _figures(cases["ci_high_us"])
    return cases[["question", "contest", "software", "target_name", "gives_up"]].assign(
        place=place,
        others=cases["contest"].map((ranked["contends"] & ~ranked["best"]).groupby(contest).sum()),
        unlisted=unlisted,
        verdict=verdict_texts(cases).where(timed, NOTHING_PASSED),
        configuration=cases["configuration"].replace("", NO_AXES).where(timed, ""),
        median=_figures(cases["median_us"]),
        interval=interval.where(has_interval(cases), ""),
        throughput=throughputs(cases),
        flags=cases["flags"].where(timed, ""),
    )


def verdict_texts(cases: pd.DataFrame) -> pd.Series:
    """Each case's verdict for a table. A slower case says by how much, unless the least time is 0."""
    slower = cases[(cases["verdict"] == Standing.SLOWER) & np.isfinite(cases["slowdown"])]
    return cases["verdict"].mask(cases.index.isin(slower.index), _figures(slower["slowdown"]) + "× slower")


def verdict_phrase(verdict: str) -> str:
    return _VERDICT_PHRASES.get(verdict, verdict)


def throughputs(cases: pd.DataFrame) -> list[str]:
    """For each case, the rate that matters most and its share of the peak, as in "794 GB/s, 79% of memory peak"."""
    known = {
        "ns/step": cases["step_ns"],
        "GB/s": cases["gbytes_per_s"].where(cases["share_of"].isin(["", "memory"])),
        "Gop/s": cases["gops_per_s"],
    }
    is_known = [rate.notna() for rate in known.values()]
    rates, units = np.select(is_known, list(known.values()), np.nan), np.select(is_known, list(known), "")
    columns = (column.tolist() for column in (rates, units, cases["share"], cases["share_of"], cases["cache_note"]))
    return [
        ", ".join(filter(None, [unit and f"{figure(rate)} {unit}", peak and f"{_percent(share)} of {peak} peak", note]))
        for rate, unit, share, peak, note in zip(*columns, strict=True)
    ]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def default_standings(ranked: pd.DataFrame) -> pd.DataFrame:
    """The cases that `measure` runs when given no axes. `standing` says how each did, as in "takes 5.00 µs (tied)"."""
    cases = ranked[ranked["is_family_default"].eq(1).fillna(False).astype(bool)].drop_duplicates("contest")
    columns = (cases[name].tolist() for name in ("status", "median_us", "verdict", "slowdown"))
    standings = list(map(_default_standing, *columns))
    return cases[["question", "contest", "target_name", "configuration", "best"]].assign(standing=standings)


def _default_standing(status: str, median_us: float, verdict: str, slowdown: float) -> str:
    if np.isnan(median_us):
        return OUTCOMES[Standing.UNTIMED if status == Status.OK else status][0]
    is_slower = verdict == Standing.SLOWER and np.isfinite(slowdown)
    comparison = f"{times_as(slowdown)} as long as the best" if is_slower else verdict_phrase(verdict)
    return f"takes {figure(median_us)} µs ({comparison})"


def where_wrong(ranked: pd.DataFrame) -> dict[tuple[int, str], list[str]]:
    """The devices on which each configuration gave a wrong result, by its `question` and `unpinned`."""
    found = defaultdict(list)
    wrong = ranked.loc[ranked["status"] == Status.WRONG, ["question", "unpinned", "target_name", "subgroup_size"]]
    for question, unpinned, device, size in wrong.drop_duplicates().to_numpy().tolist():
        found[question, unpinned].append(device if pd.isna(size) else f"{device} at subgroup size {size}")
    return found


def variant_notes(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """By benchmark and variant, the first note that any row has."""
    noted = rows.loc[rows["variant_note"] != "", ["benchmark", "variant", "variant_note"]]
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for benchmark, variant, note in noted.drop_duplicates(["benchmark", "variant"]).to_numpy().tolist():
        notes[benchmark][variant] = note
    return notes


def records_by(rows: pd.DataFrame, column: str) -> dict[int, list[Mapping[Any, Any]]]:
    """The rows as mappings, grouped by their number in `column`. A number that no row has gives an empty list."""
    found: dict[int, list[Mapping[Any, Any]]] = defaultdict(list)
    for row in rows.to_dict("records"):
        found[row[column]].append(row)
    return found


def _figures(column: pd.Series) -> pd.Series:
    return pd.Series([figure(value) for value in column.tolist()], index=column.index, dtype="str")
