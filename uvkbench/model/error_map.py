"""A small map of where an output is wrong, as one cell of text that holds none of its values.

docs/wrong.md has the format, and the HTML report draws it.
"""

import numpy as np
import numpy.typing as npt

_LINES, _COLUMNS = 16, 32


def error_map(wrong: npt.NDArray[np.bool_]) -> str:
    """The map of the two longest axes. If only one is longer than 1, its blocks continue from line to line."""
    shape = wrong.shape
    longest, *others = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    axes = sorted([longest, *(axis for axis in others[:1] if shape[axis] > 1)])
    most = dict(zip(axes, (_LINES, _COLUMNS) if axes[1:] else (_LINES * _COLUMNS,), strict=True))
    sides = [-(-side // most.get(axis, 1)) for axis, side in enumerate(shape)]
    counts = [-(-whole // side) for whole, side in zip(shape, sides, strict=True)]
    digits = ""
    for place in np.ndindex(*counts):
        block = wrong[tuple(slice(at * side, (at + 1) * side) for at, side in zip(place, sides, strict=True))]
        digits += str(-(-9 * np.count_nonzero(block) // block.size))
    width = counts[axes[1]] if axes[1:] else _COLUMNS
    lines = (digits[start : start + width] for start in range(0, len(digits), width))
    return " ".join(["shape=" + "x".join(map(str, shape)), "block=" + "x".join(map(str, sides)), *lines])
