"""The order of the races, and each one's share of the budget."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from uvkbench.engine.sweeps import Axes
from uvkbench.run.plan import Case
from uvkbench.tune.race import Race

# A search gets twice the time of a final.
_SEARCH_WEIGHT = 2
# How many of each device's best, and of the best compromises, are verified on every device.
_SHORTLIST = 3


@dataclass(eq=False)
class Contest:
    """The cases of one problem on one device, in the order of the race's configurations."""

    cases: Sequence[Case]
    race: Race

    @property
    def question(self) -> Hashable:
        """Shared by the contests of one problem on different devices."""
        return self.cases[0].benchmark.name, tuple(self.cases[0].problem.items())


class _Budget:
    """Time that a step leaves unused goes to those after it."""

    def __init__(self, deadline: float, weights: int) -> None:
        self._deadline, self._weights = deadline, weights

    def deadline(self, weight: int) -> float:
        now, share = time.monotonic(), weight / self._weights
        self._weights -= weight
        return now + (self._deadline - now) * share


def run_contests(contests: Sequence[Contest], deadline: float, done: Callable[[Contest], None]) -> None:
    """`contests` come device by device. A final waits until its problem has been searched on all of them."""
    budget = _Budget(deadline, (_SEARCH_WEIGHT + 1) * len(contests))
    rivals: dict[Hashable, list[Contest]] = defaultdict(list)
    for contest in contests:
        rivals[contest.question].append(contest)
    guests: dict[Contest, list[int]] = {}

    def decide(contest: Contest) -> None:
        contest.race.decide(budget.deadline(1), guests.pop(contest))
        done(contest)

    for contest in contests:
        # Before its share is set, since the first case also pays for opening the device and making the input.
        contest.race.screen(contest.race.default)
        contest.race.search(budget.deadline(_SEARCH_WEIGHT))
        if contest is rivals[contest.question][-1]:
            group = rivals[contest.question]
            guests.update(zip(group, portable_candidates([rival.race for rival in group]), strict=True))
            decide(contest)
    for contest in contests:
        if contest in guests:
            decide(contest)


def portable_candidates(races: Sequence[Race]) -> list[list[int]]:
    """For each race of one problem, the configurations that may be the best compromise across them all."""
    if len(races) == 1:
        return [[]]
    slowdowns = [table for race in races if (table := _slowdowns(race))]
    shortlist = {key for table in slowdowns for key in list(table)[:_SHORTLIST]}
    worst = {key: max(other.get(key, math.inf) for other in slowdowns) for table in slowdowns for key in table}
    shortlist.update(sorted(worst, key=worst.__getitem__)[:_SHORTLIST])
    return [[index for index, axes in enumerate(race.configurations) if _unpinned(axes) in shortlist] for race in races]


def _slowdowns(race: Race) -> dict[Hashable, float]:
    """Fastest first, each configuration at its best subgroup size."""
    table: dict[Hashable, float] = {}
    times = sorted((found.median, index) for index, found in race.screened.items())
    for median, index in times:
        table.setdefault(_unpinned(race.configurations[index]), median / times[0][0])
    return table


def _unpinned(configuration: Axes) -> Hashable:
    """Devices offer different subgroup sizes, so configurations are matched without theirs."""
    return tuple(item for item in configuration.items() if item[0] != "subgroup_size")
