"""The values that a shader computes with.

A scalar is a NumPy array with an element for each lane, or a NumPy scalar if the active lanes agree on it. What an
inactive lane holds means nothing. Integers are kept unsigned. A vector, matrix, array or structure is a tuple.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from uvkbench.model.errors import Unsupported
from uvkbench.shader.types import Repeated, Struct, Type, dtype_of, leaf_count

Value = Any
# A NumPy array or scalar.
Lanes = Any
Function = Callable[..., Any]

UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
# What memory holds before it is written. It is NaN as f32 and as f16, so that a read of it spoils the output.
JUNK = 0x7FB57FB5
# The most scalars that one variable or value outside buffers and shared memory can have.
MAX_SCALARS = 1 << 16
_DEFINED = np.int64(0)


@dataclass(slots=True)
class Undefined:
    """A scalar that Vulkan leaves undefined in the lanes where `origin` is not 0. The origin identifies the Cause.

    `known` has the bits that are defined even in those lanes, or is None if there are none.
    """

    value: Lanes
    origin: Lanes
    known: Lanes = None


def require_small(type_: Type) -> None:
    if (count := leaf_count(type_)) > MAX_SCALARS:
        raise Unsupported(f"the emulator lacks room for a value of {count:,} scalars: its limit is {MAX_SCALARS:,}")


def filled(type_: Type, word: int) -> Value:
    """A value whose every 32 bits are `word`."""
    require_small(type_)
    if isinstance(type_, Repeated):
        return (filled(type_.element, word),) * (type_.length or 0)
    if isinstance(type_, Struct):
        return tuple(filled(member.type, word) for member in type_.members)
    if (dtype := dtype_of(type_)) is None:
        # A pointer that leads nowhere. An opaque value is never looked into.
        return (np.int64(0),) * 3
    return np.bool_(word) if dtype.kind == "b" else np.full(2, word, np.uint32).view(dtype)[0]


def signed(value: Lanes) -> Lanes:
    return value.view(SIGNED[value.itemsize])


def unsigned(value: Lanes) -> Lanes:
    return value.view(UNSIGNED[value.itemsize])


def where(condition: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    if not condition.ndim:
        return chosen if condition else other
    return np.where(condition, chosen, other)


def anywhere(lanes: Lanes) -> bool:
    """Whether any lane is not 0. On a scalar this is far quicker than its `any`."""
    return bool(np.count_nonzero(lanes) if lanes.ndim else lanes)


def highest(lanes: Lanes) -> Lanes:
    """The largest value. On a few lanes this is far quicker than their `max`."""
    return lanes[lanes.argmax()] if lanes.ndim else lanes


def at(value: Lanes, lane: int) -> Any:
    return value[lane] if value.ndim else value


def plain(value: Value) -> Lanes:
    return value.value if type(value) is Undefined else value


def stripped(value: Value) -> Value:
    """`plain` for each scalar of a value."""
    return tuple(map(stripped, value)) if type(value) is tuple else plain(value)


def origin_of(value: Value) -> Lanes:
    return value.origin if type(value) is Undefined else _DEFINED


def unknown_bits(value: Value) -> Lanes:
    """The bits of an integer or a truth value that are undefined."""
    none = plain(value).dtype.type(0)
    if type(value) is not Undefined:
        return none
    return where(value.origin != 0, ~(none if value.known is None else value.known), none)


def extremes(value: Value) -> tuple[Lanes, Lanes]:
    """An integer or a truth value with all its undefined bits clear, and with all of them set."""
    if type(value) is not Undefined:
        return value, value
    unknown = unknown_bits(value)
    return value.value & ~unknown, value.value | unknown


def with_unknown_bits(value: Lanes, unknown: Lanes, origin: Lanes) -> Value:
    """An integer or a truth value of which only some bits are undefined."""
    return Undefined(value, origin, ~unknown) if anywhere(origin := origin * (unknown != 0)) else value


def with_origin(value: Value, origin: Lanes) -> Value:
    """The value, undefined as a whole in the lanes where `origin` is not 0."""
    if not anywhere(origin):
        return value
    if type(value) is tuple:
        return tuple(with_origin(part, origin) for part in value)
    if type(value) is Undefined:
        return Undefined(value.value, where(origin != 0, origin, value.origin))
    return Undefined(value, origin)


def merge(condition: Lanes, chosen: Value, other: Value) -> Value:
    """`chosen` in the lanes where the condition holds, and `other` elsewhere."""
    if chosen is other:
        return chosen
    if type(chosen) is tuple:
        return tuple(merge(condition, *parts) for parts in zip(chosen, other, strict=True))
    if type(chosen) is Undefined or type(other) is Undefined:
        value = merge(condition, plain(chosen), plain(other))
        if not anywhere(origin := where(condition, origin_of(chosen), origin_of(other))):
            return value
        known = [side.known if type(side) is Undefined else None for side in (chosen, other)]
        if known[0] is None and known[1] is None:
            return Undefined(value, origin)
        return Undefined(value, origin, where(condition, *(value.dtype.type(0) if k is None else k for k in known)))
    if not chosen.ndim and not other.ndim and chosen.tobytes() == other.tobytes():
        return chosen
    return where(condition, chosen, other)


def either(origin: Lanes, one: Value, other: Value) -> Value:
    """One of two values, where it is not defined which. `origin` is the reason for that."""
    if one is other:
        return one
    if type(one) is tuple:
        return tuple(either(origin, *parts) for parts in zip(one, other, strict=True))
    differs = unsigned(plain(one)) != unsigned(plain(other))
    return with_origin(plain(one), where(differs, origin, np.maximum(origin_of(one), origin_of(other))))


def scalars(value: Value) -> Iterator[Value]:
    if type(value) is tuple:
        for part in value:
            yield from scalars(part)
    else:
        yield value


def componentwise(function: Function, if_undefined: Function, *operands: Value) -> Value:
    """Apply a function of scalars to each component. An operand that is a scalar goes with every component.

    Where an operand is Undefined, `if_undefined` is given the function and the operands.
    """
    undefined = False
    for operand in operands:
        if type(operand) is tuple:
            columns = [part if type(part) is tuple else (part,) * len(operand) for part in operands]
            return tuple([componentwise(function, if_undefined, *parts) for parts in zip(*columns, strict=True)])
        undefined |= type(operand) is Undefined
    return if_undefined(function, *operands) if undefined else function(*operands)


def each(function: Function, *operands: Value) -> Value:
    """`componentwise`, for a function whose result is undefined wherever an operand is."""
    return componentwise(function, whole, *operands)


def whole(function: Function, *operands: Value) -> Value:
    """Apply a function whose whole result is undefined in the lanes where any part of an operand is."""
    origins = [scalar.origin for scalar in scalars(operands) if type(scalar) is Undefined]
    if not origins:
        return function(*operands)
    return with_origin(function(*stripped(operands)), functools.reduce(np.maximum, origins))
