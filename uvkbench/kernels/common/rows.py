"""What the families that work on each row of a matrix share: their shapes, and references in small pieces."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from uvkbench import Array, by_device
from uvkbench.kernels.common.parts import in_parts

# Rows and their length in a language model: one vocabulary, a batch of them, activations, and attention scores.
MODEL_SHAPES = ((1, 151_936), (32, 151_936), (4096, 4096), (32_768, 1024))
MODEL_GRIDS = [{"rows": by_device(mobile=max(1, rows // 16), desktop=rows), "n": [n]} for rows, n in MODEL_SHAPES]

# Few enough for their doubles to stay in the cache.
_ELEMENTS = 1 << 17


def by_rows(function: Callable[[Array], Array], x: Array, dtype: npt.DTypeLike) -> Array:
    """`function` of the rows of `x`, which it gets as a matrix, joined along the first axis."""
    rows = x.reshape(-1, x.shape[-1])
    step = max(1, _ELEMENTS // x.shape[-1])
    return np.concatenate(in_parts(lambda part: function(rows[part]).astype(dtype), len(rows), step))
