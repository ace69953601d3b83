"""What the rows say about each device."""

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.roofs import HARDWARE
from uvkbench.model.sizes import size_text
from uvkbench.model.status import Status
from uvkbench.report.wording import figure
from uvkbench.results.axes import cell_text

_DESCRIBED = [
    *("target_name", "software", "device_type", "vendor", "backend", "label"),
    *("lanes", "status", "empty_dispatch_us"),
]


def cards(analysis: Analysis) -> dict[str, dict[str, str]]:
    """For each device, real ones first, its facts by name."""
    peak_facts = {hardware: _peak_facts(group) for hardware, group in analysis.peaks.groupby(HARDWARE)}
    found = []
    for name, rows in analysis.rows[[*HARDWARE, *_DESCRIBED]].groupby("target_name"):
        software = rows["software"].any()
        facts = {
            "type": "software driver: its times say nothing about a GPU"
            if software
            else _distinct(rows["device_type"]),
            "vendor": _distinct(rows["vendor"]),
            "driver": _distinct(rows["driver"]),
            "back end": _distinct(rows["backend"]),
            "label": _distinct(rows["label"]),
            "subgroup size": _distinct(rows["lanes"][rows["status"] != Status.UNSUPPORTED]),
            "empty dispatch, µs": figure(rows["empty_dispatch_us"].dropna().median()),
            **peak_facts.get(tuple(rows[HARDWARE].iloc[0]), {}),
        }
        found.append((software, natural_key(str(name)), str(name), {key: fact for key, fact in facts.items() if fact}))
    return {name: facts for *_, name, facts in sorted(found)}


def _peak_facts(peaks: pd.DataFrame) -> dict[str, str]:
    facts = {}
    for peak in peaks.to_dict("records"):
        if peak["peak_of"] == "memory":
            facts["memory peak"] = f"{figure(peak['roof'])} GB/s over {size_text(int(peak['footprint_bytes']))}"
        else:
            facts[f"{peak['dtype']} {peak['peak_of']} peak"] = f"{figure(peak['roof'])} Gop/s"
    return facts


def _distinct(column: pd.Series) -> str:
    return ", ".join(cell_text(value) for value in sorted(column.dropna().unique().tolist()) if value != "")
