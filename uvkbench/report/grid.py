"""The cells of a table of time by variant, `local_size` and subgroup size."""

import pandas as pd

from uvkbench.report.wording import figure
from uvkbench.results.axes import column_text

KEY = "* best on its device, = tied with the best, ! flagged, +wrong or +error: another case of this cell failed"

_CELL = ["contest", "variant", "lanes_text", "local_size_text"]


def with_grid_places(ranked: pd.DataFrame) -> pd.DataFrame:
    """Add `lanes_text` and `local_size_text`."""
    # A case that never ran saw no subgroup size. It belongs in the line of its neighbours.
    usual = ranked["lanes"].where(ranked["subgroup_size"].isna()).groupby(ranked["contest"]).transform("max")
    lanes = pd.Series(column_text(ranked["lanes"].fillna(usual)), index=ranked.index, dtype="str")
    pins = ranked["subgroup_size"].notna()
    beside_pinned = ~pins & pins.groupby(ranked["contest"]).transform("any")
    return ranked.assign(
        lanes_text=lanes.mask(beside_pinned, (lanes + " auto").str.strip()),
        local_size_text=pd.Series(column_text(ranked["local_size"]), index=ranked.index, dtype="str"),
    )


def grid_cells(ranked: pd.DataFrame) -> pd.DataFrame:
    """In each cell, the best case over the remaining tunable axes, with its `cell_text`."""
    cases = with_grid_places(ranked)
    cell = cases.groupby(_CELL, sort=False).ngroup()
    failure = pd.Series("", index=cases.index)
    for status in ("error", "wrong"):
        failure = failure.mask((cases["status"] == status).groupby(cell).transform("any"), status)
    order = cases["median_us"].sort_values(kind="stable").index
    shown = cases.loc[order[~cell[order].duplicated()].sort_values()]
    columns = [shown[name].tolist() for name in ("median_us", "status", "best", "tied", "flags")]
    texts = [_cell_text(*case) for case in zip(*columns, failure[shown.index].tolist(), strict=True)]
    return shown.assign(cell_text=pd.Series(texts, index=shown.index, dtype="str"))


def _cell_text(median_us: float, status: str, best: bool, tied: bool, flags: str, failure: str) -> str:
    time = figure(median_us)
    if not time:
        return failure or ("no time" if status == "ok" else status)
    mark = "*" if best else "=" if tied else ""
    return mark + time + ("!" if flags else "") + (f" +{failure}" if failure else "")
