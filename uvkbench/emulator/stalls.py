"""Proof that a loop is only waiting: its lanes come back to a state that they were in, and memory has not changed."""

from collections.abc import Hashable, Mapping

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.masks import Mask
from uvkbench.model.faults import Fault, Kind
from uvkbench.shader.evaluation.values import Value, plain
from uvkbench.shader.module import Instruction


class Stall(Fault):
    """All lanes that can run are waiting."""


def stall(batch: Batch, loop: Instruction) -> Stall:
    text = f"{batch.describe(batch.mask.index[0])} waits here for a write that no running invocation makes"
    return Stall(*batch.run.fault(Kind.ENDLESS, loop.place, text).args)


class Watch:
    """Of one call of a function."""

    def __init__(self) -> None:
        self._changes = -1
        self._seen: set[int] = set()

    def repeats(self, batch: Batch, position: int, waiting: Mapping[int, Mask]) -> bool:
        """`position` is the block that the active lanes are at, and `waiting` are the others by theirs."""
        if self._changes != batch.run.changes:
            self._changes, self._seen = batch.run.changes, set()
            return False
        lanes = sorted((place, mask.bits.tobytes()) for place, mask in waiting.items())
        state = hash((position, batch.mask.bits.tobytes(), *lanes, *map(_contents, batch.values)))
        is_known = state in self._seen
        self._seen.add(state)
        return is_known


def _contents(value: Value) -> Hashable:
    if type(value) is tuple:
        return tuple(map(_contents, value))
    if isinstance(scalar := plain(value), np.ndarray | np.generic):
        return scalar.tobytes()
    # A pointer starts with its variable.
    return value and (id(value), _contents(value.value))
