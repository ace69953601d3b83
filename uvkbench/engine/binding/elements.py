"""Whether an array's elements are what a shader will take them for."""

from typing import Any

import numpy as np

from uvkbench.model.arrays import Array, require_unmasked, to_dtype
from uvkbench.model.errors import ShaderError


def plain(array: Array) -> Array:
    """The array as a device can hold it: numbers, none of them masked, in the machine's byte order."""
    require_unmasked(array)
    if array.dtype.hasobject or array.dtype.kind not in "fiubcV":
        raise ValueError(f"the array holds {array.dtype}, and a buffer holds numbers")
    found = np.asarray(array)
    return found if found.dtype.isnative else found.astype(found.dtype.newbyteorder("="))


def fits(dtype: np.dtype[Any], element: str, components: int = 1) -> bool:
    """Unsigned integers and records stand for raw bits, and an integer buffer may hold packed smaller numbers."""
    if not element or dtype.kind in "uV":
        return True
    wanted = to_dtype(element)
    if wanted.kind == "f":
        return dtype == wanted or (dtype.kind == "c" and dtype.itemsize == 2 * wanted.itemsize)
    if dtype.itemsize == 8 and wanted.itemsize < 8:
        # NumPy's default types. A pair of words is how a shader without 64-bit types holds them.
        return wanted.kind == "u" and (dtype.kind != "i" or components == 2)
    return wanted.itemsize < 8 or wanted.kind == "u" or dtype == wanted


def refusal(label: str, dtype: np.dtype[Any], element: str) -> ShaderError:
    wanted = to_dtype(element)
    kind = "floats" if wanted.kind == "f" else "integers"
    return ShaderError(
        f"{label} holds {8 * wanted.itemsize}-bit {kind}, but its array is {dtype}: "
        f"convert it to {wanted}, or view it as unsigned integers if its bits are meant"
    )
