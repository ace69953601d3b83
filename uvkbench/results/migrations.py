"""Fill in what the files of earlier releases do not say."""

import pandas as pd

# The built-in cases that gave something up before rows said so. This describes stored files, so it never changes.
_GAVE_UP: list[tuple[str, dict[str, list[str]]]] = [
    ("ordering between dispatches", {"benchmark": ["fence"], "op": ["boundary"], "variant": ["independent"]}),
    ("accuracy and infinities", {"benchmark": ["conv2d"], "variant": ["winograd"]}),
    ("accuracy and infinities", {"benchmark": ["quantized_matvec"], "variant": ["dot"]}),
    ("repeatable rounding", {"benchmark": ["scan"], "dtype": ["f32"], "variant": ["lookback"]}),
    (
        "repeatable rounding",
        {
            "benchmark": ["reduce"],
            "op": ["sum"],
            "dtype": ["f32"],
            "variant": ["atomic", "global_atomic", "float_atomic"],
        },
    ),
]


def with_gives_up(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of one file, with the column `gives_up` even if the file is older than that column."""
    if "gives_up" in frame:
        return frame
    column = pd.Series("", index=frame.index, dtype="str")
    for words, cells in _GAVE_UP:
        column = column.mask(frame.reindex(columns=list(cells)).isin(cells).all(axis=1), words)
    return frame.assign(gives_up=column)
