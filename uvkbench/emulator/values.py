"""Values, and masks of active lanes.

A scalar is a NumPy array with an element for each lane, or a NumPy scalar if the active lanes agree on it. What an
inactive lane holds means nothing. Integers are kept unsigned. A vector, matrix, array or structure is a tuple.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

Value = Any
# A NumPy array or scalar.
Lanes = Any

UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


@dataclass(slots=True)
class Undefined:
    """A scalar that some lanes have from an inactive lane or unwritten memory. There `origin` tells the read."""

    value: Lanes
    origin: Lanes


class Mask:
    """The active lanes of a batch. Never empty."""

    def __init__(self, bits: Lanes, count: int) -> None:
        self.bits, self.count = bits, count
        self.full = count == len(bits)

    @functools.cached_property
    def index(self) -> Lanes:
        return np.flatnonzero(self.bits)

    def __or__(self, other: "Mask") -> "Mask":
        """The two have no lane in common."""
        return Mask(self.bits | other.bits, self.count + other.count)

    def split(self, condition: Lanes) -> tuple["Mask | None", "Mask | None"]:
        """The lanes where it holds, and those where it does not."""
        if not condition.ndim:
            return (self, None) if condition else (None, self)
        bits = condition if self.full else self.bits & condition
        count = int(np.count_nonzero(bits))
        if count in (0, self.count):
            return (self, None) if count else (None, self)
        return Mask(bits, count), Mask(self.bits ^ bits, self.count - count)

    def pack(self, value: Lanes) -> Lanes:
        """An array with an element for each active lane."""
        if not value.ndim:
            return np.full(self.count, value)
        return value if self.full else value[self.index]

    def unpack(self, packed: Lanes) -> Lanes:
        if self.count == 1:
            return packed[0]
        if self.full:
            return packed
        value = np.zeros(len(self.bits), packed.dtype)
        value[self.index] = packed
        return value

    def first(self, condition: Lanes) -> int | None:
        """The first active lane where it holds."""
        bits = self.bits & condition
        lane = int(bits.argmax())
        return lane if bits[lane] else None


def signed(value: Lanes) -> Lanes:
    return value.view(SIGNED[value.itemsize])


def unsigned(value: Lanes) -> Lanes:
    return value.view(UNSIGNED[value.itemsize])


def where(condition: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    if not condition.ndim:
        return chosen if condition else other
    return np.where(condition, chosen, other)


def at(value: Lanes, lane: int) -> Any:
    return value[lane] if value.ndim else value


def plain(value: Value) -> Lanes:
    return value.value if type(value) is Undefined else value


def origin_of(value: Value) -> Lanes:
    return value.origin if type(value) is Undefined else np.int64(0)


def with_origin(value: Value, origin: Lanes) -> Value:
    if not origin.any():
        return value
    if type(value) is tuple:
        return tuple(with_origin(part, origin) for part in value)
    return Undefined(plain(value), np.maximum(origin, origin_of(value)))


def merge(condition: Lanes, chosen: Value, other: Value) -> Value:
    """`chosen` in the lanes where the condition holds, and `other` elsewhere."""
    if chosen is other:
        return chosen
    if type(chosen) is tuple:
        return tuple(merge(condition, *parts) for parts in zip(chosen, other, strict=True))
    if type(chosen) is Undefined or type(other) is Undefined:
        origin = where(condition, origin_of(chosen), origin_of(other))
        return with_origin(where(condition, plain(chosen), plain(other)), origin)
    if not chosen.ndim and not other.ndim and chosen.tobytes() == other.tobytes():
        return chosen
    return where(condition, chosen, other)


def scalars(value: Value) -> Iterator[Value]:
    if type(value) is tuple:
        for part in value:
            yield from scalars(part)
    else:
        yield value


def each(function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function of scalars to each component. An operand that is a scalar goes with every component."""
    undefined = False
    for operand in operands:
        if type(operand) is tuple:
            columns = [part if type(part) is tuple else (part,) * len(operand) for part in operands]
            return tuple([each(function, *parts) for parts in zip(*columns, strict=True)])
        undefined |= type(operand) is Undefined
    return whole(function, *operands) if undefined else function(*operands)


def whole(function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function whose whole result is undefined in the lanes where any part of an operand is."""
    origins = [scalar.origin for scalar in scalars(operands) if type(scalar) is Undefined]
    if not origins:
        return function(*operands)
    return with_origin(function(*_stripped(operands)), functools.reduce(np.maximum, origins))


def _stripped(value: Value) -> Value:
    return tuple(map(_stripped, value)) if type(value) is tuple else plain(value)
