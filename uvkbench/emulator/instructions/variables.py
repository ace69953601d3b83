"""Variables that each invocation has for itself. A pointer into one is a tuple: the Variable, then indices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uvkbench.emulator.access import out_of_range
from uvkbench.emulator.batch import Batch, Frame
from uvkbench.emulator.masks import Mask
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.causes import SILENT, UNSET
from uvkbench.shader.evaluation.values import (
    JUNK,
    Lanes,
    Undefined,
    Value,
    each,
    filled,
    merge,
    plain,
    signed,
    stripped,
    where,
    with_origin,
)
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Type

STORAGE = ("Function", "Private", "Input", "UniformConstant")


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    value: Value
    # The call that declared it. Lanes that have returned from that call no longer need its value.
    frame: Frame
    may_be_unset: bool = False


def unset(type_: Type) -> Value:
    return with_origin(filled(type_, JUNK), UNSET)


def load(batch: Batch, site: Instruction, pointer: Value) -> Value:
    variable = pointer[0]
    value = _part(batch, site, batch.mask, pointer, 1, variable.value)
    return _with_cause(batch, site, variable.name, value) if variable.may_be_unset else value


def store(batch: Batch, site: Instruction, pointer: Value, value: Value) -> None:
    pointer[0].value = _replaced(batch, site, batch.mask, pointer, 1, pointer[0].value, value)


def _with_cause(batch: Batch, site: Instruction, name: str, value: Value) -> Value:
    """The value, with this read as the cause of each part that nothing has set."""
    if type(value) is tuple:
        return tuple([_with_cause(batch, site, name, part) for part in value])
    if type(value) is not Undefined or batch.mask.first(value.origin != 0) is None:
        return plain(value)
    cause = batch.run.shader.cause(site, Kind.UNINITIALISED, f"this line reads {name}, which nothing has set")
    origin = where(value.origin == UNSET, cause.start, value.origin)
    return Undefined(value.value, origin, value.known) if origin.any() else value.value


def _part(batch: Batch, site: Instruction, mask: Mask, pointer: Value, depth: int, whole: Value) -> Value:
    if depth == len(pointer):
        return whole
    index = pointer[depth]
    if type(index) is not Undefined and not index.ndim and index < len(whole):
        return _part(batch, site, mask, pointer, depth + 1, whole[index])
    if depth + 1 == len(pointer) and (table := _as_table(mask, index, whole)) is not None:
        return table
    value = None
    for lanes, number, origin in _chosen(batch, site, mask, pointer, index, len(whole)):
        if number is None:
            first = stripped(_first_element(pointer, depth, whole))
            # The number 0 need not be an image, so the array's first image stands in.
            is_descriptor = batch.run.shader.storage(site.operands[0]) == "UniformConstant"
            part = with_origin(first if is_descriptor else each(lambda one: one.dtype.type(0), first), origin)
        else:
            part = _part(batch, site, lanes, pointer, depth + 1, whole[number])
        value = part if value is None else merge(lanes.bits, part, value)
    return value


def _first_element(pointer: Value, depth: int, whole: Value) -> Value:
    """Some value of the type that the pointer leads to. Only an index into an array can be out of range."""
    for index in map(plain, pointer[depth:]):
        whole = whole[0 if index.ndim or index >= len(whole) else index]
    return whole


def _as_table(mask: Mask, index: Value, whole: Value) -> Lanes | None:
    """The quick way to read a table of constants."""
    if type(index) is Undefined or len(whole) <= 4 or mask.pack(index).max() >= len(whole):
        return None
    chosen = distinct(index, mask)
    if not all(isinstance(whole[number], np.generic) for number in chosen):
        return None
    return np.array([whole[number] for number in chosen]).take(np.searchsorted(chosen, index), mode="clip")


def _replaced(batch: Batch, site: Instruction, mask: Mask, pointer: Value, depth: int, old: Value, new: Value) -> Value:
    if depth == len(pointer):
        return new if mask.count == pointer[0].frame.alive else merge(mask.bits, new, old)
    parts = list(old)
    for lanes, number, _ in _chosen(batch, site, mask, pointer, pointer[depth], len(old)):
        if number is not None:
            parts[number] = _replaced(batch, site, lanes, pointer, depth + 1, old[number], new)
    return tuple(parts)


def _chosen(
    batch: Batch, site: Instruction, mask: Mask, pointer: Value, index: Value, length: int
) -> Iterator[tuple[Mask, int | None, Lanes]]:
    """The lanes, grouped by their index. Those that are out of range get None and the origin of the zeros they read."""
    if type(index) is Undefined:
        lost, rest = mask.split(index.origin != 0)
        if lost:
            yield lost, None, SILENT
        if not rest:
            return
        mask, index = rest, index.value
    chosen = distinct(index, mask)
    for number in (number for number in chosen if number < length):
        yield mask if len(chosen) == 1 else mask.split(index == number)[0] or mask, number, None
    if chosen[-1] >= length:
        shown = int(signed(index.dtype.type(chosen[-1])))
        text = f"uses index {shown:,} in {pointer[0].name}, which has {length:,} elements"
        origin = out_of_range(batch, site, mask.first(index == chosen[-1]) or 0, text)
        yield mask.split(index >= length)[0] or mask, None, origin


def distinct(value: Lanes, mask: Mask) -> list[int]:
    if not value.ndim:
        return [int(value)]
    packed = mask.pack(value)
    return [int(packed[0])] if (packed == packed[0]).all() else np.unique(packed).tolist()
