"""Which configurations to try, and in what order. It uses no device, so tests can replay recorded times."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from uvkbench.engine.sweeps import Axes
from uvkbench.model.arrays import Array

# A space up to this size is tried in full.
RACED_IN_FULL = 64
# The climb ends after this many tries that improve on the best time by less than `_GAIN`.
_PATIENCE = 20
_GAIN = 0.005
_ABSENT = -1


class _Space:
    """Each configuration as a point: a number by its rank on its axis, and any other value as a category."""

    def __init__(self, configurations: Sequence[Axes]) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        columns, ordered = [], []
        for name in configurations[0]:
            column = [configuration[name] for configuration in configurations]
            values = [value for value in dict.fromkeys(column) if value is not None]
            if len(values) < 2:
                continue
            numbers = sorted(value for value in values if not isinstance(value, str))
            ordered.append(len(numbers) == len(values))
            places = {value: place for place, value in enumerate(numbers if ordered[-1] else values)}
            columns.append([_ABSENT if value is None else places[value] for value in column])
            self.distributions[name] = (
                IntDistribution(0, len(values) - 1) if ordered[-1] else CategoricalDistribution(range(len(values)))
            )
        self.points = np.array(columns, int).reshape(-1, len(configurations)).T
        self._ordered = np.array(ordered, bool)

    def distances(self, point: Array) -> Array:
        """Steps along the axes from the point to each configuration. An axis that either lacks does not count."""
        steps = np.where(self._ordered, np.abs(self.points - point), self.points != point)
        return np.asarray(np.sum(steps * ((self.points != _ABSENT) & (point != _ABSENT)), axis=1))

    def neighbours(self, index: int) -> list[int]:
        """The configurations that are one step away, or the nearest few where constraints leave gaps."""
        distances = self.distances(self.points[index])
        reach = np.sort(distances)[min(len(self.distributions), len(distances) - 1)]
        return [int(near) for near in np.flatnonzero(distances <= max(reach, 1))]


def explore(configurations: Sequence[Axes], times: Mapping[int, float], seed: int = 0) -> Iterator[int]:
    """Yields the indices to try. The caller adds each one's time to `times`, or infinity if it failed."""
    generator = np.random.default_rng(seed)
    # Shuffled, so that a budget which ends early has still seen every part of the space.
    shuffled = generator.permutation(len(configurations)).tolist()
    if len(configurations) > RACED_IN_FULL:
        space = _Space(configurations)
        # A variant with few configurations could otherwise be missed altogether.
        one_per_variant = {configurations[index].get("variant"): index for index in shuffled}
        yield from (index for index in one_per_variant.values() if index not in times)
        yield from _model(space, times, shuffled, seed)
        yield from (index for index in shuffled if index not in times and math.isinf(min(times.values())))
        yield from _climb(space, times, generator)
    else:
        yield from (index for index in shuffled if index not in times)


def _model(space: _Space, times: Mapping[int, float], shuffled: Sequence[int], seed: int) -> Iterator[int]:
    """Optuna's TPE finds the good region. It knows no constraint, so a proposal moves to the nearest untried case."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True))
    order = np.array(shuffled)
    for _ in range(round(1.5 * math.sqrt(len(shuffled)))):
        untried = order[~np.isin(order, list(times))]
        if not untried.size:
            return
        trial = study.ask(space.distributions)
        distances = space.distances(np.array([trial.params[name] for name in space.distributions], int))
        index = int(untried[np.argmin(distances[untried])])
        yield index
        study.tell(trial, times[index])


def _climb(space: _Space, times: Mapping[int, float], generator: np.random.Generator) -> Iterator[int]:
    """Tries the neighbours of the best cases, best first. Near the top this finds more than the model does."""
    mark, misses = min(times.values()), 0
    while True:
        for place, centre in enumerate(sorted(times, key=times.__getitem__)):
            if math.isinf(times[centre]) or (place and misses >= _PATIENCE):
                return
            if untried := [index for index in space.neighbours(centre) if index not in times]:
                break
        else:
            return
        index = int(generator.choice(untried))
        yield index
        misses += 1
        if times[index] < mark * (1 - _GAIN):
            mark, misses = times[index], 0
