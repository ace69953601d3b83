"""The sentence that says which subgroup size is fastest."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.verdict import Standing
from uvkbench.report.remarks import Remark, about
from uvkbench.report.wording import listed, times_as

_MOST_WIDTHS = 8


class _Width(NamedTuple):
    target_name: str
    lanes: int
    ratio: float
    verdict: str
    is_tried: bool


def width_remarks(widths: pd.DataFrame) -> dict[int, list[Remark]]:
    """For each problem, a sentence on each device that ran it at several subgroup sizes."""
    chips = defaultdict(list)
    for question, chip, *width in widths[["question", "chip", *_Width._fields]].to_numpy(dtype=object).tolist():
        chips[question, chip].append(_Width(*width))
    found = defaultdict(list)
    for (question, chip), own in chips.items():
        found[question].append(about((width.target_name for width in own), f"On {chip}, {_fastest_width(own)}."))
    return found


def _fastest_width(widths: Sequence[_Width]) -> str:
    first, *rivals = widths
    gaps = [f"{times_as(one.ratio)} as fast as size {one.lanes}" for one in rivals if round(one.ratio, 2) > 1]
    gains = f" ({listed(gaps, _MOST_WIDTHS)})" if gaps else ""
    reasons = {
        "it is tied with": [one for one in rivals if one.verdict == Standing.TIED],
        "the times are too noisy to tell it from": [one for one in rivals if one.verdict == Standing.TOO_NOISY],
        "its leading configuration was not tried at": [one for one in rivals if not one.is_tried],
    }
    sizes = {why: [f"size {one.lanes}" for one in own] for why, own in reasons.items() if own}
    doubts = [f"{why} {listed(own, _MOST_WIDTHS)}" for why, own in sizes.items()]
    if not doubts:
        return f"subgroup size {first.lanes} is fastest{gains}"
    return f"subgroup size {first.lanes} has the least time{gains}, but {', and '.join(doubts)}"
