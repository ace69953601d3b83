"""The grid: a table of a problem's times by subgroup size and `local_size`."""

import math
from collections import defaultdict

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Status
from uvkbench.report.tables import Table
from uvkbench.report.wording import figure, listed, short_name
from uvkbench.results.axes import column_text

CAPTION = "The least median in µs at each subgroup size (rows) and local_size (columns):"

_MARKS = {Standing.BEST: "*", Standing.TIED: "=", Standing.TOO_NOISY: "?"}
_MEANINGS = {
    "*": "best on its device",
    "=": "tied for the least time",
    "?": "too noisy to rank",
    "!": "flagged",
    "+": "that another case there failed",
    "n/a": "unsupported",
}


def with_grid_places(ranked: pd.DataFrame) -> pd.DataFrame:
    """Add `lanes_text` and `local_size_text`, which name the row and the column of each case in its grid."""
    # A case that never ran saw no subgroup size. It belongs in the line of its neighbours.
    usual = ranked["lanes"].where(ranked["subgroup_size"].isna()).groupby(ranked["contest"]).transform("max")
    ran_at = ranked["lanes"].where(ranked["median_us"].notna() | ranked["subgroup_size"].notna())
    lanes = pd.Series(column_text(ran_at.fillna(usual)), index=ranked.index, dtype="str")
    pins = ranked["subgroup_size"].notna()
    beside_pinned = ~pins & pins.groupby(ranked["contest"]).transform("any")
    return ranked.assign(
        lanes_text=lanes.mask(beside_pinned, (lanes + " auto").str.strip()),
        local_size_text=pd.Series(column_text(ranked["local_size"]), index=ranked.index, dtype="str"),
    )


def grids(ranked: pd.DataFrame, *, by_variant: bool) -> dict[int, Table]:
    """A grid for each problem that has several cells on some device. A cell shows the fastest of its cases."""
    cases = with_grid_places(ranked)
    cases = cases.assign(device=pd.factorize(cases["contest"])[0], variant=cases["variant"] if by_variant else "")
    place = ["question", "variant", "device", "target_name", "lanes_text", "local_size_text"]
    cell = cases.groupby(place, sort=False).ngroup()
    failure = pd.Series("", index=cases.index)
    for status in (Status.ERROR, Status.WRONG):
        failure = failure.mask((cases["status"] == status).groupby(cell).transform("any"), status.value)
    # An unproven case must not stand in front of one that passed.
    ordered = cases.assign(failure=failure, unproven=cases["verdict"].isin([Standing.UNPROVEN, Standing.UNTIMED]))
    shown = ordered.sort_values(["unproven", "median_us"], kind="stable").drop_duplicates(place)
    shown = shown[shown["question"].isin(shown["question"][shown["device"].duplicated()])]

    lines: dict[int, dict[tuple[str, int, str, str], dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    columns = [*place, "median_us", "status", "verdict", "flags", "failure"]
    for question, variant, device, name, lanes, size, *case in shown[columns].to_numpy(dtype=object).tolist():
        lines[question][variant, device, name, lanes][size or "none"] = _cell_text(*case)
    return {question: _table(cells) for question, cells in lines.items()}


def _table(lines: dict[tuple[str, int, str, str], dict[str, str]]) -> Table:
    sizes = sorted({size for cells in lines.values() for size in cells}, key=natural_key)
    order = sorted(lines, key=lambda line: (*line[:2], natural_key(line[3])))
    rows = [[line[0], short_name(line[2]), line[3], *(lines[line].get(size, "") for size in sizes)] for line in order]
    return Table(["variant", "device", "subgroup size", *sizes], rows, sizes)


def key(tables: list[Table]) -> list[str]:
    """A sentence that explains the marks which these tables use."""
    cells = " ".join(cell for table in tables for row in table.rows for cell in row[3:])
    marks = [f"{mark} means {meaning}" for mark, meaning in _MEANINGS.items() if mark in cells]
    return [f"In a grid, {listed(marks, len(marks))}."] if marks else []


def _cell_text(median_us: float, status: str, verdict: Standing, flags: str, failure: str) -> str:
    if math.isnan(median_us):
        return failure or ("n/a" if status == Status.UNSUPPORTED else "-")
    return _MARKS.get(verdict, "") + figure(median_us) + "!" * bool(flags) + (f"+{failure}" if failure else "")
