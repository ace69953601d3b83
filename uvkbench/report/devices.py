"""Summarise each device of a run from its rows, for the report."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.roofs import HARDWARE
from uvkbench.model.sizes import size_text
from uvkbench.model.status import Status
from uvkbench.report.wording import figure
from uvkbench.results.axes import cell_text

_DESCRIBED = ["target_name", "software", "device_type", "vendor", "backend", "label", "lanes"]


def cards(analysis: Analysis) -> dict[str, dict[str, str]]:
    """Each device's facts, as texts by their labels. GPUs come before software drivers."""
    peak_facts = {hardware: _peak_facts(group) for hardware, group in analysis.peaks.groupby(HARDWARE)}
    rows = analysis.rows.assign(lanes=analysis.rows["lanes"].where(analysis.rows["status"] != Status.UNSUPPORTED))
    floors = rows.groupby("target_name")["empty_dispatch_us"].median()
    kinds = defaultdict(list)
    for kind in rows[[*HARDWARE, *_DESCRIBED]].drop_duplicates().to_dict("records"):
        kinds[kind["target_name"]].append(kind)
    found = []
    for name, own in kinds.items():
        software = any(kind["software"] for kind in own)
        facts = {
            "type": "software driver: its times say nothing about a GPU" if software else _distinct(own, "device_type"),
            "vendor": _distinct(own, "vendor"),
            "driver": _distinct(own, "driver"),
            "back end": _distinct(own, "backend"),
            "label": _distinct(own, "label"),
            "subgroup size": _distinct(own, "lanes"),
            "empty dispatch, µs": figure(floors[name]),
            **peak_facts.get(tuple(own[0][column] for column in HARDWARE), {}),
        }
        found.append((software, natural_key(name), name, {key: fact for key, fact in facts.items() if fact}))
    return {name: facts for *_, name, facts in sorted(found)}


def _peak_facts(peaks: pd.DataFrame) -> dict[str, str]:
    facts = {}
    for peak in peaks.to_dict("records"):
        if peak["peak_of"] == "memory":
            facts["memory peak"] = f"{figure(peak['roof'])} GB/s over {size_text(int(peak['footprint_bytes']))}"
        else:
            facts[f"{peak['dtype']} {peak['peak_of']} peak"] = f"{figure(peak['roof'])} Gop/s"
    return facts


def _distinct(kinds: Iterable[Mapping[Hashable, Any]], column: str) -> str:
    values = {kind[column] for kind in kinds if pd.notna(kind[column])} - {""}
    return ", ".join(map(cell_text, sorted(values)))
