"""Which lanes of a batch are active."""

import functools

import numpy as np

from uvkbench.shader.evaluation.values import Lanes


class Mask:
    """The active lanes of a batch. Never empty."""

    def __init__(self, bits: Lanes, count: int) -> None:
        self.bits, self.count = bits, count
        self.full = count == len(bits)

    @classmethod
    def of(cls, bits: Lanes) -> "Mask":
        return cls(bits, int(np.count_nonzero(bits)))

    @functools.cached_property
    def index(self) -> Lanes:
        return self.bits.nonzero()[0]

    def __or__(self, other: "Mask") -> "Mask":
        """The union of two masks, which must have no lane in common."""
        return Mask(self.bits | other.bits, self.count + other.count)

    def split(self, condition: Lanes) -> tuple["Mask | None", "Mask | None"]:
        """The lanes where the condition holds, and those where it does not. An empty side is None."""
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
        """The first active lane where the condition holds, or None."""
        bits = self.bits & condition
        lane = int(bits.argmax())
        return lane if bits[lane] else None
