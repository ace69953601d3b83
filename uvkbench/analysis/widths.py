"""Which subgroup size is fastest, on a device that ran a problem at several."""

import pandas as pd

from uvkbench.analysis.verdict import RANGE, Standing, ratio_range, standing

_CHIP = ["question", "chip"]
_PLACE = [*_CHIP, "lanes", "unpinned"]
_COLUMNS = [*_CHIP, "target_name", "lanes", "ratio", "verdict", "is_tried"]


def width_standings(ranked: pd.DataFrame) -> pd.DataFrame:
    """A row for each problem, chip and subgroup size, for the fastest verified case at that size, least time first.

    Columns: question, chip, target_name, lanes, ratio (its time over the first's), verdict (against the first) and
    is_tried (whether the first's configuration was tried at this size too).
    """
    proven = ~ranked["verdict"].isin([Standing.UNPROVEN, Standing.UNTIMED]) & (ranked["median_us"] > 0)
    cases = ranked.loc[proven & ranked["lanes"].notna(), [*_PLACE, "target_name", "best", "verdict", *RANGE]]
    cases = cases[cases.groupby(_CHIP)["lanes"].transform("nunique") > 1]
    if cases.empty:
        return cases.reindex(columns=_COLUMNS)
    cases = cases.sort_values("median_us", kind="stable").drop_duplicates([*_CHIP, "lanes"])
    first = cases.loc[cases.groupby(_CHIP)["median_us"].transform("idxmin")].set_axis(cases.index)
    # Beside its own device's best a case already has a verdict, which uses the races of all the runs.
    is_ranked = first["best"] & (first["target_name"] == cases["target_name"])
    verdict = cases["verdict"].where(is_ranked, standing(*ratio_range(cases, first)))
    wanted = cases[_PLACE].assign(unpinned=first["unpinned"])
    is_tried = pd.MultiIndex.from_frame(wanted).isin(pd.MultiIndex.from_frame(ranked[_PLACE]))
    return cases.assign(ratio=cases["median_us"] / first["median_us"], verdict=verdict, is_tried=is_tried)[_COLUMNS]
