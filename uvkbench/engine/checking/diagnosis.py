"""The reason of a wrong result: how many elements differ, where they lie, what they hold and how far off they are."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from uvkbench.engine.checking import patterns
from uvkbench.engine.checking.differences import COMPARED_AT_ONCE, Difference, bits
from uvkbench.model.arrays import Array

# Fewer elements than this may well share a factor by chance.
_FEWEST_ALIKE = 4


@dataclass
class _Tally:
    """Of the wrong elements. A place is a flat index, and `disorder` is 0 if they are the right values reordered."""

    kinds: Counter[str] = field(default_factory=Counter)
    absolute: tuple[float, int] = (-1.0, 0)
    relative: tuple[float, int] = (-1.0, 0)
    factors: list[float] = field(default_factory=list)
    disorder: int = 0


def diagnosis(found: Difference, shape: tuple[int, ...], before: Array, is_in_place: bool, tolerance: str) -> str:
    """`before` is flat, and has what the elements held before the run: poison, unless the kernel is in place."""
    wrong, count, first = found.wrong.reshape(shape), int(np.count_nonzero(found.wrong)), int(found.wrong.argmax())
    opening = f"member {'.'.join(found.member)}: " * bool(found.member) + f"{count:,} of {wrong.size:,} elements"
    if found.is_stray:
        opening += f" were written where the reference kernel writes nothing: {_index(first, shape)}"
        return ". ".join([f"{opening} is {found.got[first]!s}", *_where(wrong, count)])
    tally = _tally(found, before, is_in_place)
    is_unwritten = tally.kinds["unchanged"] and not is_in_place and bits(found.got)[first] == bits(before)[first]
    got, expected = found.got[first], found.expected[first]
    # Each type's shortest spelling could be the same for two values that differ.
    got, expected = (got, expected) if got.dtype == expected.dtype else (got.item(), expected.item())
    opening += f" differ: {_index(first, shape)} {'was never written' if is_unwritten else f'is {got!s}'}"
    opening += f", expected {expected!s}"
    values = _values(tally, count, is_in_place) if count > 1 or is_in_place else ()
    return ". ".join([opening, *_where(wrong, count), *values, *_errors(found, tally, shape, count, tolerance)])


def _index(place: int, shape: tuple[int, ...]) -> str:
    return str(list(map(int, np.unravel_index(place, shape))))


def _where(wrong: Array, count: int) -> Iterator[str]:
    of_shape = f" of the shape {wrong.shape}" if wrong.ndim > 1 else ""
    if 1 < count < wrong.size:
        box, size = patterns.region(wrong)
        region = f"They {'fill' if size == count else 'lie in'} {box}{of_shape}"
        yield ": ".join(filter(None, [region, patterns.pattern(wrong)]))
    elif count < wrong.size and wrong.flat[-1]:
        yield f"That is only the tail, the last element{of_shape}"


@np.errstate(all="ignore")
def _tally(found: Difference, before: Array, is_in_place: bool) -> _Tally:
    """Part by part, since an output may fill most of the memory."""
    tally, count = _Tally(), 0
    # A double cannot tell large 64-bit integers apart.
    is_long = found.got.dtype.kind in "iu" and found.got.itemsize == 8
    precise = np.result_type(found.got, found.expected, np.longdouble if is_long else np.float64)
    for start in range(0, len(found.wrong), COMPARED_AT_ONCE):
        if not (places := start + np.flatnonzero(found.wrong[start : start + COMPARED_AT_ONCE])).size:
            continue
        got, expected, count = found.got[places], found.expected[places], count + len(places)
        unchanged = bits(got) == bits(before[places])
        kinds = {"unchanged": unchanged, "NaN": np.isnan(got) & ~unchanged, "infinite": np.isinf(got), "0": got == 0}
        tally.kinds.update({kind: int(np.count_nonzero(marks)) for kind, marks in kinds.items()})
        tally.disorder += _mixed(got) - _mixed(expected.astype(got.dtype))
        got, expected = got.astype(precise), expected.astype(precise)
        error = np.abs(got - expected)
        # Poison is no result, so it has no error.
        error[unchanged & (not is_in_place)] = np.nan
        tally.absolute = max(tally.absolute, _largest(error, places), key=lambda one: one[0])
        tally.relative = max(tally.relative, _largest(error / np.abs(expected), places), key=lambda one: one[0])
        tally.factors += [float(end((got / expected).real)) for end in (np.min, np.max)]
    # A narrow integer holds the poison's value now and then.
    if count > 1 and tally.kinds["unchanged"] <= 4 * count / 256**found.got.itemsize + (found.got.itemsize == 1):
        del tally.kinds["unchanged"]
    return tally


def _mixed(values: Array) -> int:
    """A digest that is the same in any order."""
    words = bits(values.view(values.real.dtype)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return int(((words ^ words >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)).sum())


def _largest(errors: Array, places: Array) -> tuple[float, int]:
    finite = np.where(np.isfinite(errors), errors, -1)
    return float(finite.max()), int(places[finite.argmax()])


def _values(tally: _Tally, count: int, is_in_place: bool) -> Iterator[str]:
    def subject(part: int, one: str, many: str) -> str:
        whom = "It" if count == 1 else "They" if part == count else f"{part:,} of them"
        return f"{whom} {one if part == 1 else many}"

    if (part := tally.kinds["unchanged"]) and is_in_place:
        yield subject(part, "still has its initial value", "still have their initial values") + ", as if never written"
    elif part:
        yield subject(part, "was never written", "were never written")
    for kind in ("NaN", "infinite", "0") if count > 1 else ():
        if (part := tally.kinds[kind]) and (kind != "0" or part == count):
            yield subject(part, f"is {kind}", f"are {'all ' * (part == count)}{kind}")
    low, high = np.min(tally.factors), np.max(tally.factors)
    if count > 1 and not tally.disorder and not any(tally.kinds[kind] == count for kind in tally.kinds):
        yield "They are the expected values in another order"
    elif count >= _FEWEST_ALIKE and np.isfinite([low, high]).all() and high - low < 0.001 * min(abs(low), abs(low - 1)):
        yield f"Each is {low:.4g} times what is expected"


def _errors(found: Difference, tally: _Tally, shape: tuple[int, ...], count: int, tolerance: str) -> Iterator[str]:
    (absolute, place), (relative, relative_place) = tally.absolute, tally.relative
    if absolute < 0:
        return
    largest, at = ("largest ", f" at {_index(place, shape)}") if count > 1 else ("", "")
    errors = f"The {largest}absolute error is {absolute:.3g}{at}"
    if relative >= 0:
        elsewhere = f" at {_index(relative_place, shape)}" if relative_place != place else ""
        errors += f", and the {largest}relative error {relative:.3g}{elsewhere}"
    atol = float(found.atol[place] if found.atol.ndim else found.atol)
    if not (found.rtol or found.atol.any()):
        yield f"{errors}; the tolerance is 0"
    else:
        allowed = atol + found.rtol * abs(complex(found.expected[place]))
        yield f"{errors}; the tolerance, {tolerance}, allows {allowed:.3g}{at}"
