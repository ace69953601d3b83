"""Where the wrong elements of an output lie: their region, and a pattern if chance could hardly have made it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uvkbench.model.arrays import Array

# The greatest chance that errors at random places are taken for a pattern.
_CHANCE = 1e-5
# The part of a pattern's elements that must be wrong for it to count as filled. Some are right by luck.
_DENSE = 0.8
_FEWEST_REPEATS = 4
# The periods of subgroups and workgroups. Any other shows in the distances between errors.
_USUAL_PERIODS = [1 << power for power in range(1, 11)]
_SOUGHT_IN = 1 << 20


class _Pattern(NamedTuple):
    """`share` is the part of the output that it allows to be wrong. The smaller that is, the more it says."""

    share: float
    words: str

    @property
    def claims_all(self) -> bool:
        """Whether it says that all of its part is wrong, and not just that nothing else is."""
        return "all but" in self.words


class _Nouns(NamedTuple):
    one: str
    many: str
    after: str = ""

    def counted(self, count: int) -> str:
        return (self.one if count == 1 else f"{count:,} {self.many}") + self.after


def region(wrong: Array) -> tuple[str, int]:
    """Return the smallest box that holds all the wrong elements, as NumPy's slices, and its size."""
    ends = [_ends(_along(wrong, axis)) for axis in range(wrong.ndim)]
    slices = (str(start) if stop == start + 1 else f"{start}:{stop}" for start, stop in ends)
    return f"[{', '.join(slices)}]", math.prod(stop - start for start, stop in ends)


def pattern(wrong: Array) -> str:
    """Describe the pattern, as in "only row 5", or return "". Some elements must be wrong, and some right."""
    axes = [axis for axis, side in enumerate(wrong.shape) if side > 1]
    if len(axes) == 1:
        found = list(_in_a_line(wrong.reshape(-1), _Nouns("element", "elements")))
    else:
        found = [
            *_by_axes(wrong, axes),
            *_at_edges(wrong, axes),
            *_beside_the_diagonal(wrong),
            *_in_a_line(wrong.reshape(-1), _Nouns("element", "elements", " in memory order"), wrong.shape[axes[-1]]),
        ]
    count = np.count_nonzero(wrong)
    plain = [
        one
        for one in found
        if count >= _DENSE * one.share * wrong.size or (one.share**count < _CHANCE and not one.claims_all)
    ]
    return min(plain, key=lambda one: (round(one.share, 12), len(one.words))).words if plain else ""


def _along(wrong: Array, axis: int) -> Array:
    """Whether each index of the axis has an error."""
    return np.asarray(wrong.any(tuple(other for other in range(wrong.ndim) if other != axis)))


def _ends(line: Array) -> tuple[int, int]:
    return int(line.argmax()), len(line) - int(line[::-1].argmax())


def _by_axes(wrong: Array, axes: list[int]) -> Iterator[_Pattern]:
    count, parts = np.count_nonzero(wrong), []
    for axis in axes:
        nouns = _Nouns("index", "indices", f" of axis {axis}")
        if wrong.ndim == 2:
            nouns = (_Nouns("row", "rows"), _Nouns("column", "columns"))[axis]
        line = _along(wrong, axis)
        found = list(_in_a_line(line, nouns))
        if np.count_nonzero(line) == 1 and count > 1:
            at = int(line.argmax())
            tail = ", the tail" * (at == len(line) - 1 > 3)
            found.insert(0, _Pattern(1 / len(line), f"only {nouns.one} {at}{nouns.after}{tail}"))
        parts += [min(found, key=lambda one: one.share)] if found else []
    for some in filter(None, [parts, [part for part in parts if not part.claims_all]]):
        yield _Pattern(math.prod(part.share for part in some), ", and ".join(part.words for part in some))


def _at_edges(wrong: Array, axes: list[int]) -> Iterator[_Pattern]:
    """Find a box that is right while most around it is wrong, as after partial tiles or at a stencil's border."""
    box = [slice(0, side) for side in wrong.shape]
    for axis in axes:
        counts = np.count_nonzero(wrong, tuple(other for other in range(wrong.ndim) if other != axis))
        if counts.max() > 2 * counts.min():
            box[axis] = slice(*_ends(2 * counts < counts.max() + counts.min()))
    inside = wrong[tuple(box)]
    count, outside = np.count_nonzero(wrong), wrong.size - inside.size
    if not inside.any() and count >= _DENSE * outside and (outside / wrong.size) ** count < _CHANCE:
        slices = ", ".join(f"{cut.start}:{cut.stop}" for cut in box)
        yield _Pattern(outside / wrong.size, f"only the edges, outside [{slices}]")


def _beside_the_diagonal(wrong: Array) -> Iterator[_Pattern]:
    """Find that one triangle is wrong, as after a missing mask, or that both are, as after a transposition."""
    if wrong.ndim != 2 or (count := np.count_nonzero(wrong)) < -math.log2(_CHANCE):
        return
    if len(wrong) == len(wrong.T) and not wrong.diagonal().any() and len(wrong) > _FEWEST_REPEATS:
        yield _Pattern(1 - 1 / len(wrong), "all but the diagonal")
    for side, matrix in (("below", wrong), ("above", wrong.T)):
        allowed = np.tri(*matrix.shape, dtype=np.bool_)
        size = np.count_nonzero(allowed)
        if size < _DENSE * wrong.size and count >= _DENSE * (size - min(wrong.shape)) and not (matrix > allowed).any():
            yield _Pattern(size / wrong.size, f"only {'on and ' * bool(wrong.diagonal().any())}{side} the diagonal")


def _in_a_line(line: Array, nouns: _Nouns, row: int | None = None) -> Iterator[_Pattern]:
    """Find patterns along one axis. If it is made of rows of length `row`, periods of whole rows are left out."""
    (start, stop), size, count = _ends(line), len(line), int(np.count_nonzero(line))
    if count == size:
        return

    def is_no_accident(clean: int, other_end: int) -> bool:
        """Whether the errors keep out of so many elements at one end, and fill the rest up to the other."""
        if count == stop - start and not other_end:
            return count > 1 or size > 3
        density = (count - 1) / max(stop - start - 1, 1)
        return ((size - clean) / size) ** (count - 1) < _CHANCE and (1 - density) ** other_end > 0.01

    if start and is_no_accident(start, size - stop):
        words = f"only the tail, the last {nouns.counted(size - start)}"
        is_most = 2 * start < size
        yield _Pattern((size - start) / size, f"all but the first {nouns.counted(start)}" if is_most else words)
    if stop < size and is_no_accident(size - stop, start):
        words = f"only the first {nouns.counted(stop)}"
        yield _Pattern(stop / size, f"all but the last {nouns.counted(size - stop)}" if 2 * stop > size else words)
    yield from _periodic(line, nouns, start, stop, count, row)


def _periodic(line: Array, nouns: _Nouns, start: int, stop: int, count: int, row: int | None) -> Iterator[_Pattern]:
    """Find periods in which the errors all lie within the same stretch."""
    runs = int(line[0]) + int(np.count_nonzero(line[1:] > line[:-1]))
    if runs < _FEWEST_REPEATS:
        return
    near = line[start : start + _SOUGHT_IN]
    gaps = np.diff(np.flatnonzero(near[1:] > near[:-1]))
    seen = [int(np.gcd.reduce(gaps)), int(np.bincount(gaps).argmax())] if len(gaps) else []
    for period in sorted({*_USUAL_PERIODS, *seen}):
        if not 1 < period <= (stop - start) // 2 or (row and not period % row):
            continue
        first, length = _stretch(_folded(line, period))
        periods = (stop - 1 - first) // period - (start - first) // period + 1
        # The first and the last period may be cut short.
        is_exact = runs == periods and count >= (periods - 1) * length and 2 * (stop - start) > len(line)
        if length < period and (is_exact or runs * (length / period) ** (runs - 1) < _CHANCE):
            every = f"every {_ordinal(period)} {nouns.one}{nouns.after}, starting at"
            if length == 1:
                words = f"only {every} {start}"
            elif length == period - 1:
                words = f"all but {every} {(first - 1) % period}"
            elif first + length <= period:
                words = f"only {nouns.many} {first} to {first + length - 1} of every {period}{nouns.after}"
            else:
                words = f"all but {nouns.many} {first + length - period} to {first - 1} of every {period}{nouns.after}"
            yield _Pattern(length / period, words)


def _folded(line: Array, period: int) -> Array:
    """Whether each place in the period has an error anywhere. NumPy is slow over short rows, so it takes two steps."""
    for width in (period * max(4096 // period, 1), period):
        whole = len(line) - len(line) % width
        folded = np.asarray(line[:whole].reshape(-1, width).any(0))
        folded[: len(line) - whole] |= line[whole:]
        line = folded
    return line


def _stretch(ring: Array) -> tuple[int, int]:
    """The start and the length of the shortest stretch that holds every error. It may go round the end."""
    places = np.flatnonzero(ring)
    gaps = np.diff(places, prepend=places[-1] - len(ring))
    return int(places[gaps.argmax()]), len(ring) - int(gaps.max()) + 1


def _ordinal(number: int) -> str:
    ending = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"
