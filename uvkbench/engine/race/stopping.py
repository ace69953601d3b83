"""The stopping rule of all races: each kernel's ratio to the fastest one, and whether it needs another turn."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.analysis.statistics import FEWEST_RATIOS, WIDEST_TIE, ratio_interval, summarise
from uvkbench.engine.race.entrant import Entrant

# Runs in one turn share the device's state of the moment, so fewer turns than this say too little.
FEWEST_ROUNDS = 3
_MAX_SAMPLES = 2000
_OVERRUN_SECONDS = 1.0
# Only an entrant that is slower by this factor stops before FEWEST_RATIOS rounds. Placement cannot explain as much.
_FAR_BEHIND = 1.25
# An entrant may spend this long in all to prove a gap that is small enough to count as a tie.
_PROVING_SECONDS = 0.6
# How much two equal kernels may differ by where their code and buffers lie: as a factor, and in microseconds.
_PLACEMENT_ON_GPU, _PLACEMENT_ON_CPU, _PLACEMENT_US = 1.01, 1.03, 0.2


@dataclass(frozen=True)
class Rule:
    """When a race stops. With the defaults, each entrant gets only FEWEST_ROUNDS.

    - `budget`: the seconds that an entrant may spend to learn its median to 1%, and its ratio to within `resolution`.
    - `overrun`: the seconds that it may spend to reach FEWEST_RATIOS rounds, and the six samples that an interval
      needs.
    - `overtime`: the seconds for which the whole race may go on, to avoid the verdict "too noisy to tell".
    - `spare`: the seconds for which the race may go on, to prove a gap that looks larger than `resolution`.
    - `threshold`: the fraction by which an entrant must be slower for that to count.
    - `resolution`: the fraction within which a ratio must be known for a tie to be settled.
    - `only_ratios`: whether the medians may stay imprecise. The entrants are then loaded anew in every round.
    """

    budget: float = 0
    overrun: float = 0
    overtime: float = 0
    spare: float = 0
    threshold: float = 0
    resolution: float = 0
    only_ratios: bool = False

    @classmethod
    def for_ranking(cls, budget: float, is_software: bool, overtime: float = 0, spare: float = 0) -> "Rule":
        threshold, resolution = (0.01, 0.07) if is_software else (0.002, 0.004)
        return cls(budget, max(budget, _OVERRUN_SECONDS), overtime, spare, threshold, resolution)


class Ratio(NamedTuple):
    """An entrant's time over its yardstick's, from the rounds that both took part in.

    `placement` is the largest factor by which the places of code and buffers in memory might set the two apart. `low`
    and `high` allow for the part of that which the rounds have not sampled.
    """

    ratio: float
    low: float
    high: float
    rounds: int
    placement: float


def ratio_of(entrant: Entrant, yardstick: Entrant, placements: Sequence[int]) -> Ratio:
    """`placements` has, for each round, the number of the placement that it ran on."""
    if entrant is yardstick:
        return Ratio(1, 1, 1, len(entrant.times), 1)
    rounds = [number for number in entrant.times if number in yardstick.times]
    if not rounds:
        return Ratio(1, 0, math.inf, 0, 1)
    ratios = [entrant.times[number] / yardstick.times[number] for number in rounds]
    low, high = ratio_interval(ratios)
    shorter = min(statistics.median(one.times.values()) for one in (entrant, yardstick))
    on_cpu = entrant.device.capabilities.is_software
    placement = max(_PLACEMENT_ON_CPU if on_cpu else _PLACEMENT_ON_GPU, 1 + _PLACEMENT_US / shorter)
    # Rounds on one placement share its effect. With a new placement in every round, the interval already covers it.
    unseen = placement ** math.sqrt(1 / len({placements[number] for number in rounds}) - 1 / len(rounds))
    return Ratio(statistics.median(ratios), low / unseen, high * unseen, len(rounds), placement)


def wanting_turns(ratios: Mapping[Entrant, Ratio], yardstick: Entrant, rule: Rule, elapsed: float) -> list[Entrant]:
    """Return the entrants of one contest that need another turn. One that has stopped can come back later."""
    rivals = [entrant for entrant in ratios if entrant.is_proven or not yardstick.is_proven or rule.only_ratios]
    to_beat = min(ratios[entrant].high for entrant in rivals) * (1 + rule.threshold)

    def is_behind(entrant: Entrant) -> bool:
        found = ratios[entrant]
        if found.rounds >= FEWEST_RATIOS:
            return found.low > to_beat
        return not rule.only_ratios and found.low > to_beat * _FAR_BEHIND

    def is_open(entrant: Entrant) -> bool:
        found = ratios[entrant]
        if found.rounds < FEWEST_RATIOS:
            return entrant.spent < rule.overrun
        if entrant.spent < rule.budget:
            centre = min(found.ratio, 1)
            return max(found.high / centre, centre / found.low) > 1 + rule.resolution
        # In a later heat the leader need not be the yardstick, and then two such ranges lie between it and a rival.
        width = (found.high / found.low * (1 + rule.threshold) ** 2) ** (1 if yardstick.anchor_us is None else 2)
        if width > WIDEST_TIE:
            return elapsed < rule.overtime
        return found.ratio > 1 + rule.resolution and entrant.spent < _PROVING_SECONDS and elapsed < rule.spare

    contenders = [entrant for entrant in rivals if not is_behind(entrant)]
    going_on = [one for one in contenders if one is not yardstick and is_open(one)]
    return [one for one in ratios if one in going_on or _lacks_a_median(one, rule, is_behind=one not in contenders)]


def _lacks_a_median(entrant: Entrant, rule: Rule, is_behind: bool) -> bool:
    if len(entrant.times) < FEWEST_ROUNDS:
        return True
    if rule.only_ratios or entrant.anchor_us is not None:
        return False
    # A case that is far behind may still have the fastest of some pass.
    if entrant.sampler.by_pass and len(entrant.times) < FEWEST_RATIOS and entrant.spent < rule.overrun:
        return True
    summary = summarise(entrant.sampler.durations)
    if not summary.has_interval:
        return entrant.spent < rule.overrun
    budget = rule.budget / 2 if is_behind else rule.budget
    return not summary.precise and summary.samples < _MAX_SAMPLES and entrant.spent < budget
