"""The text that `uvkbench compare` prints."""

import math
from collections.abc import Iterator

import pandas as pd

from uvkbench.analysis.comparison import VERDICTS
from uvkbench.report.tables import Block, Heading, Table
from uvkbench.report.wording import counted, figures
from uvkbench.results.axes import CONDITIONS

_NUMERIC = ["old µs", "new µs", "change", "interval"]


def failure(compared: pd.DataFrame) -> str:
    """Why the comparison should stop a merge, or "" if it should not."""
    if compared["fails"].any():
        return _tally(compared[compared["fails"]])
    if not (compared["old_us"].notna() & compared["new_us"].notna()).any():
        return "nothing matches: no case has a time in both runs with the same axes, input, device, timer and modes"
    return ""


def changes(compared: pd.DataFrame, notes: list[str], threshold: float, *, list_all: bool) -> Iterator[Block]:
    yield Heading(1, "uvkbench compare")
    yield from notes
    for verdict in VERDICTS:
        cases = compared[compared["verdict"] == verdict]
        if len(cases) and (list_all or verdict not in ("same", "untimed")):
            yield Heading(3, f"{verdict}: {counted(len(cases), 'case')}")
            yield _table(cases.sort_values("ratio", ascending=verdict == "faster", kind="stable"), compared)
    yield f"{counted(len(compared), 'case')} at a threshold of {threshold * 100:g}%: {_tally(compared) or 'none'}."
    reason = failure(compared)
    yield f"Failed: {reason}." if reason else "Passed."


def _tally(compared: pd.DataFrame) -> str:
    counts = compared["verdict"].value_counts()
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if verdict in counts)


def _table(cases: pd.DataFrame, compared: pd.DataFrame) -> Table:
    varying = [name for name in ("device", "backend", *CONDITIONS) if name in compared and compared[name].nunique() > 1]
    labels = ["old_label", "new_label"] if len(compared[["old_label", "new_label"]].drop_duplicates()) > 1 else []
    bounds = zip(cases["ratio_low"], cases["ratio_high"], strict=True)
    texts = pd.DataFrame(
        {
            **{name: cases[name] for name in ("benchmark", "case", *varying)},
            **{name.replace("_", " "): cases[name] for name in labels},
            "old µs": figures(cases["old_us"]).where(cases["old_us"].notna(), cases["old_status"]),
            "new µs": figures(cases["new_us"]).where(cases["new_us"].notna(), cases["new_status"]),
            "change": cases["ratio"].map(_change),
            "interval": ["" if math.isnan(low) else f"{_change(low)} to {_change(high)}" for low, high in bounds],
            "old flags": cases["old_flags"],
            "new flags": cases["new_flags"],
            "kernel": cases["kernel"],
            "reason": cases["reason"],
        }
    )
    return Table(list(texts.columns), texts.to_numpy(dtype=object).tolist(), _NUMERIC)


def _change(ratio: float) -> str:
    if math.isinf(ratio):
        return "any"
    return "" if math.isnan(ratio) else f"{ratio - 1:+.1%}"
