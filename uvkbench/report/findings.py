"""What to ship on each device, for the problem of each benchmark that says most about that device."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uvkbench.analysis.interest import leading_problems
from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.verdict import Standing
from uvkbench.report.answers import leaders
from uvkbench.report.remarks import Remark, about
from uvkbench.report.wording import counted, listed

Leader = Mapping[Hashable, Any]


@dataclass(frozen=True)
class Finding:
    benchmark: str
    problem: str
    remarks: list[Remark]


def headline_leaders(ranked: pd.DataFrame, headlines: pd.DataFrame) -> list[Leader]:
    """For each of `headlines`, the case with the least time, with its `benchmark` and `problem_label`."""
    firsts = leaders(ranked[ranked["contest"].isin(headlines["contest"])], most_ties=0)
    firsts = headlines[["contest", "benchmark", "problem_label"]].merge(firsts, on="contest")
    names = list(firsts.columns)
    return [dict(zip(names, cells, strict=True)) for cells in firsts.to_numpy(dtype=object).tolist()]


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


def advice(first: Leader, where: str) -> str:
    """One sentence on a device's leading case. `where` opens it, as "On GPU A" does."""
    name, others = first["configuration"], counted(first["others"], "other")
    time = f"{first['median']} µs" + (f" ({first['details']})" if first["details"] else "")
    match first["verdict"]:
        case Standing.BEST:
            return f"{where}, {to_ship(first)} {name}: it is clearly the best, at {time}."
        case Standing.TIED:
            return f"{where}, {to_ship(first)} {name}, which takes {time} and is tied with {others}."
        case Standing.TOO_NOISY:
            return f"{where}, it is too noisy to tell {name}, at {time}, from {others}."
        case Standing.ALONE:
            return f"{where}, {name} takes {time}, but it is not ranked, as no rival passed or was tried."
        case Standing.UNPROVEN:
            return f"{where}, {name} takes {time}, but it was not shown to be right: do not ship it yet."
    return f"{where}, nothing passed."


def to_ship(first: Leader) -> str:
    return f"if you can do without {first['gives_up']}, ship" if first["gives_up"] else "ship"


def _with_flags(first: Leader) -> str:
    flags = first["flags"].split()
    return advice(first, f"On {first['target_name']}") + (f" It is flagged {listed(flags, 20)}." if flags else "")
