"""Name each row's place in its sweep, such as "dtype=f32 n=4096"."""

from collections.abc import Collection

import numpy as np
import pandas as pd

# Times taken under different conditions are never ranked or compared together.
CONDITIONS = ["timer", "clocks", "cache"]


def cell_text(value: object) -> str:
    """One spelling per value, so that 32 and 32.0 are the same point on an axis."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def column_text(column: pd.Series, prefix: str = "") -> np.ndarray:
    """Each cell as text after `prefix`, or "" where it is empty."""
    codes, distinct = pd.factorize(column)
    texts = [prefix + cell_text(value) if value != "" else "" for value in distinct.tolist()]
    return np.array([*texts, ""], dtype=object)[codes]


def axes_text(frame: pd.DataFrame, listed: pd.Series, without: Collection[str] = ()) -> pd.Series:
    """For each row, `name=value` for the axes that `listed` names. The order does not depend on the list's."""
    texts = np.full(len(frame), "", dtype=object)
    for names, rows in listed.groupby(listed.to_numpy()).indices.items():
        axes = sorted(set(str(names).split()) - {*without, *CONDITIONS}, key=_reading_order)
        if axes:
            texts[rows] = _points_text([column_text(frame[axis].iloc[rows], f"{axis}=") for axis in axes])
    return pd.Series(texts, index=frame.index, dtype="str")


def _points_text(columns: list[np.ndarray]) -> list[str]:
    """Equal rows share one string, which also makes every later grouping faster."""
    points = list(zip(*columns, strict=True))
    texts = {point: " ".join(filter(None, point)) for point in set(points)}
    return [texts[point] for point in points]


def case_text(frame: pd.DataFrame) -> pd.Series:
    """Every axis of each row, and its input file."""
    return axes_text(frame, frame["problem_axes"] + " input " + frame["tunable_axes"])


def _reading_order(axis: str) -> tuple[int, str]:
    return {"variant": -4, "local_size": -3, "subgroup_size": -2, "dtype": -1, "n": 1}.get(axis, 0), axis
