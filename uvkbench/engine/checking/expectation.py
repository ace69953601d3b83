"""What an output must hold, and how an array falls short of that."""

import math
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np

from uvkbench.engine.callbacks import calling_back
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.model.arrays import Array, fingerprint, is_frozen, to_dtype, to_shape
from uvkbench.model.kernel import Expected, Kernel, Output

_COMPARED_AT_ONCE = 1 << 18
# More than this only wait for memory.
_THREADS = 8


class Expectation:
    """An output's reference, worked out and kept. `evaluate` runs a kernel that is given as the reference."""

    def __init__(self, output: Output, evaluate: Callable[[Kernel], Array]) -> None:
        self.output, self.dtype = output, to_dtype(output.dtype)
        self.count = math.prod(to_shape(output.shape))
        self.values: Array | None = None
        self.error: Array = np.array(0)
        if output.reference is None:
            return
        reference: object = output.reference() if callable(output.reference) else output.reference
        expected = reference if isinstance(reference, Expected) else Expected(reference)  # type: ignore[arg-type]
        values: object = expected.values
        self.values = _own(evaluate(values) if isinstance(values, Kernel) else values)
        self.error = _own(expected.error)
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
        output, values = self.output, None if self.values is None else fingerprint(self.values)
        return self.dtype, self.count, values, fingerprint(self.error), output.rtol, output.atol, output.check

    def is_loose(self) -> bool:
        """Whether the tolerance lets an output of zeros pass for a reference that is not one."""
        if self.values is None or self.output.check or not self._has_tolerance:
            return False
        values, zeros = self.values.reshape(-1), np.zeros(_COMPARED_AT_ONCE, self.dtype)
        for start in range(0, len(values), len(zeros)):
            part = slice(start, start + len(zeros))
            if mismatch(zeros[: len(values[part])], values[part], self._bounds(part), self.output.rtol):
                return False
        return bool(values.any())

    def fault(self, actual: Array, poison: int) -> str | None:
        """What is wrong with `count` elements of the output, which held `poison` before the run."""
        if self.values is not None:
            values = self.values.reshape(-1)
            if fault := mismatch(actual[: len(values)], values, self._bounds(slice(None)), self.output.rtol, poison):
                return fault
        with calling_back():
            fault = self.output.check(actual.reshape(to_shape(self.output.shape))) if self.output.check else None
        # False could mean "no fault" as well as "not right".
        if not isinstance(fault, str | None):
            raise TypeError(f"`check` must return what is wrong as text, or None, not {fault!r}")
        return fault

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
        right = got == wanted
        if not right.all():
            bound = atol[part] if np.ndim(atol) else atol
            if rtol or np.any(bound):
                precise = wanted.astype(np.result_type(wanted, np.float64))
                right |= np.isfinite(precise) & (np.abs(got - precise) <= bound + rtol * np.abs(precise))
                # A value too large for the output's type rounds to an infinity.
                right |= np.isinf(got) & (got == wanted.astype(got.dtype))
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
