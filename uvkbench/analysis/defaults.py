"""Which configuration is a problem's default, and which stand in for it. No time has a say in this."""

import numpy as np
import pandas as pd

from uvkbench.kernels import find_family
from uvkbench.model.family import defaults


def default_places(rows: pd.DataFrame) -> pd.Series:
    """A key that sorts a problem's configurations: negative for its default, and then the order of the sweep.

    The rows are as `describe` gives them. Pinning a subgroup size does not make another configuration.
    """
    marked = rows["is_default"].eq(1).fillna(False).astype(bool)
    unsaid = ~marked.groupby(rows["question"]).transform("any")
    marked |= rows.index.isin(_as_a_run_would_mark(rows[unsaid]))
    place = rows["source_row"] - np.where(marked, len(rows), 0)
    return place.groupby([rows["question"], rows["unpinned"]]).transform("min")


def _as_a_run_would_mark(rows: pd.DataFrame) -> pd.Index:
    """Where no row says so, as in older files: the first of those that agree most with their family's defaults."""
    # A user's benchmark may have a family's name. Rows that name no variant are taken for such a one.
    families = {name: find_family(name) for name in rows["benchmark"][rows["variant"] != ""].unique()}
    usual = {
        name: {f"{axis}={value}" for axis, value in defaults(family).items()} if family else set()
        for name, family in families.items()
    }
    named = list(zip(rows["benchmark"].tolist(), rows["unpinned"].tolist(), strict=True))
    agreement = {(name, axes): len(usual.get(name, set()).intersection(axes.split())) for name, axes in set(named)}
    keys = rows[["question", "source_row"]].assign(disagreement=[-agreement[pair] for pair in named])
    return keys.sort_values(["disagreement", "source_row"]).drop_duplicates("question").index
