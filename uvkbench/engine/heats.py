"""Decides how many of a problem's cases are timed together. Such a group is a heat.

Its cases must fit in memory together. Its time is bounded too, since a kill loses the rows of the heat in progress.
"""

import time
from collections.abc import Iterable, Mapping

from uvkbench.analysis.statistics import FEWEST_RATIOS
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.race.stopping import FEWEST_ROUNDS, Rule
from uvkbench.engine.running.holding import fits
from uvkbench.engine.timing.sampling import TURN_SECONDS
from uvkbench.engine.trial import Trial

_LONGEST_SECONDS = 28.0
# A heat is filled until verifying and timing it would take this long. The rest is for races that are hard to call.
_PLANNED_SECONDS = 22.0
# The host's memory that the inputs of a heat's trials may take, on top of those of its largest trial.
_HOST_BYTES = 2 << 30


def fits_on_host(trials: Iterable[Trial]) -> bool:
    inputs = [trial.inputs for trial in trials]
    together = sum({key: size for one in inputs for key, size in one.items()}.values())
    return together - max((sum(one.values()) for one in inputs), default=0) <= _HOST_BYTES


class Heat:
    """The cases that are raced together, with their `trials`, failed ones too.

    `yardsticks` are the fastest trials of the problem's first heat. They run in this one too, so they take up memory.
    """

    def __init__(self, rule: Rule, devices: Devices, yardsticks: Mapping[Case, Trial]) -> None:
        self.trials: dict[Case, Trial] = {}
        self._rule, self._devices, self._yardsticks = rule, devices, yardsticks
        self._start = time.perf_counter()

    @property
    def is_long_enough(self) -> bool:
        return bool(self.trials) and time.perf_counter() - self._start + self._racing_seconds() >= _PLANNED_SECONDS

    def has_room_for(self, case: Case, trial: Trial) -> bool:
        """There is always room for the first case that can be timed, however large it is."""
        if not trial.seal or not any(one.seal for one in self.trials.values()):
            return True
        together = {**self._yardsticks, **self.trials, case: trial}
        works = [one.work for other, one in together.items() if one.seal and one.work and other.target == case.target]
        return fits(self._devices.get(case.target), works) and fits_on_host(together.values())

    def deadline(self) -> float:
        """Return the `perf_counter` time at which the race must end.

        Only a large `--max-time` or long runs delay it.
        """
        return max(self._start + _LONGEST_SECONDS, time.perf_counter() + self._racing_seconds())

    def _racing_seconds(self) -> float:
        """Estimate the race's seconds, if no case stops early or runs over. Each turn has a warm-up run too."""
        rule, seconds = self._rule, 0.0
        for trial in self.trials.values():
            if trial.seal:
                turn = 2 * max(trial.seal.run_seconds, TURN_SECONDS)
                own = max(rule.budget, FEWEST_ROUNDS * turn, min(FEWEST_RATIOS * turn, rule.overrun))
                seconds += own * (2 if trial.is_timed_by_pass else 1)
        return seconds
