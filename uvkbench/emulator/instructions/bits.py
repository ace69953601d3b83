"""Functions on the bits of unsigned scalars."""

import numpy as np

from uvkbench.emulator.values import UNSIGNED, Lanes, Value, signed, unsigned, where

_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def distance(value: Lanes, shift: Lanes) -> Lanes:
    """A shift by the width or more is undefined. GPUs take its low bits, which shows a shader that counts on 0."""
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
    """The number of the highest bit that is set, or all ones."""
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


def joined(parts: list[Lanes]) -> Lanes:
    dtype = UNSIGNED[len(parts) * parts[0].itemsize]
    value = parts[0].astype(dtype)
    for number, part in enumerate(parts[1:], 1):
        value = value | part.astype(dtype) << 8 * number * part.itemsize
    return value


def recut(value: Value, dtype: np.dtype[np.generic]) -> Value:
    """The bits of a scalar or vector as one of `dtype`."""
    parts = [unsigned(part) for part in (value if type(value) is tuple else (value,))]
    if (ratio := dtype.itemsize // parts[0].itemsize) > 1:
        parts = [joined(parts[start : start + ratio]) for start in range(0, len(parts), ratio)]
    else:
        parts = [piece for part in parts for piece in pieces(part, dtype.itemsize)]
    return tuple(part.view(dtype) for part in parts) if len(parts) > 1 else parts[0].view(dtype)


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
