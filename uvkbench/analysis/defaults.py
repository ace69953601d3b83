"""Which configuration is a problem's default, and which stand in for it. No time has a say in this."""

import numpy as np
import pandas as pd


def default_places(rows: pd.DataFrame) -> pd.Series:
    """A key that sorts a problem's configurations: negative for its default, and then the order of the sweep.

    The rows are as `describe` gives them. Pinning a subgroup size does not make another configuration.
    """
    marked = rows["is_default"].eq(1).fillna(False).astype(bool)
    place = rows["source_row"] - np.where(marked, len(rows), 0)
    return place.groupby([rows["question"], rows["unpinned"]]).transform("min")
