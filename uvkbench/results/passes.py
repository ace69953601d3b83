"""The rows of `passes.csv`: one for each case and pass. docs/passes.md describes the columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from uvkbench.results.schema import Row

PASSES = "passes.csv"

_LEADING = ("run_id", "label", "device", "backend", "benchmark")
# What the passes add to their case's cells.
OWN_COLUMNS: dict[str, type] = {
    "pass": str,
    **dict.fromkeys(("median_us", "share", "low_us", "high_us", "kernel_us"), float),
}
_TRAILING = ("subgroup_size_measured", "input", "text_axes", "problem_axes", "tunable_axes", "schema_version")
# An axis that has the name of one of OWN_COLUMNS is stored with this prefix.
AXIS_PREFIX = "axis_"


class PassTime(NamedTuple):
    """The time of one pass, in the order of OWN_COLUMNS. `share` is its fraction of the sum of all the passes."""

    name: str
    median_us: float
    share: float
    low_us: float | None
    high_us: float | None


def adds_up(total_us: float, kernel_us: float) -> bool:
    """Whether the passes together take what their kernel does, to within a tenth."""
    return abs(total_us - kernel_us) <= 0.1 * kernel_us


def pass_header(names: Iterable[str]) -> list[str]:
    """The fixed columns, with the axes among `names` before `pass`."""
    axes = dict.fromkeys(name for name in names if name not in (*_LEADING, *OWN_COLUMNS, *_TRAILING))
    return [*_LEADING, *axes, *OWN_COLUMNS, *_TRAILING]


def pass_rows(case: Row, passes: Sequence[PassTime]) -> list[Row]:
    """The rows of `passes.csv` for one case, which is a row of `results.csv`."""
    shared = {name: case.get(name) for name in (*_LEADING, *_TRAILING)} | {"kernel_us": case.get("median_us")}
    for axis in f"{case['problem_axes']} {case['tunable_axes']} cache".split():
        shared[AXIS_PREFIX * (axis in OWN_COLUMNS) + axis] = case.get(axis)
    return [shared | dict(zip(OWN_COLUMNS, one, strict=False)) for one in passes]


def with_own_axes(row: Row) -> Row:
    """A row of passes, with each axis under the name that it has in `results.csv`."""
    return {**row, **{name: row.get(AXIS_PREFIX + name) for name in OWN_COLUMNS}}
