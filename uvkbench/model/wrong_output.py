"""What is kept of a wrong output: its values and those of the reference, up to a limit on their size."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from uvkbench.model.error_map import error_map

MOST_BYTES = 32 << 20
# The names and shapes in a file take less than this.
_HEADERS_BYTES = 64 << 10


class WrongOutput(NamedTuple):
    """A wrong output, as it is saved in the `wrong/` folder of a run.

    - `name`: a digest of the arrays, so that cases with the same wrong output share one file.
    - `error_map`: the text for the column of that name.
    - `arrays`: `got`, and if there is a reference also `expected` and the mask `wrong`. `shape` is the shape of the
      whole output, and `start` is the index in it at which these arrays begin.
    """

    name: str
    error_map: str
    arrays: Mapping[str, npt.NDArray[Any]]

    @classmethod
    def of(
        cls, got: npt.NDArray[Any], expected: npt.NDArray[Any] | None = None, wrong: npt.NDArray[np.bool_] | None = None
    ) -> Self:
        """The arrays have one shape. If they are large, only a part around the first wrong element is kept."""
        whole = {name: one for name, one in (("got", got), ("expected", expected), ("wrong", wrong)) if one is not None}
        first = np.unravel_index(0 if wrong is None else wrong.argmax(), got.shape)
        room = (MOST_BYTES - _HEADERS_BYTES) // sum(one.itemsize for one in whole.values())
        window = _window(got.shape, tuple(map(int, first)), room)
        arrays = {name: np.array(one[window], order="C") for name, one in whole.items()}
        arrays |= {"shape": np.array(got.shape, np.int64), "start": np.array([cut.start for cut in window], np.int64)}
        digest = hashlib.sha256(repr([(name, one.dtype) for name, one in arrays.items()]).encode())
        for one in arrays.values():
            digest.update(one.tobytes())
        return cls(digest.hexdigest()[:12], "" if wrong is None else error_map(wrong), arrays)


def _window(shape: tuple[int, ...], first: tuple[int, ...], room: int) -> tuple[slice, ...]:
    """At most `room` elements, in whole rows if one fits. A quarter of it lies before `first`, for comparison."""
    cuts = []
    for axis, (side, at) in enumerate(zip(shape, first, strict=True)):
        length = min(side, max(room // math.prod(shape[axis + 1 :]), 1))
        start = min(max(at - length // 4, 0), side - length)
        cuts.append(slice(start, start + length))
    return tuple(cuts)
