"""Variables that each invocation has for itself. A pointer into one is a tuple: the Variable, then indices."""

from dataclasses import dataclass

import numpy as np

from uvkbench.emulator.batch import Batch, Frame
from uvkbench.emulator.faults import Fault, Kind
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask, Value, merge

STORAGE = ("Function", "Private", "Input", "UniformConstant")


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    value: Value
    # The lanes that have returned from it need the value no more.
    frame: Frame


def load(batch: Batch, site: Instruction, pointer: Value) -> Value:
    return _part(batch, site, batch.mask, pointer, 1, pointer[0].value)


def store(batch: Batch, site: Instruction, pointer: Value, value: Value) -> None:
    pointer[0].value = _replaced(batch, site, batch.mask, pointer, 1, pointer[0].value, value)


def _part(batch: Batch, site: Instruction, mask: Mask, pointer: Value, depth: int, whole: Value) -> Value:
    if depth == len(pointer):
        return whole
    index = pointer[depth]
    chosen = _chosen(batch, site, mask, pointer, index, len(whole))
    if len(chosen) > 4 and depth + 1 == len(pointer) and all(isinstance(whole[i], np.generic) for i in chosen):
        # A table of constants.
        return np.array([whole[i] for i in chosen]).take(np.searchsorted(chosen, index), mode="clip")
    value = None
    for number in chosen:
        lanes = mask if len(chosen) == 1 else mask.split(index == number)[0] or mask
        part = _part(batch, site, lanes, pointer, depth + 1, whole[number])
        value = part if value is None else merge(lanes.bits, part, value)
    return value


def _replaced(batch: Batch, site: Instruction, mask: Mask, pointer: Value, depth: int, old: Value, new: Value) -> Value:
    if depth == len(pointer):
        return new if mask.count == pointer[0].frame.alive else merge(mask.bits, new, old)
    index, parts = pointer[depth], list(old)
    chosen = _chosen(batch, site, mask, pointer, index, len(old))
    for number in chosen:
        lanes = mask if len(chosen) == 1 else mask.split(index == number)[0] or mask
        parts[number] = _replaced(batch, site, lanes, pointer, depth + 1, old[number], new)
    return tuple(parts)


def _chosen(batch: Batch, site: Instruction, mask: Mask, pointer: Value, index: Lanes, length: int) -> list[int]:
    """The values that the index has in the active lanes, in order."""
    chosen = distinct(index, mask)
    if chosen[-1] >= length:
        who = batch.describe(mask.first(index == chosen[-1]) or 0)
        text = f"{who} uses index {chosen[-1]:,} in {pointer[0].name}, where there are {length:,} elements"
        raise Fault(Kind.OUT_OF_RANGE, site.place, text)
    return chosen


def distinct(value: Lanes, mask: Mask) -> list[int]:
    if not value.ndim:
        return [int(value)]
    packed = mask.pack(value)
    return [int(packed[0])] if (packed == packed[0]).all() else np.unique(packed).tolist()
