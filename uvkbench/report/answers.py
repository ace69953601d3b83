"""The leading cases of each problem, with their figures as text."""

from collections import defaultdict

import numpy as np
import pandas as pd

from uvkbench.analysis.verdict import Standing, has_interval
from uvkbench.report.wording import figure

NOTHING_PASSED = "nothing passed"
NO_AXES = "the only configuration"

_FEW_CASES = 8


def leaders(ranked: pd.DataFrame, most_ties: int | None) -> pd.DataFrame:
    """For each device, the case with the least time and then those tied with it, with their figures as text.

    A problem of few cases lists them all, unless `most_ties` is 0. `place` counts from 0 on each device, `others` is
    how many cannot be told from the first, and `unlisted` how many ties were left out, on a device's last line.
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
    rate, unit = rates(cases)
    details = zip((_figures(rate) + " " + unit).str.strip(), _shares(cases), cases["cache_note"], strict=True)
    return cases[["question", "contest", "software", "target_name", "gives_up"]].assign(
        place=place,
        others=cases["contest"].map((ranked["contends"] & ~ranked["best"]).groupby(contest).sum()),
        unlisted=unlisted,
        verdict=_verdicts(cases).where(timed, NOTHING_PASSED),
        configuration=cases["configuration"].replace("", NO_AXES).where(timed, ""),
        median=_figures(cases["median_us"]),
        interval=interval.where(has_interval(cases), ""),
        details=[", ".join(filter(None, parts)) for parts in details],
        flags=cases["flags"].where(timed, ""),
    )


def _verdicts(cases: pd.DataFrame) -> pd.Series:
    """A slower case says by how much, unless the least time is 0."""
    slower = cases[(cases["verdict"] == Standing.SLOWER) & np.isfinite(cases["slowdown"])]
    return cases["verdict"].mask(cases.index.isin(slower.index), _figures(slower["slowdown"]) + "× slower")


def rates(cases: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The rate that matters most for each case, and its unit. A case with no rate has the unit ""."""
    known = {
        "ns/step": cases["step_ns"],
        "GB/s": cases["gbytes_per_s"].where(cases["share_of"].isin(["", "memory"])),
        "Gop/s": cases["gops_per_s"],
    }
    is_known = [rate.notna() for rate in known.values()]
    rate, unit = np.select(is_known, list(known.values()), np.nan), np.select(is_known, list(known), "")
    return pd.Series(rate, index=cases.index), pd.Series(unit, index=cases.index, dtype="str")


def _shares(cases: pd.DataFrame) -> list[str]:
    pairs = zip(cases["share"].tolist(), cases["share_of"].tolist(), strict=True)
    return [f"{_percent(share)} of {roof} peak" if roof else "" for share, roof in pairs]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def default_standings(ranked: pd.DataFrame) -> pd.DataFrame:
    """The cases that `measure` runs when given no axes, with `standing`: how each did, in a few words."""
    cases = ranked[ranked["is_family_default"].eq(1).fillna(False).astype(bool)].drop_duplicates("contest")
    standing = (_verdicts(cases) + ", " + _figures(cases["median_us"]) + " µs").where(
        cases["median_us"].notna(), cases["status"]
    )
    return cases[["question", "contest", "target_name", "configuration", "best"]].assign(standing=standing)


def variant_notes(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """By benchmark and variant, the first note that any row has."""
    noted = rows.loc[rows["variant_note"] != "", ["benchmark", "variant", "variant_note"]]
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for benchmark, variant, note in noted.drop_duplicates(["benchmark", "variant"]).to_numpy().tolist():
        notes[benchmark][variant] = note
    return notes


def _figures(column: pd.Series) -> pd.Series:
    return pd.Series([figure(value) for value in column.tolist()], index=column.index, dtype="str")
