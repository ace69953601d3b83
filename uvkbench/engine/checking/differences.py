"""Which elements of an output are further from the reference than the tolerance allows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from uvkbench.model.arrays import Array

COMPARED_AT_ONCE = 1 << 19
# More threads than this would only wait for memory.
_THREADS = 8


@dataclass(frozen=True)
class Difference:
    """`got`, `expected` and `wrong` are flat, and of plain numbers. `atol` is one number, or one for each of those.

    member: in an output of records, the names that lead to the first member that is wrong. The arrays are of it alone.
    is_stray: whether the elements are wrong for being written at all.
    """

    got: Array
    expected: Array
    wrong: Array
    atol: Array
    rtol: float
    member: tuple[str, ...] = ()
    is_stray: bool = False


def bits(array: Array) -> Array:
    return array.real.view(f"u{array.real.itemsize}")


def difference(actual: Array, expected: Array, atol: Array, rtol: float, poison: int) -> Difference | None:
    """Return the elements that are further than `atol + rtol * |expected|` from the reference, or None if none is.

    An element that still holds `poison` does not count as an expected NaN.
    """
    if actual.dtype.names:
        return _of_records(actual, expected, atol, rtol, poison)
    unwritten = np.array([poison, poison], np.uint32).view(bits(actual).dtype)[0]

    @np.errstate(invalid="ignore", over="ignore")
    def wrong_from(start: int) -> Array | None:
        part = slice(start, start + COMPARED_AT_ONCE)
        got, wanted = actual[part], expected[part]
        right, bound = got == wanted, atol[part] if np.ndim(atol) else atol
        if not right.all() and (rtol or np.any(bound)):
            precise = wanted.astype(np.result_type(wanted, np.float64))
            right |= np.isfinite(precise) & (np.abs(got - precise) <= bound + rtol * np.abs(precise))
            if not right.all():
                # A value too large for the output's type rounds to an infinity.
                right |= np.isinf(got) & (got == wanted.astype(got.dtype))
        if not right.all():
            # The reference may hold that very NaN, and then the other poisons show what is unwritten.
            is_written = (bits(got) != unwritten) | (got.dtype == wanted.dtype and bits(got) == bits(wanted))
            right |= np.isnan(got) & np.isnan(wanted) & is_written
        return None if right.all() else ~right

    starts, wrong = range(0, len(expected), COMPARED_AT_ONCE), None
    with ThreadPoolExecutor(_THREADS) as pool:
        for start, part in zip(starts, (pool.map if len(starts) > 1 else map)(wrong_from, starts), strict=True):
            if part is not None:
                wrong = np.zeros(len(expected), bool) if wrong is None else wrong
                wrong[start : start + len(part)] = part
    return None if wrong is None else Difference(actual, expected, wrong, atol, rtol)


def _of_records(actual: Array, expected: Array, atol: Array, rtol: float, poison: int) -> Difference | None:
    """Compare records member by member, which ignores their padding. The tolerance applies only to floats."""
    if expected.dtype.names != actual.dtype.names:
        raise ValueError(f"the output holds records of {actual.dtype}, and its reference {expected.dtype}")
    for name in actual.dtype.names or ():
        got, wanted = actual[name].reshape(-1), expected[name].reshape(-1)
        bound = np.repeat(atol, len(got) // len(actual)) if np.ndim(atol) else atol
        tolerance = (bound, rtol) if got.dtype.kind in "fV" else (np.array(0), 0.0)
        if found := difference(got, wanted, *tolerance, poison):
            return replace(found, member=(name, *found.member))
    return None
