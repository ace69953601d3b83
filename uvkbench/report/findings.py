"""The advice on what to ship on each device, for one representative problem of each benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from uvkbench.analysis.interest import leading_problems
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.verdict import Standing
from uvkbench.report.answers import NOTHING_PASSED, leaders, where_wrong
from uvkbench.report.remarks import Remark, about
from uvkbench.report.wording import counted, listed

Leader = Mapping[Any, Any]


class Finding(NamedTuple):
    benchmark: str
    problem: str
    remarks: list[Remark]


def headline_leaders(ranked: pd.DataFrame, headlines: pd.DataFrame) -> list[Leader]:
    """For each of `headlines`, the case with the least time, as `leaders` describes it.

    Each also has `benchmark`, `problem_label` and `wrong_on`: the devices on which its configuration was wrong, at any
    subgroup size.
    """
    firsts = leaders(ranked[ranked["contest"].isin(headlines["contest"])], most_ties=0)
    firsts = firsts.assign(unpinned=ranked["unpinned"])
    firsts = headlines[["contest", "benchmark", "problem_label"]].merge(firsts, on="contest")
    wrong_on = where_wrong(ranked)
    names = list(firsts.columns)
    found = [dict(zip(names, cells, strict=True)) for cells in firsts.to_numpy(dtype=object).tolist()]
    for first in found:
        first["wrong_on"] = wrong_on.get((first["question"], first["unpinned"]), [])
    return list(found)


def findings(analysis: Analysis, firsts: Sequence[Leader], remarks: Mapping[int, Sequence[Remark]]) -> list[Finding]:
    """One for each leading problem. `firsts` is as `headline_leaders` gives it, and `remarks` is by question."""
    leading = defaultdict(list)
    for first in firsts:
        leading[first["question"]].append(first)
    found = []
    for question, benchmark, problem, _ in leading_problems(analysis.ranked, analysis.headlines).to_numpy().tolist():
        devices = {first["target_name"] for first in leading[question]}
        said = [about([first["target_name"]], _with_flags(first)) for first in leading[question]]
        # A device that leads with another problem is spoken of there.
        said += [one for one in remarks.get(question, []) if len(one.by_device) != 1 or devices & {*one.by_device}]
        if said:
            found.append(Finding(benchmark, problem, said))
    return found


def advice(first: Leader) -> str:
    """A clause that says to ship a GPU's leading case. Where that would not be safe, it is only `standing`."""
    if first["software"] or first["wrong_on"] or first["verdict"] not in (Standing.BEST, Standing.TIED):
        return standing(first)
    name = f"{to_ship(first)} {first['configuration']}"
    if first["verdict"] == Standing.BEST:
        return f"{name}: it is clearly the best, at {_time(first)}"
    return f"{name}, which takes {_time(first)} and is tied with {_rivals(first)}"


def standing(first: Leader) -> str:
    """A clause on how a device's leading case compares with its rivals. It does not say to ship it."""
    name, time = first["configuration"], _time(first)
    match first["verdict"]:
        case Standing.BEST:
            text = f"{name} is clearly the best, at {time}"
        case Standing.TIED:
            text = f"{name} takes {time} and is tied with {_rivals(first)}"
        case Standing.TOO_NOISY:
            text = f"{name} takes {time}, but the times are too noisy to tell it from {_rivals(first)}"
        case Standing.ALONE:
            text = f"{name} takes {time}, and it is not ranked, since it has no verified rival"
        case Standing.UNPROVEN:
            text = f"{name} takes {time}, but it was not shown to be right: do not ship it yet"
        case _:
            return NOTHING_PASSED
    return f"{text}. It gave a wrong result on {listed(first['wrong_on'])}" if first["wrong_on"] else text


def _rivals(first: Leader) -> str:
    return counted(first["others"], "other configuration")


def _time(first: Leader) -> str:
    return f"{first['median']} µs" + (f" ({first['throughput']})" if first["throughput"] else "")


def to_ship(first: Leader) -> str:
    return f"if you can do without {first['gives_up']}, ship" if first["gives_up"] else "ship"


def _with_flags(first: Leader) -> str:
    flags = first["flags"].split()
    return f"On {first['target_name']}, {advice(first)}." + (f" It is flagged {listed(flags, 20)}." if flags else "")
