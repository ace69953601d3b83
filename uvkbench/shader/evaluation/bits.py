"""Functions on the bits of unsigned scalars."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from uvkbench.shader.evaluation.values import (
    UNSIGNED,
    Lanes,
    Undefined,
    Value,
    each,
    origin_of,
    plain,
    signed,
    unknown_bits,
    unsigned,
    where,
    with_unknown_bits,
)

_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def distance(value: Lanes, shift: Lanes) -> Lanes:
    """The distance to shift by. Only its low bits count, as on most GPUs, for when a comment allows a wider shift."""
    return (shift if shift.dtype == value.dtype else shift.astype(value.dtype)) & (8 * value.itemsize - 1)


def low_bits(like: Lanes, count: Lanes) -> Lanes:
    # NumPy gives 0 for a shift by the width or more.
    return ~(~like.dtype.type(0) << count.astype(like.dtype))


def insert(base: Lanes, field: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    offset = offset.astype(base.dtype)
    mask = low_bits(base, count) << offset
    return base & ~mask | field << offset & mask


def extract(base: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    return base >> offset.astype(base.dtype) & low_bits(base, count)


def extract_signed(base: Lanes, offset: Lanes, count: Lanes) -> Lanes:
    sign = base.dtype.type(1) << (count.astype(base.dtype) - 1)
    return (extract(base, offset, count) ^ sign) - sign


def reverse(value: Lanes) -> Lanes:
    return joined([_REVERSED_BYTES[part] for part in reversed(pieces(value, 1))])


def highest(value: Lanes) -> Lanes:
    """The position of the highest bit that is set, or all ones if none is."""
    for power in range((8 * value.itemsize).bit_length() - 1):
        value = value | value >> (1 << power)
    return np.bitwise_count(value).astype(value.dtype) - 1


def highest_signed(value: Lanes) -> Lanes:
    return highest(where(signed(value) < 0, ~value, value))


def lowest(value: Lanes) -> Lanes:
    return highest(value & (~value + 1))


def pieces(value: Lanes, size: int) -> list[Lanes]:
    """Parts of `size` bytes, the lowest first."""
    return [(value >> 8 * start).astype(UNSIGNED[size]) for start in range(0, value.itemsize, size)]


def joined(parts: Sequence[Lanes]) -> Lanes:
    dtype = UNSIGNED[len(parts) * parts[0].itemsize]
    value = parts[0].astype(dtype)
    for number, part in enumerate(parts[1:], 1):
        value = value | part.astype(dtype) << 8 * number * part.itemsize
    return value


def recut(value: Value, dtype: np.dtype[np.generic]) -> Value:
    """Reinterpret a scalar or vector as components of `dtype`.

    Undefined bits are followed one by one, except in floats.
    """
    parts = [
        part if plain(part).dtype.kind == "u" else each(unsigned, part)
        for part in (value if type(value) is tuple else (value,))
    ]
    results = _cut([plain(part) for part in parts], dtype.itemsize)
    if any(type(part) is Undefined for part in parts):
        origins, ratio = [origin_of(part) for part in parts], len(parts) // len(results)
        if ratio:
            origins = [reduce(np.maximum, origins[start : start + ratio]) for start in range(0, len(parts), ratio)]
        else:
            origins = [origin for origin in origins for _ in range(len(results) // len(parts))]
        results = list(map(with_unknown_bits, results, _cut(list(map(unknown_bits, parts)), dtype.itemsize), origins))
    result = tuple(results) if len(results) > 1 else results[0]
    return result if dtype.kind == "u" else each(lambda part: part.view(dtype), result)


def _cut(parts: Sequence[Lanes], size: int) -> list[Lanes]:
    if (ratio := size // parts[0].itemsize) > 1:
        return [joined(parts[start : start + ratio]) for start in range(0, len(parts), ratio)]
    return [piece for part in parts for piece in pieces(part, size)]


def scaled(value: Lanes, exponent: Lanes) -> Lanes:
    """A float times a power of two. The exponent may have more bits than NumPy takes."""
    return np.ldexp(value, np.clip(signed(exponent).astype(np.int64), -(1 << 16), 1 << 16).astype(np.int32))


def wide_product(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """The low and the high half of the product."""
    half = 4 * left.itemsize
    mask = (1 << half) - 1
    middle = (left >> half) * (right & mask) + ((left & mask) * (right & mask) >> half)
    carried = (left & mask) * (right >> half) + (middle & mask)
    return left * right, (left >> half) * (right >> half) + (middle >> half) + (carried >> half)


def wide_signed_product(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    low, high = wide_product(left, right)
    top = 8 * left.itemsize - 1
    return low, high - (left >> top) * right - (right >> top) * left
