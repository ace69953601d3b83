"""The page can be narrowed to one benchmark and one device. Each such choice, a scope, has its own opening."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.overview import Analysis
from uvkbench.report.findings import Leader
from uvkbench.report.opening import Opening, opening
from uvkbench.report.remarks import Pick
from uvkbench.report.tally import tallies

EVERY = ""


class Scope(NamedTuple):
    benchmark: str
    device: str
    opening: Opening


def device_choices(ranked: pd.DataFrame) -> dict[str, list[str]]:
    """The entries of the page's list of devices, GPUs first, each with the `target_name`s that it selects.

    Lavapipe is a separate target at each width. It also gets an entry for all its widths, unless nothing else ran.
    """
    targets = ranked[["software", "chip", "target_name"]].drop_duplicates("target_name").to_numpy().tolist()
    chips = defaultdict(list)
    for _, chip, target in sorted(targets, key=lambda one: (one[0], natural_key(one[2]))):
        chips[chip].append(target)
    choices = {}
    for chip, own in chips.items():
        if 1 < len(own) < len(targets):
            choices[f"{chip}, all widths"] = own
        choices |= {target: [target] for target in own}
    return choices


def scopes(
    analysis: Analysis, firsts: Sequence[Leader], choices: Mapping[str, Sequence[str]], picks: Mapping[int, Pick]
) -> list[Scope]:
    """One for each choice that leaves some rows, starting with the whole report. `EVERY` stands for no choice.

    Choosing the only benchmark or the only device narrows nothing, so those have no scope of their own.
    """
    choosing = defaultdict(list)
    for choice, targets in choices.items() if len(choices) > 1 else ():
        for target in targets:
            choosing[target].append(choice)
    has_several = analysis.headlines["benchmark"].nunique() > 1

    def scopes_of(benchmark: str, target: str) -> list[tuple[str, str]]:
        return list(itertools.product((EVERY, benchmark) if has_several else (EVERY,), (EVERY, *choosing[target])))

    leading = {
        scope: first for first in reversed(firsts) for scope in scopes_of(first["benchmark"], first["target_name"])
    }
    found = []
    for (benchmark, device), tally in tallies(analysis, scopes_of).items():
        first = leading[benchmark, device]
        for_gpus = () if device else (analysis.shipped[first["question"]], picks.get(first["question"]))
        found.append(Scope(benchmark, device, opening(tally, first, *for_gpus)))
    return found
