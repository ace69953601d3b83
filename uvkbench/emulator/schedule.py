"""The order in which a dispatch's workgroups, subgroups and lanes run."""

import itertools
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from uvkbench.emulator.settings import Order, Settings
from uvkbench.shader.evaluation.values import Lanes

# Each turn runs the whole shader once more, so of many, only the first and the last have a turn to themselves.
_WORKGROUP_TURNS, _SUBGROUP_TURNS = 4, 3


class Apart(IntEnum):
    """What is kept out of lock step with its kind, so that one of them can wait for another."""

    NOTHING = 0
    WORKGROUPS = 1
    SUBGROUPS = 2


class Schedule:
    def __init__(self, settings: Settings, apart: Apart) -> None:
        self._order = settings.order or Order.TOGETHER
        # With no limit on work, as under `evaluate`, each workgroup of a forward or reverse order runs alone.
        is_exact = self._order in (Order.FORWARD, Order.REVERSE) and not settings.work_limit
        self._apart = max(apart, Apart.WORKGROUPS) if is_exact else apart
        self._random = np.random.default_rng(settings.seed) if self._order is Order.SEEDED else None

    def sequence(self, count: int) -> Lanes | None:
        """The numbers below `count` in the order of their turns, or None if that order is ascending."""
        if self._random:
            return self._random.permutation(count)
        return np.arange(count)[::-1] if self._order is Order.REVERSE else None

    def batches(self, workgroups: int, fitting: int) -> Iterator[range]:
        """The positions in the sequence that run in lock step, at most `fitting` at once."""
        turns = workgroups if self._apart else 1 if self._order is Order.TOGETHER else _WORKGROUP_TURNS
        for turn in _shared_out(workgroups, turns):
            yield from (turn[start : start + fitting] for start in range(0, len(turn), fitting))

    def cohorts(self, subgroups: int) -> list[Lanes]:
        """The subgroups of each workgroup that run in lock step. Each cohort runs to a barrier before the next."""
        turns = subgroups if self._apart is Apart.SUBGROUPS else 1 if self._order is Order.TOGETHER else _SUBGROUP_TURNS
        sequence = self.sequence(subgroups)
        sequence = np.arange(subgroups) if sequence is None else sequence
        return [sequence[turn.start : turn.stop] for turn in _shared_out(subgroups, turns)]


def _shared_out(count: int, turns: int) -> Iterator[range]:
    if count <= turns:
        return (range(one, one + 1) for one in range(count))
    inner = [1 + (count - 2) * part // (turns - 2) for part in range(turns - 1)] if turns > 1 else []
    return itertools.starmap(range, itertools.pairwise([0, *inner, count]))
