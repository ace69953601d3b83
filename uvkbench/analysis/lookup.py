"""The table that an application ships: a configuration for each vendor and subgroup size, and one for all others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.portable import FAR
from uvkbench.analysis.ranking import rank_described
from uvkbench.analysis.shipped import Basis, Ranked, default_among, is_shown_good, records
from uvkbench.model.capabilities import VENDORS
from uvkbench.model.status import Status
from uvkbench.results.axes import CONDITIONS
from uvkbench.results.schema import FAILED

Axes = dict[str, str | int | float]
# Real GPUs would read an entry under one of these vendors, so a software driver's times must not make one.
# Lavapipe reports Mesa as its vendor, and SwiftShader reports Google.
_GPU_MAKERS = set(VENDORS.values()) - {"Mesa", "Google"}


@dataclass(frozen=True)
class Evidence:
    device: str
    median_us: float
    slowdown: float | None  # over the device's least time at any subgroup size
    verdict: str  # among the configurations at this subgroup size


@dataclass(frozen=True)
class VendorChoice:
    """One entry of the table. If `devices` is empty, nothing passed there, and the fallback must not be used either."""

    vendor: str
    vendor_id: int | None
    subgroup_size: int
    configuration: Axes
    devices: list[Evidence]
    basis: Basis


@dataclass(frozen=True)
class Lookup:
    benchmark: str
    problem: Axes
    conditions: dict[str, str]
    entries: list[VendorChoice]
    fallback: Axes | None
    fallback_basis: Basis
    fallback_is_default: bool


def lookups(frame: pd.DataFrame, analysis: Analysis) -> list[Lookup]:
    """The table of each problem. `frame` is what `load` returned, and `analysis` is made from it."""
    rows, ranked = analysis.rows, analysis.ranked
    # An application knows the size that it pins or that the driver reports, which may not be the one measured.
    size = rows["subgroup_size"].fillna(rows["subgroup_size_reported"]).fillna(rows["lanes"])
    size = size.fillna(size.where(rows["subgroup_size"].isna()).groupby(rows["contest"]).transform("max"))
    least_us = rows["contest"].map(ranked[ranked["best"]].set_index("contest")["median_us"])
    sized = rows.assign(size=size, device_least_us=least_us, contest=rows.groupby([rows["contest"], size]).ngroup())
    sized = sized[size.notna()]
    entries: dict[object, list[VendorChoice]] = {}
    if len(sized):
        for (question, vendor, lanes), cases in rank_described(sized).groupby(["question", "vendor", "size"]):
            if vendor in _GPU_MAKERS and cases["software"].all():
                continue
            entry = _entry(frame, str(vendor), int(str(lanes)), cases)
            if entry.devices or cases["status"].isin(FAILED).any():
                entries.setdefault(question, []).append(entry)

    found = []
    for first in ranked.drop_duplicates("question").to_dict("records"):
        problem = _axes(frame, first["source_row"], first["problem_axes"] + " input gives_up")
        conditions = {name: first[name] for name in CONDITIONS if first[name]}
        shipped, fallback = analysis.shipped[first["question"]], None
        if shipped.source_row is not None:
            fallback = _configuration(frame, shipped.source_row)
            # An unknown device may not take a pinned size.
            fallback.pop("subgroup_size", None)
        own = entries.get(first["question"], [])
        found.append(Lookup(first["benchmark"], problem, conditions, own, fallback, shipped.basis, shipped.is_default))
    return found


def _entry(frame: pd.DataFrame, vendor: str, size: int, cases: pd.DataFrame) -> VendorChoice:
    chosen, basis = _choose(records(cases))
    kept = cases[cases["source_row"].isin([case.source_row for case in chosen])]
    devices = [
        Evidence(target, median_us, median_us / least_us if least_us > 0 else None, verdict)
        for target, median_us, least_us, verdict in zip(
            *(kept[name].tolist() for name in ("target", "median_us", "device_least_us", "verdict")), strict=True
        )
    ]
    configuration = _configuration(frame, chosen[0].source_row) if chosen else {}
    return VendorChoice(vendor, _vendor_id(vendor), size, configuration, devices, basis)


def _choose(cases: Sequence[Ranked]) -> tuple[list[Ranked], Basis]:
    """Choose the safest configuration for the devices of one vendor and size. Returns its case on each, and why."""
    counted = [case for case in cases if not case.software] or cases
    failed = {case.configuration for case in counted if case.status != Status.OK}
    failed |= {case.configuration for case in cases if case.status == Status.WRONG}
    usable = [case for case in counted if case.is_proven and case.configuration not in failed]
    passed: dict[str, list[Ranked]] = {}
    for case in usable:
        passed.setdefault(case.configuration, []).append(case)

    def order(same: list[Ranked]) -> tuple[bool, int, float]:
        """Being near the best counts for more than having run on all the devices."""
        worst = max(case.slowdown for case in same)
        return worst > FAR, -len(same), worst

    if not (default := default_among(usable)):
        return [], Basis.WITHHELD
    pick = min(passed.values(), key=order)
    return (pick, Basis.MEASURED) if is_shown_good(pick, usable) else (passed[default.configuration], Basis.UNSURE)


def _vendor_id(vendor: str) -> int | None:
    """If uvkbench has no name for a vendor, its rows hold the ID in hexadecimal."""
    if re.fullmatch("0x[0-9a-f]{1,7}", vendor):
        return int(vendor, 16)
    return {name: number for number, name in VENDORS.items()}.get(vendor)


def _configuration(frame: pd.DataFrame, row: int) -> Axes:
    return _axes(frame, row, frame["tunable_axes"].iloc[row])


def _axes(frame: pd.DataFrame, row: int, names: str) -> Axes:
    """The named axes of a row. `frame` is as loaded, since ranking adds columns that may hide an axis of their name."""
    cells = {name: frame[name].iloc[row] for name in names.split() if name not in CONDITIONS}
    given = {name: cell for name, cell in cells.items() if not pd.isna(cell) and cell != ""}
    return {
        name: cell if isinstance(cell, str) else int(cell) if cell == int(cell) else float(cell)
        for name, cell in given.items()
    }
