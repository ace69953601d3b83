"""What is kept of an output that was wrong: its values beside the reference's, as far as they fit a bound."""

import hashlib
import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from uvkbench.model.arrays import Array, to_bytes
from uvkbench.model.error_map import error_map

MOST_BYTES = 32 << 20
# The names and shapes in a file take less than this.
_HEADERS_BYTES = 64 << 10


class WrongOutput(NamedTuple):
    """`name` is a digest of the arrays, so cases with one fault share it. `error_map` is the cell of that column.

    arrays: `got`, and where there is a reference `expected` and `wrong`, which is true for each element that failed.
        `shape` is the whole output's, and `start` the index in it of their first element.
    """

    name: str
    error_map: str
    arrays: Mapping[str, Array]

    @classmethod
    def of(cls, got: Array, expected: Array | None = None, wrong: Array | None = None) -> Self:
        """All three have one shape. Of a large output it keeps a part that holds the first wrong element."""
        whole = {name: one for name, one in (("got", got), ("expected", expected), ("wrong", wrong)) if one is not None}
        first = np.unravel_index(0 if wrong is None else wrong.argmax(), got.shape)
        room = (MOST_BYTES - _HEADERS_BYTES) // sum(one.itemsize for one in whole.values())
        window = _window(got.shape, tuple(map(int, first)), room)
        arrays = {name: np.array(one[window], order="C") for name, one in whole.items()}
        arrays |= {"shape": np.array(got.shape, np.int64), "start": np.array([cut.start for cut in window], np.int64)}
        digest = hashlib.sha256(repr([(name, one.dtype) for name, one in arrays.items()]).encode())
        for one in arrays.values():
            digest.update(to_bytes(one).data)
        return cls(digest.hexdigest()[:12], "" if wrong is None else error_map(wrong), arrays)


def _window(shape: tuple[int, ...], first: tuple[int, ...], room: int) -> tuple[slice, ...]:
    """At most `room` elements, in whole rows if one fits. A quarter of it lies before `first`, for comparison."""
    cuts = []
    for axis, (side, at) in enumerate(zip(shape, first, strict=True)):
        length = min(side, max(room // math.prod(shape[axis + 1 :]), 1))
        start = min(max(at - length // 4, 0), side - length)
        cuts.append(slice(start, start + length))
    return tuple(cuts)
