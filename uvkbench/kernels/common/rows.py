"""What the families that work on each row of a matrix share: their shapes, and references in small pieces."""

from collections.abc import Callable, Collection

import numpy as np
import numpy.typing as npt

from uvkbench import Array, by_device
from uvkbench.kernels.common.parts import in_parts

# Rows and their length in a language model: one vocabulary, a batch of them, activations, and attention scores.
MODEL_SHAPES = ((1, 151_936), (32, 151_936), (4096, 4096), (32_768, 1024))
MODEL_GRIDS = [{"rows": by_device(mobile=max(1, rows // 16), desktop=rows), "n": [n]} for rows, n in MODEL_SHAPES]
# Many short rows of an odd length, where the width of a subgroup matters most.
_SHORT = 61
_QUICK_COUNTS = {"software": 250, "mobile": 15_000, "desktop": 60_000}
_FULL_COUNTS = {"software": 4000, "mobile": 30_000, "desktop": 500_000}
SHORT_ROWS_QUICK = {"rows": by_device(**_QUICK_COUNTS), "n": [_SHORT]}
SHORT_ROWS_FULL = {"rows": by_device(**_FULL_COUNTS), "n": [_SHORT]}

# A reference takes this many elements at a time, so that their f64 copies stay in the cache. With fewer, the threads
# would mostly wait for the interpreter's lock.
_ELEMENTS = 1 << 19


def keeps_short_rows_short(rows: int, n: int, asked: Collection[str]) -> bool:
    """A sweep's `where` that keeps an `n` from `--axis` from being crossed with the short rows' huge row counts."""
    return n == _SHORT or "rows" in asked or rows not in (*_QUICK_COUNTS.values(), *_FULL_COUNTS.values())


def by_rows(function: Callable[[Array], Array], x: Array, dtype: npt.DTypeLike) -> Array:
    """`function` of the rows of `x`, which it gets as a matrix, joined along the first axis."""
    rows = x.reshape(-1, x.shape[-1])
    step = max(1, _ELEMENTS // x.shape[-1])
    return np.concatenate(in_parts(lambda part: function(rows[part]).astype(dtype), len(rows), step))
