"""Order a problem's configurations regardless of their times: its default first, then those that may replace it."""

import numpy as np
import pandas as pd


def default_places(rows: pd.DataFrame) -> pd.Series:
    """A key that sorts a problem's configurations: negative for its default, and then the order of the sweep.

    The rows are as `describe` gives them. Configurations that differ only in their subgroup size share a key.
    """
    marked = rows["is_default"].eq(1).fillna(False).astype(bool)
    place = rows["source_row"] - np.where(marked, len(rows), 0)
    return place.groupby([rows["question"], rows["unpinned"]]).transform("min")
