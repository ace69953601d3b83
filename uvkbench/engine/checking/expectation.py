"""What an output must hold, and how an array falls short of that."""

import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from uvkbench.engine.binding.elements import plain
from uvkbench.engine.checking.diagnosis import diagnosis, diagnosis_without_values
from uvkbench.engine.checking.differences import Difference, difference
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.array_identity import fingerprint, is_frozen
from uvkbench.model.arrays import Array, to_bytes, to_dtype, to_shape
from uvkbench.model.error_map import error_map
from uvkbench.model.errors import WrongResult
from uvkbench.model.kernel import Expected, Output, ceil_div
from uvkbench.model.wrong_output import WrongOutput


class Expectation:
    """An output's reference, worked out and kept.

    `unwritten` marks each byte of the expected values that the kernel must leave alone. The values have zeros there.
    """

    def __init__(self, output: Output, expected: Expected | None, unwritten: Array | None = None) -> None:
        self.output, self.dtype, self._unwritten = output, to_dtype(output.dtype), unwritten
        self._shape = to_shape(output.shape) or (1,)
        self.count = math.prod(self._shape)
        # The name of the last pass that writes the output, if the kernel has several passes.
        self.writer = ""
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
        """A key that is equal for two expectations that accept the same arrays."""
        output, arrays = self.output, [self.values, self.error]
        if self._unwritten is not None:
            arrays += [self._unwritten, self.initial]
        digests = tuple(None if array is None else fingerprint(array) for array in arrays)
        return self.dtype, self.count, digests, output.rtol, output.atol, output.check

    def fault(self, actual: Array, poison: int) -> WrongResult | None:
        """What is wrong with `count` elements of the output, which held `poison` before the run."""
        if found := self.difference(actual, poison):
            return self._explained(found, actual, poison)
        if not (complaint := self.complaint(actual)):
            return None
        got = actual.reshape(self._shape)
        is_whole = self.values is not None and self.values.size == got.size
        expected = self.values.reshape(self._shape) if is_whole and self.values is not None else None
        return WrongResult(complaint, output=None if self.output.private else WrongOutput.of(got, expected))

    def difference(self, actual: Array, poison: int, start: int = 0, exactly: bool = False) -> Difference | None:
        """How these elements, which begin at `start`, differ from the reference. `exactly` allows no tolerance."""
        if self.values is None:
            return None
        part = slice(start, min(start + len(actual), self.values.size))
        actual, expected = actual[: part.stop - start], self.values.reshape(-1)[part]
        if self._unwritten is not None:
            kept = self._unwritten[start * self.dtype.itemsize : part.stop * self.dtype.itemsize]
            written = kept & (to_bytes(actual) != to_bytes(self._before(poison, part)))
            if (stray := written.reshape(len(actual), -1).any(axis=1)).any():
                return Difference(actual, expected, np.asarray(stray), np.array(0), 0, is_stray=True)
            actual = (to_bytes(actual) * ~kept).view(self.dtype)
        tolerance = (np.array(0), 0.0) if exactly else (self._bounds(part), self.output.rtol)
        return difference(actual, expected, *tolerance, _telltale(poison))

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

    def _before(self, poison: int, part: slice) -> Array:
        """What these elements held before the run."""
        return self.filled(poison, part) if self.initial is None else self.initial.view(self.dtype)[part]

    def _explained(self, found: Difference, actual: Array, poison: int) -> WrongResult:
        assert self.values is not None
        count, row, output = self.values.size, self._shape[1:], self.output
        # A reference for the start of the output has that output's shape if it ends with a whole row.
        shape = (count,) if count % math.prod(row) else (count // math.prod(row), *row)
        before = self._before(_telltale(poison), slice(count))
        for name in found.member:
            before = before[name]
        terms = [f"{name}={value:g}" for name, value in (("atol", output.atol), ("rtol", output.rtol)) if value]
        tolerance = " and ".join([*terms, *["the reference's own bound"] * bool(self.error.any())])
        sides, is_in_place = shape + before.shape[1:], self.initial is not None
        describe = diagnosis_without_values if output.private else diagnosis
        reason = describe(found, sides, before.reshape(-1), is_in_place, tolerance)
        wrong = np.asarray(found.wrong.reshape(*shape, -1).any(axis=-1))
        if output.private:
            kept = WrongOutput("", error_map(wrong), {})
        else:
            kept = WrongOutput.of(actual[:count].reshape(shape), self.values.reshape(shape), wrong)
        return WrongResult(reason + f". Pass {self.writer} writes it last" * bool(self.writer), output=kept)

    @cached_property
    def _has_tolerance(self) -> bool:
        return bool(self.output.rtol or self.output.atol or self.error.any())

    def _bounds(self, part: slice) -> Array:
        assert self.values is not None
        error = np.broadcast_to(self.error, self.values.shape).reshape(-1)[part] if self.error.ndim else self.error
        return error + self.output.atol if self.output.atol else error


def _own(values: object) -> Array:
    """Copy the values unless they are frozen, since the benchmark's function may change its array afterwards."""
    array = np.asarray(values)
    return array if is_frozen(array) else array.copy()


def _telltale(poison: int) -> int:
    """Return the word that shows an element to be unwritten. A kernel may well write any of the other poisons."""
    return poison if poison in UNWRITTEN else UNWRITTEN[0]
