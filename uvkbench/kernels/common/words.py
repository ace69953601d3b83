"""Arrays as plain 32-bit words, for kernels that move bits and must keep every one, a NaN's payload included."""

import numpy as np
import numpy.typing as npt

from uvkbench import DTYPES, Array, checked_input, per_problem
from uvkbench.model.array_identity import distinct
from uvkbench.model.arrays import to_bytes


def any_array(x: npt.ArrayLike) -> Array:
    return checked_input(x, list(DTYPES), dimensions=(1, 2, 3))


def to_words(array: Array, multiple: int = 4, margin: int = 0) -> Array:
    """Return the array's words, padded with zeros to a multiple of `multiple` bytes and by `margin` at each end."""
    data = to_bytes(array)
    if trailing := -data.size % multiple + margin:
        data = distinct(_padded(data, margin, trailing))
    return data.view(np.uint32)


def like(array: Array, words: Array) -> Array:
    """The leading bytes of `words`, with the type and shape of `array`."""
    return to_bytes(words)[: array.nbytes].view(array.dtype).reshape(array.shape)


@per_problem
def _padded(data: Array, leading: int, trailing: int) -> Array:
    return np.pad(data, (leading, trailing))
