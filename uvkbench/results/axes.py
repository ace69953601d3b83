"""Name each row's place in its sweep, such as "dtype=f32 n=4096"."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from uvkbench.results.schema import COLUMNS

# For files that do not list their axes.
DEFAULT_AXES = {"problem_axes": "dtype n", "tunable_axes": "variant local_size subgroup_size"}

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
            texts[rows] = _points_text(frame[axes].iloc[rows])
    return pd.Series(texts, index=frame.index, dtype="str")


def _points_text(points: pd.DataFrame) -> np.ndarray:
    """Equal rows share one string, which also makes every later grouping faster."""
    point = points.groupby(list(points.columns), dropna=False, sort=False).ngroup()
    _, first, place = np.unique(point, return_index=True, return_inverse=True)
    cells = zip(*(column_text(column, f"{axis}=") for axis, column in points.iloc[first].items()), strict=True)
    return np.array([" ".join(filter(None, row)) for row in cells], dtype=object)[place]


def case_text(frame: pd.DataFrame) -> pd.Series:
    """Every axis of each row, and its input file."""
    return axes_text(frame, frame["problem_axes"] + " input " + frame["tunable_axes"])


def with_text_restored(frame: pd.DataFrame) -> pd.DataFrame:
    """An older file does not say that "1.0" was text. Where other rows do, its number takes their spelling."""
    unmarked = frame["text_axes"] == ""
    if not unmarked.any():
        return frame
    restored = {}
    for axis in set(" ".join(frame["text_axes"].unique()).split()).intersection(frame.columns) - COLUMNS.keys():
        cells = list(zip(frame["benchmark"].tolist(), frame[axis].tolist(), strict=True))
        spellings: dict[tuple[str, object], list[str]] = defaultdict(list)
        for benchmark, cell in set(cells):
            # Any other spelling, such as "1.10", shows by itself that it is text.
            if isinstance(cell, str) and is_plain_number(cell):
                spellings[benchmark, float(cell)].append(cell)
        only = {key: texts[0] for key, texts in spellings.items() if len(texts) == 1}
        values = [only.get(key, key[1]) if old else key[1] for key, old in zip(cells, unmarked.tolist(), strict=True)]
        restored[axis] = pd.Series(values, index=frame.index, dtype=object)
    return frame.assign(**restored)


def is_plain_number(text: str) -> bool:
    """Whether Python spells some number just so, as it does those that a run writes."""
    try:
        return text == str(float(text)) or text == str(int(text))
    except ValueError:
        return False


def _reading_order(axis: str) -> tuple[int, str]:
    return {"variant": -4, "local_size": -3, "subgroup_size": -2, "dtype": -1, "n": 1}.get(axis, 0), axis
