"""How many of a problem's cases are raced at once. A heat is bounded in memory, and in the time that a kill loses."""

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
# Verifying and the expected turns may take this much of it, which leaves some for overtime.
_PLANNED_SECONDS = 22.0
# For the inputs of the trials that wait, beyond those of the largest.
_HOST_BYTES = 2 << 30


def fits_on_host(trials: Iterable[Trial]) -> bool:
    inputs = [trial.inputs for trial in trials]
    together = sum({key: size for one in inputs for key, size in one.items()}.values())
    return together - max((sum(one.values()) for one in inputs), default=0) <= _HOST_BYTES


class Heat:
    """`trials` are its own cases, failed ones too. The `yardsticks` of earlier heats take room beside them."""

    def __init__(self, rule: Rule, devices: Devices, yardsticks: Mapping[Case, Trial]) -> None:
        self.trials: dict[Case, Trial] = {}
        self._rule, self._devices, self._yardsticks = rule, devices, yardsticks
        self._start = time.perf_counter()

    @property
    def is_long_enough(self) -> bool:
        return bool(self.trials) and time.perf_counter() - self._start + self._racing_seconds() >= _PLANNED_SECONDS

    def has_room_for(self, case: Case, trial: Trial) -> bool:
        """The first case always has: it has to be measured somehow."""
        if not trial.seal or not any(one.seal for one in self.trials.values()):
            return True
        together = {**self._yardsticks, **self.trials, case: trial}
        works = [one.work for other, one in together.items() if one.seal and one.work and other.target == case.target]
        return fits(self._devices.get(case.target), works) and fits_on_host(together.values())

    def deadline(self) -> float:
        """When the race must end. Only a large `--max-time` or very long cases put that off."""
        return max(self._start + _LONGEST_SECONDS, time.perf_counter() + self._racing_seconds())

    def _racing_seconds(self) -> float:
        """What its cases take if none leaves early, without overtime. A turn has an uncounted run too."""
        rule, seconds = self._rule, 0.0
        for trial in self.trials.values():
            if trial.seal:
                turn = 2 * max(trial.seal.run_seconds, TURN_SECONDS)
                own = max(rule.budget, FEWEST_ROUNDS * turn, min(FEWEST_RATIOS * turn, rule.overrun))
                seconds += own * (2 if trial.is_timed_by_pass else 1)
        return seconds
