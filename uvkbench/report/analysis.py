"""Everything that the text report and the page say, worked out once."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from uvkbench.analysis.cases import describe
from uvkbench.analysis.ranking import portable_picks, rank_described, subgroup_gains
from uvkbench.analysis.roofs import roofs, with_shares
from uvkbench.report.wording import byte_size, counted, figure
from uvkbench.results.axes import cell_text
from uvkbench.results.schema import STATUSES


@dataclass(frozen=True)
class Analysis:
    rows: pd.DataFrame  # every row, repeats included
    ranked: pd.DataFrame
    peaks: pd.DataFrame
    picks: pd.DataFrame  # only for problems that ran on several devices
    gains: pd.DataFrame
    cards: dict[str, dict[str, str]]  # for each device, its facts by name


def analyse(frame: pd.DataFrame) -> Analysis:
    rows = describe(frame)
    peaks = roofs(rows)
    ranked = with_shares(rank_described(rows), peaks)
    shared = ranked[ranked.groupby("question")["contest"].transform("nunique") > 1]
    picks = portable_picks(shared)
    return Analysis(rows, ranked, peaks, picks[picks["targets"] > 1], subgroup_gains(ranked), _cards(rows, peaks))


def overview(rows: pd.DataFrame) -> str:
    devices = counted(rows["device"].nunique(), "device")
    return f"{counted(len(rows), 'row')} from {counted(rows['run_id'].nunique(), 'run')} on {devices}: {_tally(rows)}."


def _cards(all_rows: pd.DataFrame, peaks: pd.DataFrame) -> dict[str, dict[str, str]]:
    peak_facts = {hardware: _peak_facts(group) for hardware, group in peaks.groupby(["device", "machine", "driver"])}
    cards = {}
    for target, rows in all_rows.groupby("target"):
        software = (rows["device_type"] == "cpu").any()
        facts = {
            "type": "software driver: its times say nothing about a GPU"
            if software
            else _distinct(rows["device_type"]),
            "vendor": _distinct(rows["vendor"]),
            "driver": _distinct(rows["driver"]),
            "back end": _distinct(rows["backend"]),
            "label": _distinct(rows["label"]),
            "subgroup size": _distinct(rows["lanes"][rows["status"] != "unsupported"]),
            "empty dispatch, µs": figure(rows["empty_dispatch_us"].dropna().median()),
            **peak_facts.get(tuple(rows[["device", "machine", "driver"]].iloc[0]), {}),
            "rows": _tally(rows),
        }
        cards[str(target)] = {name: fact for name, fact in facts.items() if fact}
    return cards


def _peak_facts(peaks: pd.DataFrame) -> dict[str, str]:
    facts = {}
    for peak in peaks.to_dict("records"):
        if peak["peak_of"] == "memory":
            facts["memory peak"] = f"{figure(peak['roof'])} GB/s over {byte_size(peak['footprint_bytes'])}"
        else:
            facts[f"{peak['dtype']} {peak['peak_of']} peak"] = f"{figure(peak['roof'])} Gop/s"
    return facts


def _distinct(column: pd.Series) -> str:
    return ", ".join(cell_text(value) for value in sorted(column.dropna().unique().tolist()) if value != "")


def _tally(rows: pd.DataFrame) -> str:
    statuses = Counter(rows["status"].tolist())
    counts = {status: statuses[status] for status in STATUSES}
    counts["flagged"] = int((rows["flags"] != "").sum())
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
