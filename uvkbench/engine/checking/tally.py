"""Figures about the wrong elements of an output. They are taken part by part, since it may fill most of the memory."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from uvkbench.engine.checking.differences import COMPARED_AT_ONCE, Difference, bits
from uvkbench.model.arrays import Array


class Largest(NamedTuple):
    """`place` is a flat index. The error is -1 until some element has a finite one."""

    error: float = -1
    place: int = 0

    def with_more(self, errors: Array, places: Array) -> "Largest":
        finite = np.where(np.isfinite(errors), errors, -1)
        return Largest(float(finite.max()), int(places[finite.argmax()])) if finite.max() > self.error else self


class Span(NamedTuple):
    low: float = np.inf
    high: float = -np.inf

    def with_more(self, values: Array) -> "Span":
        """A value that is not a real number makes both ends NaN for good."""
        real = np.where(np.isreal(values), values.real, np.nan)
        return Span(float(np.minimum(self.low, real.min())), float(np.maximum(self.high, real.max())))

    @property
    def only_value(self) -> float | None:
        """The value that all have, to within a thousandth."""
        return (self.low + self.high) / 2 if self.high - self.low < 0.001 * abs(self.low) else None


class Tally:
    """Counts and extremes of the wrong elements.

    `disorder` is 0 if they are the expected values in another order. `offsets` spans `got - expected`, and `factors`
    spans `got / expected`.
    """

    def __init__(self, found: Difference, before: Array, is_in_place: bool) -> None:
        self.count = self.disorder = 0
        self.kinds = Counter[str]()
        self.absolute = self.relative = Largest()
        self.offsets = self.factors = Span()
        for start in range(0, len(found.wrong), COMPARED_AT_ONCE):
            if (places := start + np.flatnonzero(found.wrong[start : start + COMPARED_AT_ONCE])).size:
                self._add(found.got[places], found.expected[places], before[places], places, is_in_place)
        # A narrow integer holds the poison's value now and then.
        size = found.got.itemsize
        if self.count > 1 and self.kinds["unchanged"] <= 4 * self.count / 256**size + (size == 1):
            del self.kinds["unchanged"]

    @np.errstate(all="ignore")
    def _add(self, got: Array, expected: Array, before: Array, places: Array, is_in_place: bool) -> None:
        unchanged = bits(got) == bits(before)
        converted = (expected if got.dtype.kind == "c" else expected.real).astype(got.dtype)
        kinds = {"unchanged": unchanged, "NaN": np.isnan(got) & ~unchanged, "infinite": np.isinf(got), "0": got == 0}
        # Converting a NaN or a huge float to an integer has no defined result.
        kinds["converted"] = (got == converted) & (got.dtype.kind in "fc" or np.abs(expected) < 2.0**63)
        self.count += len(places)
        self.kinds.update({kind: int(np.count_nonzero(marks)) for kind, marks in kinds.items()})
        self.disorder += _mixed(got) - _mixed(converted)
        # A double cannot tell large 64-bit integers apart, and Windows and Apple's chips have no longer float.
        is_long = got.dtype.kind in "iu" and got.itemsize == 8 and expected.dtype.kind in "iu"
        precise = np.result_type(got, expected, np.float64)
        offsets = _long_offsets(got, expected) if is_long else got.astype(precise) - expected.astype(precise)
        got, expected = got.astype(precise), expected.astype(precise)
        # Poison is no result, so it has no error.
        offsets[unchanged & (not is_in_place)] = np.nan
        self.absolute = self.absolute.with_more(np.abs(offsets), places)
        self.relative = self.relative.with_more(np.abs(offsets / expected), places)
        self.offsets, self.factors = self.offsets.with_more(offsets), self.factors.with_more(got / expected)


def _long_offsets(got: Array, expected: Array) -> Array:
    """`got - expected` as doubles, by halves of 32 bits, each of which is exact."""
    high, low = np.divmod(got, 1 << 32)
    their_high, their_low = np.divmod(expected.astype(f"{expected.dtype.kind}8"), 1 << 32)
    return np.asarray((high.astype(float) - their_high) * 2.0**32 + (low.astype(float) - their_low))


def _mixed(values: Array) -> int:
    """A digest that is the same in any order."""
    words = bits(values.view(values.real.dtype)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return int(((words ^ words >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)).sum())
