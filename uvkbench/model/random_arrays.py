"""Seeded random inputs, which are cached and drawn by several threads."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench.model.array_identity import distinct
from uvkbench.model.arrays import Array, Shape, require_bindable, to_dtype, to_shape
from uvkbench.model.kernel import ceil_div
from uvkbench.model.problem_cache import per_problem

_DRAWN_AT_ONCE = 1 << 19
_THREADS = 8


def random_array(shape: Shape, dtype: npt.DTypeLike = "f32", seed: int = 0) -> Array:
    """Return a read-only array of random numbers. Floats are uniform from -1 to 1, and integers over their whole range.

    - `shape`: the number of elements, or a tuple of sides.
    - `dtype`: the type of an element, as for `to_dtype`.
    - `seed`: equal arguments give equal numbers, so give each input of a kernel another seed.

    The numbers are cached, but each call returns a new array, which gets a buffer of its own. Raises `Unsupported` if
    the array would be larger than `MAX_ARRAY_BYTES`.
    """
    sides, element = to_shape(shape), to_dtype(dtype)
    require_bindable(math.prod(sides), element)
    return distinct(_random_elements(math.prod(sides), element, seed)).reshape(sides)


def random_floats(shape: Shape, seed: int = 0) -> Array:
    """Return `random_array(shape, "f32", seed)`: read-only 32-bit floats from -1 to 1, of that `shape` and `seed`."""
    return random_array(shape, "f32", seed)


@per_problem
def _random_elements(count: int, dtype: np.dtype[Any], seed: int) -> Array:
    source = np.random.SFC64(seed)
    # Only the bits have to be drawn in order. Threads convert them to floats and take the page faults.
    store, drawn_bytes = (_store_floats, max(dtype.itemsize, 4)) if dtype.kind == "f" else (_store_bits, dtype.itemsize)
    values = np.empty(count, dtype)
    stored: list[Future[None]] = []
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, count, _DRAWN_AT_ONCE):
            part = values[start : start + _DRAWN_AT_ONCE]
            stored.append(pool.submit(store, source.random_raw(ceil_div(len(part) * drawn_bytes, 8)), part))
            if len(stored) > 2 * _THREADS:
                stored.pop(0).result()
    for rest in stored:
        rest.result()
    return values


def _store_bits(bits: Array, part: Array) -> None:
    part.view(np.uint8)[:] = bits.view(np.uint8)[: part.nbytes]


def _store_floats(bits: Array, part: Array) -> None:
    """Exactly `2 * x - 1`, for the x that `Generator.random` makes of these bits."""
    size, precision = (8, 53) if part.itemsize == 8 else (4, 24)
    steps = bits.view(f"u{size}")[: len(part)] >> (8 * size - precision)
    floats = steps.view(f"i{size}").astype(f"f{size}")
    floats *= 2.0 ** (1 - precision)
    np.subtract(floats, 1, out=part, casting="same_kind")
