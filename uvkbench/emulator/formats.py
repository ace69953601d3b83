"""How a texel's channels are stored."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from uvkbench.emulator.refusals import lacks
from uvkbench.shader.evaluation.values import Lanes, signed, where

_PLAIN = re.compile(r"R(8|16|32|64)(G\1)?(B\1)?(A\1)?_([US]NORM|[US]INT|SFLOAT)")
_PACKED = re.compile(r"(B10G11R11|A2B10G10R10)_(UFLOAT|UNORM|UINT)_PACK32")


class Plain:
    """A texel is `scalars` of `dtype`, one for each channel."""

    def __init__(self, channels: int, bits: int, number: str) -> None:
        self.scalars = self.channels = channels
        self.dtype = np.dtype(f"{'f' if number == 'SFLOAT' else 'i' if number[0] == 'S' else 'u'}{bits // 8}")
        self.size = channels * self.dtype.itemsize
        self._scale = np.iinfo(self.dtype).max if number.endswith("NORM") else 0

    def decoded(self, stored: Sequence[Lanes], dtype: Any) -> list[Lanes]:
        return [(np.fmax(one / self._scale, -1) if self._scale else one).astype(dtype) for one in stored]

    def encoded(self, channels: Sequence[Lanes]) -> list[Lanes]:
        return [self._scalar(value).astype(self.dtype) for value in channels[: self.channels]]

    def _scalar(self, value: Lanes) -> Lanes:
        if self._scale:
            return _normalised(value, -(self.dtype.kind == "i"), self._scale)
        return signed(value) if self.dtype.kind == "i" else value


class Packed:
    """A texel is one word, with fields of these widths from its lowest bit up."""

    scalars, dtype, size = 1, np.dtype("u4"), 4

    def __init__(self, widths: Sequence[int], number: str) -> None:
        self.channels, self._number = len(widths), number
        self._fields = list(zip(itertools.accumulate(widths, initial=0), widths, strict=False))

    def decoded(self, stored: Sequence[Lanes], dtype: Any) -> list[Lanes]:
        return [self._value(stored[0] >> start & (1 << bits) - 1, bits).astype(dtype) for start, bits in self._fields]

    def encoded(self, channels: Sequence[Lanes]) -> list[Lanes]:
        fields = zip(channels, self._fields, strict=False)
        return [sum(self._field(value, bits).astype(self.dtype) << start for value, (start, bits) in fields)]

    def _value(self, field: Lanes, bits: int) -> Lanes:
        if self._number == "UFLOAT":
            return _small_floats(bits)[field]
        return field / ((1 << bits) - 1) if self._number == "UNORM" else field

    def _field(self, value: Lanes, bits: int) -> Lanes:
        ones = (1 << bits) - 1
        if self._number == "UFLOAT":
            # Vulkan allows either neighbour. Lavapipe takes the one nearer to zero.
            numbers = _small_floats(bits)
            below = np.searchsorted(numbers[~np.isnan(numbers)], np.fmax(value, 0), side="right") - 1
            return where(np.isnan(value), np.int64(ones), below)
        return _normalised(value, 0, ones) if self._number == "UNORM" else np.minimum(value, ones)


Format = Plain | Packed


def format_named(name: str) -> Format:
    if match := _PLAIN.fullmatch(name):
        return Plain(1 + sum(map(bool, match.group(2, 3, 4))), int(match[1]), match[5])
    if match := _PACKED.fullmatch(name):
        return Packed([int(bits) for bits in reversed(re.findall(r"\d+", match[1]))], match[2])
    raise lacks(f"the image format {name}")


def _normalised(value: Lanes, least: int, scale: int) -> Lanes:
    return np.rint(np.fmin(np.fmax(value.astype(np.float64), least), 1) * scale)


@functools.cache
def _small_floats(bits: int) -> Lanes:
    """The value of each field. It is a half float without the sign and the end of the mantissa."""
    return (np.arange(1 << bits, dtype=np.uint16) << 15 - bits).view(np.float16)
