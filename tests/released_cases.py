"""The quick preset as commit 049fd13 ran it on lavapipe at 4 lanes."""

from pathlib import Path

import pandas as pd

RECORDED = Path(__file__).parent / "released/quick.csv"
COLUMNS = Path(__file__).parent / "released/quick-columns.txt"


def outcomes(rows):
    """A line per case: what it is, and how it came out."""

    def axes(row):
        names = sorted(f"{row['problem_axes']} {row['tunable_axes']}".split())
        return " ".join(f"{name}={row[name]}" for name in names if pd.notna(row[name]) and row[name] != "")

    return rows.assign(axes=rows.apply(axes, axis=1))[["benchmark", "axes", "backend", "timer", "status"]]
