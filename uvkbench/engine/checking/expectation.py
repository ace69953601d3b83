"""What an output must hold, and how an array falls short of that."""

import math
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from uvkbench.engine.binding.elements import plain
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.model.arrays import Array, fingerprint, is_frozen, to_bytes, to_dtype, to_shape
from uvkbench.model.kernel import Expected, Output, ceil_div

_COMPARED_AT_ONCE = 1 << 19
# More than this only wait for memory.
_THREADS = 8


class Expectation:
    """An output's reference, worked out and kept.

    `unwritten` marks each byte of the expected values that the kernel must leave alone. The values have zeros there.
    """

    def __init__(self, output: Output, expected: Expected | None, unwritten: Array | None = None) -> None:
        self.output, self.dtype, self._unwritten = output, to_dtype(output.dtype), unwritten
        self.count = math.prod(to_shape(output.shape))
        # The bytes that an in-place kernel starts from.
        self.initial = None if output.initial is None else to_bytes(_own(plain(output.initial)))
        self.values: Array | None = None
        self.error: Array = np.array(0)
        if expected is None:
            return
        self.values, self.error = _own(expected.values), _own(expected.error)
        if self.values.size != self.count and not (expected.prefix and self.values.size < self.count):
            raise ValueError(f"the reference has {self.values.size:,} elements, and the output {self.count:,}")
        if not output.check:
            self.count = self.values.size

    @property
    def is_checked(self) -> bool:
        return self.values is not None or self.output.check is not None

    @property
    def nbytes(self) -> int:
        """How much of the output is looked at."""
        return self.count * self.dtype.itemsize

    @property
    def has_one_answer(self) -> bool:
        return self.values is not None and not self.output.check and not self._has_tolerance

    @cached_property
    def identity(self) -> Hashable:
        """Equal for two expectations that pass the same arrays."""
        output, arrays = self.output, [self.values, self.error]
        if self._unwritten is not None:
            arrays += [self._unwritten, self.initial]
        digests = tuple(None if array is None else fingerprint(array) for array in arrays)
        return self.dtype, self.count, digests, output.rtol, output.atol, output.check

    def fault(self, actual: Array, poison: int) -> str | None:
        """What is wrong with `count` elements of the output, which held `poison` before the run."""
        return self.difference(actual, poison) or self.complaint(actual)

    def difference(self, actual: Array, poison: int, start: int = 0, exactly: bool = False) -> str | None:
        """How these elements, which begin at `start`, differ from the reference. `exactly` allows no tolerance."""
        if self.values is None:
            return None
        part = slice(start, min(start + len(actual), self.values.size))
        actual = actual[: part.stop - start]
        if self._unwritten is not None:
            span = slice(start * self.dtype.itemsize, part.stop * self.dtype.itemsize)
            before = to_bytes(self.filled(poison, part)) if self.initial is None else self.initial[span]
            kept = self._unwritten[span]
            written = kept & (to_bytes(actual) != before)
            if (stray := np.flatnonzero(written.reshape(len(actual), -1).any(axis=1))).size:
                return (
                    f"{stray.size:,} of {len(actual):,} elements were written where the reference kernel writes "
                    f"nothing: [{start + stray[0]}] is {actual[stray[0]]}"
                )
            actual = (to_bytes(actual) * ~kept).view(self.dtype)
        tolerance = (np.array(0), 0.0) if exactly else (self._bounds(part), self.output.rtol)
        return mismatch(actual, self.values.reshape(-1)[part], *tolerance, poison)

    def complaint(self, actual: Array) -> str | None:
        """What the output's `check` function finds wrong with the whole output."""
        fault = self.output.check(actual.reshape(to_shape(self.output.shape))) if self.output.check else None
        # False could mean "no fault" as well as "not right".
        if not isinstance(fault, str | None):
            raise TypeError(f"`check` must return what is wrong as text, or None, not {fault!r}")
        return fault

    def filled(self, word: int, part: slice) -> Array:
        """These elements of an output that is filled with the word. The part begins at a multiple of four elements."""
        size = len(range(self.count)[part]) * self.dtype.itemsize
        return np.full(ceil_div(size, 4), word, np.uint32).view(np.uint8)[:size].view(self.dtype)

    @cached_property
    def _has_tolerance(self) -> bool:
        return bool(self.output.rtol or self.output.atol or self.error.any())

    def _bounds(self, part: slice) -> Array:
        assert self.values is not None
        error = np.broadcast_to(self.error, self.values.shape).reshape(-1)[part] if self.error.ndim else self.error
        return error + self.output.atol if self.output.atol else error


def _own(values: object) -> Array:
    """The benchmark's function goes on, and may change an array that it still has."""
    array = np.asarray(values)
    return array if is_frozen(array) else array.copy()


def mismatch(actual: Array, expected: Array, atol: Array, rtol: float, poison: int = UNWRITTEN[0]) -> str | None:
    """Describe the elements that are further than `atol + rtol * |expected|` from the reference, if any are."""
    if actual.dtype.names:
        return _record_mismatch(actual, expected, atol, rtol, poison)
    # The other poisons are values that a kernel may well write.
    word = poison if poison in UNWRITTEN else UNWRITTEN[0]
    bits = actual.real.view(f"u{actual.real.itemsize}")
    unwritten = np.array([word, word], np.uint32).view(bits.dtype)[0]

    @np.errstate(invalid="ignore", over="ignore")
    def count_and_first(start: int) -> tuple[int, int]:
        part = slice(start, start + _COMPARED_AT_ONCE)
        got, wanted = actual[part], expected[part]
        right, bound = got == wanted, atol[part] if np.ndim(atol) else atol
        if not right.all() and (rtol or np.any(bound)):
            precise = wanted.astype(np.result_type(wanted, np.float64))
            right |= np.isfinite(precise) & (np.abs(got - precise) <= bound + rtol * np.abs(precise))
            if not right.all():
                # A value too large for the output's type rounds to an infinity.
                right |= np.isinf(got) & (got == wanted.astype(got.dtype))
        if not right.all():
            right |= np.isnan(got) & np.isnan(wanted) & (bits[part] != unwritten)
        return len(right) - int(np.count_nonzero(right)), start + int(np.argmin(right))

    starts = range(0, len(expected), _COMPARED_AT_ONCE)
    with ThreadPoolExecutor(_THREADS) as pool:
        wrong = [found for found in (pool.map if len(starts) > 1 else map)(count_and_first, starts) if found[0]]
    if not wrong:
        return None
    total, first = sum(count for count, _ in wrong), wrong[0][1]
    found = "was never written" if bits[first] == unwritten else f"is {actual[first]}"
    return f"{total:,} of {len(expected):,} elements differ: [{first}] {found}, expected {expected[first]}"


def _record_mismatch(actual: Array, expected: Array, atol: Array, rtol: float, poison: int) -> str | None:
    """Member by member, so padding is not looked at. The tolerance is for those that are floats."""
    if expected.dtype.names != actual.dtype.names:
        raise ValueError(f"the output holds records of {actual.dtype}, and its reference {expected.dtype}")
    for name in actual.dtype.names or ():
        got, wanted = actual[name].reshape(-1), expected[name].reshape(-1)
        bound = np.repeat(atol, len(got) // len(actual)) if np.ndim(atol) else atol
        tolerance = (bound, rtol) if got.dtype.kind in "fV" else (np.array(0), 0.0)
        if fault := mismatch(got, wanted, *tolerance, poison):
            return f"member {name}: {fault}"
    return None
