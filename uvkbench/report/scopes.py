"""The choices of benchmark and device that narrow the page, each with its own opening."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.shipped import Shipped
from uvkbench.report.opening import Opening, Part, opening
from uvkbench.report.remarks import Pick

EVERY = ""


class Scope(NamedTuple):
    benchmark: str
    device: str
    opening: Opening


def device_choices(ranked: pd.DataFrame) -> dict[str, list[str]]:
    """What the list of devices offers, each with the targets that it stands for. GPUs come first.

    A chip whose widths are several targets is also offered whole, unless that is all that there is.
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
    parts: Sequence[Part],
    choices: Mapping[str, Sequence[str]],
    picks: Mapping[int, Pick],
    shipped: Mapping[int, Shipped],
) -> list[Scope]:
    """One for each choice that leaves some rows, starting with the whole report. `EVERY` stands for no choice.

    Choosing the only benchmark or the only device narrows nothing, so those have no scope of their own.
    """
    choosing = defaultdict(list)
    for choice, targets in choices.items() if len(choices) > 1 else ():
        for target in targets:
            choosing[target].append(choice)
    has_several = len({part.first["benchmark"] for part in parts}) > 1
    members = defaultdict(list)
    for part in parts:
        for benchmark in (EVERY, part.first["benchmark"]) if has_several else (EVERY,):
            for device in (EVERY, *choosing[part.first["target_name"]]):
                members[benchmark, device].append(part)
    return [
        Scope(benchmark, device, opening(own, picks, shipped if device == EVERY else {}))
        for (benchmark, device), own in members.items()
    ]
