"""CSV files for spreadsheets and scripts."""

from collections.abc import Iterable

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.results.axes import CONDITIONS
from uvkbench.results.privacy import without_home
from uvkbench.results.schema import guard_text
from uvkbench.results.writing import csv_lines


def as_csv(frame: pd.DataFrame) -> str:
    """The frame, with no text that a spreadsheet would run as a formula."""
    guarded = frame.copy()
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            cells = [guard_text(cell) if isinstance(cell, str) else cell for cell in frame[name].tolist()]
            guarded[name] = pd.Series(cells, index=frame.index, dtype=object)
    # CRLF makes the writer quote a lone carriage return too.
    return guarded.rename(columns=guard_text).to_csv(index=False, lineterminator="\r\n")


def shareable_csv(rows: Iterable[Iterable[object]]) -> str:
    """The rows, with `~` for the home folder and no text that a spreadsheet would run as a formula."""
    return csv_lines(
        (guard_text(without_home(cell)) if isinstance(cell, str) else cell for cell in row) for row in rows
    )


def wide_table(frame: pd.DataFrame, ranked: pd.DataFrame) -> pd.DataFrame:
    """A line per case and a column per device, holding the median in µs, or the status of a case with no time."""
    listed = " ".join(pd.concat([ranked["problem_axes"], ranked["tunable_axes"]]).unique()).split()
    apart = ["gives_up"] if ranked["gives_up"].ne("").any() else []
    axes = list(dict.fromkeys(["benchmark", *listed, *apart, "input", *CONDITIONS]))
    line = ranked.groupby(["question", "configuration"], sort=False).ngroup()
    cells = ranked["median_us"].astype(object).where(ranked["median_us"].notna(), ranked["status"])
    times = pd.DataFrame({"line": line, "device": ranked["target"] + " median_us", "cell": cells})
    wide = times.pivot(index="line", columns="device", values="cell")
    labels = frame[axes].iloc[ranked["source_row"].tolist()].set_axis(line)
    return labels[~labels.index.duplicated()].join(wide[sorted(wide.columns, key=natural_key)])
