"""Describes a wrong output: how many elements differ, where they lie, what they hold and how far off they are."""

from collections.abc import Iterator

import numpy as np

from uvkbench.engine.checking import patterns
from uvkbench.engine.checking.differences import Difference, bits
from uvkbench.engine.checking.tally import Tally
from uvkbench.model.arrays import Array, dtype_name

# Fewer elements than this may well be off alike by chance.
_FEWEST_ALIKE = 4


def diagnosis(found: Difference, shape: tuple[int, ...], before: Array, is_in_place: bool, tolerance: str) -> str:
    """`before` is flat, and has what the elements held before the run: poison, unless the kernel is in place."""
    wrong, count, first = found.wrong.reshape(shape), int(np.count_nonzero(found.wrong)), int(found.wrong.argmax())
    opening = _how_many(found, count)
    if found.is_stray:
        opening += f" were written where the reference kernel writes nothing: {_index(first, shape)}"
        return ". ".join([f"{opening} is {found.got[first]!s}", *_where(wrong, count)])
    tally = Tally(found, before, is_in_place)
    is_unwritten = tally.kinds["unchanged"] and not is_in_place and bits(found.got)[first] == bits(before)[first]
    got, expected = found.got[first], found.expected[first]
    # Each type's shortest spelling could be the same for two values that differ.
    got, expected = (got, expected) if got.dtype == expected.dtype else (got.item(), expected.item())
    opening += f" differ: {_index(first, shape)} {'was never written' if is_unwritten else f'is {got!s}'}"
    opening += f", expected {expected!s}"
    values = [*_kinds(tally, is_in_place)] or [*_likeness(found, tally)]
    return ". ".join([opening, *_where(wrong, count), *values, *_errors(found, tally, shape, tolerance)])


def diagnosis_without_values(
    found: Difference, shape: tuple[int, ...], before: Array, is_in_place: bool, tolerance: str
) -> str:
    """Describe a private output. The absolute error is left out too, since with the relative one it gives a value."""
    tally, first = Tally(found, before, is_in_place), _index(int(found.wrong.argmax()), shape)
    fault = "were written where the reference kernel writes nothing" if found.is_stray else "differ"
    sentences = [f"{_how_many(found, tally.count)} {fault}, the first at {first}"]
    sentences += [*_where(found.wrong.reshape(shape), tally.count), *_kinds(tally, is_in_place)]
    if tally.relative.error >= 0:
        sentences.append(f"The largest relative error is {tally.relative.error:.2g}; the tolerance is {tolerance or 0}")
    return ". ".join([*sentences, "The Output is private, so its values are neither shown nor saved"])


def _how_many(found: Difference, count: int) -> str:
    member = f"member {'.'.join(found.member)}: " if found.member else ""
    return f"{member}{count:,} of {found.wrong.size:,} elements"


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


def _kinds(tally: Tally, is_in_place: bool) -> Iterator[str]:
    """Say how many wrong elements are unwritten, NaN, infinite or 0. Of a lone one, the opening says most of that."""
    count = tally.count

    def sentence(part: int, one: str, many: str) -> str:
        whom = "It" if count == 1 else "They" if part == count else f"{part:,} of them"
        return f"{whom} {one if part == 1 else many}"

    if (part := tally.kinds["unchanged"]) and is_in_place:
        yield sentence(part, "still has its initial value", "still have their initial values") + ", as if never written"
    elif part and count > 1:
        yield sentence(part, "was never written", "were never written")
    for kind in ("NaN", "infinite", "0") if count > 1 else ():
        if (part := tally.kinds[kind]) and (kind != "0" or part == count):
            yield sentence(part, f"is {kind}", f"are {'all ' * (part == count)}{kind}")


def _likeness(found: Difference, tally: Tally) -> Iterator[str]:
    """Say how all the wrong values follow from the expected ones, if they do so in one simple way."""
    offset, factor, each = tally.offsets.only_value, tally.factors.only_value, "It" if tally.count == 1 else "Each"
    if tally.kinds["converted"] == tally.count:
        is_rounding = found.got.dtype.kind in "fc" and tally.absolute.error >= 0
        advice = ", so the tolerance is too tight for that type" * is_rounding
        yield f"{each} is the expected value converted to {dtype_name(found.got.dtype)}{advice}"
    elif tally.count > 1 and not tally.disorder and not tally.kinds["converted"]:
        yield "They are the expected values in another order"
    elif tally.count >= _FEWEST_ALIKE and offset:
        yield f"Each is {abs(offset):.4g} {'more' if offset > 0 else 'less'} than expected"
    elif tally.count >= _FEWEST_ALIKE and factor and abs(factor - 1) > 0.01:
        yield f"Each is {factor:.4g} times what is expected"


def _errors(found: Difference, tally: Tally, shape: tuple[int, ...], tolerance: str) -> Iterator[str]:
    (absolute, place), (relative, relative_place) = tally.absolute, tally.relative
    if absolute < 0:
        return
    largest, at = ("largest ", f" at {_index(place, shape)}") if tally.count > 1 else ("", "")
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
