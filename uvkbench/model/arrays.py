"""Element types and shapes, and the checks of an array that a kernel is given."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench.model.errors import Unsupported

Array = npt.NDArray[Any]
"""The type of a NumPy array with elements of any type, for annotations."""
Shape = int | Sequence[int]

DTYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}")
    for kind, sizes in (("f", (2, 4, 8)), ("i", (1, 2, 4, 8)), ("u", (1, 2, 4, 8)))
    for size in sizes
}
"""A dict from uvkbench's names for element types to NumPy's types.

The names count bits: `f16`, `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8`, `u16`, `u32` and `u64`.
"""

MAX_ARRAY_BYTES = 2**32 - 4
"""The most bytes that one buffer can have: 4 GiB less 4 bytes, since Vulkan states a buffer's range in 32 bits."""


def to_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    """Return the NumPy type, in the machine's byte order, for `dtype`: a name in `DTYPES`, or anything that NumPy
    takes.

    The names in `DTYPES` count bits, where NumPy's count bytes, so `"i8"` is one byte here. Raises `TypeError` if
    `dtype` names no type.
    """
    found = DTYPES[dtype] if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype)
    return found if found.isnative else found.newbyteorder("=")


def dtype_name(dtype: np.dtype[Any]) -> str:
    """Return the name in `DTYPES` of the NumPy type `dtype`, such as `"f32"`, or NumPy's name if it has none there."""
    return f"{dtype.kind}{8 * dtype.itemsize}" if dtype.kind in "fiu" else dtype.name


def to_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)


def to_bytes(array: Array) -> Array:
    """The array's bytes in order, as a view if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def plain_numbers(array: Array) -> Iterator[Array]:
    """Views of the plain numbers in an array: each member of its records, and not the padding between them."""
    for name in array.dtype.names or ():
        yield from plain_numbers(array[name])
    if not array.dtype.names:
        yield from (array.real, array.imag) if array.dtype.kind == "c" else (array,)


def require_bindable(count: int, dtype: np.dtype[Any]) -> None:
    if count * dtype.itemsize > MAX_ARRAY_BYTES:
        raise Unsupported(f"{count:,} elements of {dtype_name(dtype)} are over Vulkan's 4 GiB per buffer")


def require_unmasked(array: npt.ArrayLike) -> None:
    # The type is tested first so that a plain array does not cause numpy.ma to be imported.
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise ValueError("the array has masked elements, and a shader sees no mask: give array.filled(value)")


def checked_input(array: npt.ArrayLike, dtypes: Sequence[str], dimensions: Sequence[int] = (1,)) -> Array:
    """Check an array that a family was given, and return it as a contiguous array in the machine's byte order.

    - `array`: an array, or anything that NumPy can make one of.
    - `dtypes`: the names of the element types that the family takes, such as `("f16", "f32")`.
    - `dimensions`: the numbers of dimensions that it takes.

    Raises `ValueError` if the array has another type or number of dimensions, is empty or has masked elements. Raises
    `Unsupported` if it is larger than `MAX_ARRAY_BYTES`.
    """
    require_unmasked(array)
    found = np.asarray(array)
    if dtype_name(found.dtype) not in dtypes:
        raise ValueError(f"the array holds {found.dtype}; this kernel takes {', '.join(dtypes)}")
    if found.ndim not in dimensions:
        raise ValueError(
            f"the array has {found.ndim} dimensions; this kernel takes {' or '.join(map(str, dimensions))}"
        )
    if not found.size:
        raise ValueError("the array is empty")
    require_bindable(found.size, found.dtype)
    return np.ascontiguousarray(found, to_dtype(found.dtype))
