"""The text that `uvkbench compare` prints."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from uvkbench.analysis.comparison import VERDICTS
from uvkbench.analysis.verdict import Change
from uvkbench.report.tables import Block, Heading, Table
from uvkbench.report.wording import counted, figure
from uvkbench.results.axes import CONDITIONS

_NUMERIC = ["old µs", "new µs", "change", "range of change"]
_UNCLEAR_SHOWN = 5


def failure(compared: pd.DataFrame) -> str:
    """Why the comparison should stop a merge, or "" if it should not."""
    if compared["fails"].any():
        return _tally(compared[compared["fails"]])
    if not (compared["old_us"].notna() & compared["new_us"].notna()).any():
        return "nothing matches: no case has a time in both runs with the same axes, input, device and timing options"
    return ""


def changes(compared: pd.DataFrame, notes: list[str], threshold: float, *, list_all: bool) -> Iterator[Block]:
    yield Heading(1, "uvkbench compare")
    yield from notes
    for verdict in VERDICTS:
        cases = compared[compared["verdict"] == verdict]
        if len(cases) and (list_all or verdict not in (Change.SAME, "untimed")):
            yield Heading(3, f"{verdict}: {counted(len(cases), 'case')}")
            largest_first = cases.loc[
                cases["ratio"].apply(np.log).abs().sort_values(ascending=False, kind="stable").index
            ]
            shown = largest_first if list_all or verdict != Change.INCONCLUSIVE else largest_first.head(_UNCLEAR_SHOWN)
            yield _table(shown, compared)
            if len(shown) < len(cases):
                yield f"Add `--all` to list the other {len(cases) - len(shown):,}."
    yield ""
    yield f"{counted(len(compared), 'case')} at a threshold of {threshold * 100:g}%: {_tally(compared) or 'none'}."
    reason = failure(compared)
    yield f"Failed: {reason}." if reason else "Passed."


def _tally(compared: pd.DataFrame) -> str:
    counts = compared["verdict"].value_counts()
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if verdict in counts)


def _table(cases: pd.DataFrame, compared: pd.DataFrame) -> Table:
    varying = [name for name in ("backend", *CONDITIONS) if name in compared and compared[name].nunique() > 1]
    several_devices = compared["device"].nunique() > 1
    several_labels = len(compared[["old_label", "new_label"]].drop_duplicates()) > 1
    rows = []
    for case in cases.to_dict("records"):
        labels = " to ".join(dict.fromkeys(filter(None, (case["old_label"], case["new_label"]))))
        name = [case["benchmark"], case["case"], *(f"{column}={case[column]}" for column in varying)]
        name += [f"on {case['device']}" * several_devices, f"[{labels}]" if several_labels and labels else ""]
        old_flags, new_flags = case["old_flags"], case["new_flags"]
        notes = [f"{side}: {flags}" for side, flags in (("old", old_flags), ("new", new_flags)) if flags]
        notes = [old_flags] if old_flags and old_flags == new_flags else notes
        notes += filter(None, ["same kernel" * (case["kernel"] == "unchanged"), case["reason"]])
        low, high = case["ratio_low"], case["ratio_high"]
        rows.append(
            [
                " ".join(filter(None, name)) + (f" ({'; '.join(notes)})" if notes else ""),
                *(figure(case[f"{side}_us"]) or case[f"{side}_status"] for side in ("old", "new")),
                _change(case["ratio"]),
                "" if math.isnan(low) else f"{_change(low)} to {_change(high)}",
            ]
        )
    return Table(["case", *_NUMERIC], rows, _NUMERIC)


def _change(ratio: float) -> str:
    if math.isinf(ratio):
        return "any"
    return "" if math.isnan(ratio) else f"{ratio - 1:+.1%}"
