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


def width_remarks(widths: pd.DataFrame) -> dict[int, list[Remark]]:
    """For each problem, a sentence on each chip that ran it at several subgroup sizes."""
    chips = defaultdict(list)
    for question, chip, *width in widths[["question", "chip", *_Width._fields]].to_numpy(dtype=object).tolist():
        chips[question, chip].append(_Width(*width))
    found = defaultdict(list)
    for (question, chip), own in chips.items():
        found[question].append(about((width.target_name for width in own), f"On {chip}, {_fastest_width(own)}."))
    return found


def _fastest_width(widths: Sequence[_Width]) -> str:
    first, *rivals = widths
    gains = listed([f"{times_as(width.ratio)} as fast as {width.lanes}" for width in rivals], _MOST_WIDTHS)
    doubts = [
        f"{words} {listed(sizes, _MOST_WIDTHS)}"
        for verdict, words in ((Standing.TIED, "tied with"), (Standing.TOO_NOISY, "too noisy to tell from"))
        if (sizes := [str(width.lanes) for width in rivals if width.verdict == verdict])
    ]
    if not doubts:
        return f"{first.lanes} lanes is fastest here, {gains}"
    return f"{first.lanes} lanes has the least time here, {gains}, but it is {' and '.join(doubts)}"
