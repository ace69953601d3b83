"""The order in which a tuning searches its problems and devices, and the share of the budget that each gets."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from uvkbench.engine.plan.cases import Case
from uvkbench.engine.policies.tune.contest import Contest, Track
from uvkbench.engine.sweeps import Axes

# A search gets twice the time of a final.
_SEARCH_WEIGHT = 2
# How many of each device's best, and of the best compromises, are verified on every device.
_SHORTLIST = 3


class Stop(StrEnum):
    """Why a search tried no more configurations."""

    ALL_TRIED = "all tried"
    SEARCH_ENDED = "search ended"
    SHARE_SPENT = "share spent"
    BUDGET_SPENT = "budget spent"


@dataclass(eq=False)
class Search:
    """The cases of one problem on one device, in the order of the contest's configurations."""

    cases: Sequence[Case]
    contest: Contest
    stopped: Stop = Stop.SEARCH_ENDED

    @property
    def question(self) -> Hashable:
        """A key that is the same for the searches of one problem on different devices."""
        return self.cases[0].benchmark.name, tuple(self.cases[0].problem.items()), self.cases[0].gives_up


class _Budget:
    """Time that a step leaves unused goes to those after it."""

    def __init__(self, deadline: float, weights: int) -> None:
        self._deadline, self._weights = deadline, weights

    def deadline(self, weight: int) -> float:
        now, share = time.perf_counter(), weight / self._weights
        self._weights -= weight
        return now + (self._deadline - now) * share


def run_searches(
    searches: Sequence[Search], deadline: float, track: Callable[[Search], Track], done: Callable[[Search], None]
) -> None:
    """`searches` come device by device. A final waits until its problem has been searched on all of them."""
    budget = _Budget(deadline, (_SEARCH_WEIGHT + 1) * len(searches))
    same_problem: dict[Hashable, list[Search]] = defaultdict(list)
    for search in searches:
        same_problem[search.question].append(search)
    shortlists: dict[Search, list[int]] = {}

    def decide(search: Search) -> None:
        search.contest.decide(track(search), budget.deadline(1), shortlists.pop(search))
        done(search)

    for search in searches:
        # The first case also opens the device and makes the input, so it runs before the search's share is set.
        search.contest.screen(track(search), search.contest.default)
        search.contest.search(track(search), budget.deadline(_SEARCH_WEIGHT))
        if search.contest.search_cut_short:
            search.stopped = Stop.BUDGET_SPENT if time.perf_counter() >= deadline else Stop.SHARE_SPENT
        if search is same_problem[search.question][-1]:
            group = same_problem[search.question]
            shortlists.update(zip(group, portable_candidates([other.contest for other in group]), strict=True))
            decide(search)
    for search in searches:
        if search in shortlists:
            decide(search)


def portable_candidates(contests: Sequence[Contest]) -> list[list[int]]:
    """For each contest of one problem, the configurations that may be the best compromise across them all."""
    if len(contests) == 1:
        return [[]]
    slowdowns = [table for contest in contests if (table := _slowdowns(contest))]
    shortlist = {key for table in slowdowns for key in list(table)[:_SHORTLIST]}
    worst = {key: max(other.get(key, math.inf) for other in slowdowns) for table in slowdowns for key in table}
    shortlist.update(sorted(worst, key=worst.__getitem__)[:_SHORTLIST])
    if any(contest.default in contest.failed for contest in contests):
        # What stands in for the default must not depend on which configurations were fast enough to be verified.
        failed = {_unpinned(contest.configurations[index]) for contest in contests for index in contest.failed}
        shortlist.update([key for key in map(_unpinned, contests[0].configurations) if key not in failed][:1])
    return [
        [index for index, axes in enumerate(one.configurations) if _unpinned(axes) in shortlist] for one in contests
    ]


def _slowdowns(contest: Contest) -> dict[Hashable, float]:
    """Each configuration's time over the least time, at its best subgroup size. The fastest comes first."""
    table: dict[Hashable, float] = {}
    times = sorted((found, index) for index, found in contest.screened.items())
    for median, index in times:
        table.setdefault(_unpinned(contest.configurations[index]), median / times[0][0])
    return table


def _unpinned(configuration: Axes) -> Hashable:
    """Devices offer different subgroup sizes, so configurations are matched without theirs."""
    return tuple(item for item in configuration.items() if item[0] != "subgroup_size")
