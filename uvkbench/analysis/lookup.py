"""The table that an engine needs: a configuration for each vendor and subgroup size, and one for all others."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uvkbench.analysis.portable import FAR, Offer
from uvkbench.analysis.ranking import rank_described
from uvkbench.analysis.verdict import Standing
from uvkbench.model.capabilities import _VENDORS
from uvkbench.model.status import Status
from uvkbench.results.axes import CONDITIONS

Axes = dict[str, str | int | float]
_Case = Mapping[Hashable, Any]
_FAILED = (Status.WRONG, Status.ERROR)


@dataclass(frozen=True)
class Evidence:
    device: str
    median_us: float
    slowdown: float | None  # over the device's least time at any subgroup size
    verdict: str  # among the configurations at this subgroup size


@dataclass(frozen=True)
class VendorChoice:
    """With no `devices`, nothing passed there, and the fallback must not be used."""

    vendor: str
    vendor_id: int | None
    subgroup_size: int
    configuration: Axes
    devices: list[Evidence]


@dataclass(frozen=True)
class Lookup:
    benchmark: str
    problem: Axes
    conditions: dict[str, str]
    entries: list[VendorChoice]
    fallback: Axes | None


def lookups(frame: pd.DataFrame, rows: pd.DataFrame, ranked: pd.DataFrame, picks: pd.DataFrame) -> list[Lookup]:
    """One for each problem. `frame` is as loaded, `rows` as described, and `picks` those across several devices."""
    # An engine knows the size that it pins or that the driver reports, which may not be the one measured.
    size = rows["subgroup_size"].fillna(rows["subgroup_size_reported"]).fillna(rows["lanes"])
    size = size.fillna(size.where(rows["subgroup_size"].isna()).groupby(rows["contest"]).transform("max"))
    least_us = rows["contest"].map(ranked[ranked["best"]].set_index("contest")["median_us"])
    sized = rows.assign(size=size, device_least_us=least_us, contest=rows.groupby([rows["contest"], size]).ngroup())
    sized = sized[size.notna()]
    entries: dict[object, list[VendorChoice]] = {}
    if len(sized):
        for (question, vendor, lanes), cases in rank_described(sized).groupby(["question", "vendor", "size"]):
            if chosen := _choose(cases.to_dict("records")):
                entries.setdefault(question, []).append(_entry(frame, str(vendor), int(str(lanes)), chosen))
            elif cases["status"].isin(_FAILED).any():
                nothing = VendorChoice(str(vendor), _vendor_id(str(vendor)), int(str(lanes)), {}, [])
                entries.setdefault(question, []).append(nothing)

    pick_of = {pick["question"]: pick for pick in picks.to_dict("records")}
    found = []
    for question, cases in ranked.groupby("question"):
        records = cases.to_dict("records")
        first = records[0]
        problem = _axes(frame, first, first["problem_axes"] + " input")
        conditions = {name: first[name] for name in CONDITIONS if first[name]}
        fallback = _fallback(frame, records, pick_of.get(question))
        found.append(Lookup(first["benchmark"], problem, conditions, entries.get(question, []), fallback))
    return found


def _choose(cases: Sequence[_Case]) -> list[_Case]:
    """The configuration that is safest on the devices of one vendor and size, as its case on each."""
    failed = {case["configuration"] for case in cases if case["status"] != Status.OK}
    passed: dict[str, list[_Case]] = {}
    for case in cases:
        if case["verdict"] not in (Standing.UNPROVEN, Standing.UNTIMED) and case["configuration"] not in failed:
            passed.setdefault(case["configuration"], []).append(case)

    def order(same: list[_Case]) -> tuple[bool, int, float]:
        """Having run on all of them does not make up for being far from the best."""
        worst = max(case["slowdown"] for case in same)
        return worst > FAR, -len(same), worst

    return min(passed.values(), key=order, default=[])


def _entry(frame: pd.DataFrame, vendor: str, size: int, chosen: list[_Case]) -> VendorChoice:
    devices = [
        Evidence(
            case["target"],
            case["median_us"],
            case["median_us"] / case["device_least_us"] if case["device_least_us"] > 0 else None,
            case["verdict"],
        )
        for case in chosen
    ]
    return VendorChoice(vendor, _vendor_id(vendor), size, _axes(frame, chosen[0], chosen[0]["tunable_axes"]), devices)


def _vendor_id(vendor: str) -> int | None:
    """A row names a vendor that uvkbench does not know by its ID."""
    if re.fullmatch("0x[0-9a-f]{1,7}", vendor):
        return int(vendor, 16)
    return {name: number for number, name in _VENDORS.items()}.get(vendor)


def _fallback(frame: pd.DataFrame, cases: Sequence[_Case], pick: _Case | None) -> Axes | None:
    """The portable pick or, if only one device has a time, its best. An unknown device may not take a pinned size."""
    if pick is None:
        chosen = [case for case in cases if case["best"]]
    elif pick["verdict"] == Offer.OFFERED:
        chosen = [case for case in cases if pick["configuration"] in (case["configuration"], case["unpinned"])]
    else:
        chosen = []
    failed = {(case["target"], case["configuration"]) for case in cases if case["status"] in _FAILED}
    if not chosen or any((case["target"], case["unpinned"]) in failed for case in chosen):
        return None
    # An unknown device may be like the one that got it wrong.
    if any(case["status"] == Status.WRONG and case["unpinned"] == chosen[0]["unpinned"] for case in cases):
        return None
    axes = _axes(frame, chosen[0], chosen[0]["tunable_axes"])
    return {name: value for name, value in axes.items() if name != "subgroup_size"}


def _axes(frame: pd.DataFrame, case: _Case, names: str) -> Axes:
    """From the loaded row, since ranking adds columns that may share an axis's name."""
    cells = {name: frame[name].iloc[case["source_row"]] for name in names.split() if name not in CONDITIONS}
    given = {name: cell for name, cell in cells.items() if not pd.isna(cell) and cell != ""}
    return {
        name: cell if isinstance(cell, str) else int(cell) if cell == int(cell) else float(cell)
        for name, cell in given.items()
    }
