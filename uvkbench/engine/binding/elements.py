"""Checks that an array's elements have the type that the shader will read them as."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uvkbench.engine.binding import records
from uvkbench.model.arrays import Array, require_unmasked, to_dtype
from uvkbench.model.errors import ShaderError
from uvkbench.model.kernel import Input, Output
from uvkbench.shader import layout
from uvkbench.shader.types import Type


def plain(array: Array) -> Array:
    """The array as a device can hold it: numbers, none of them masked, in the machine's byte order."""
    require_unmasked(array)
    if array.dtype.hasobject or array.dtype.kind not in "fiubcV":
        raise ValueError(f"the array holds {array.dtype}, and a buffer holds numbers")
    return np.asarray(array).astype(to_dtype(array.dtype), copy=False)


def _fits(dtype: np.dtype[Any], element: str, components: int) -> bool:
    """Unsigned integers and records stand for raw bits, and an integer buffer may hold packed smaller numbers."""
    if not element or dtype.kind in "uV":
        return True
    wanted = to_dtype(element)
    if wanted.kind == "f":
        return dtype == wanted or (dtype.kind == "c" and dtype.itemsize == 2 * wanted.itemsize)
    if dtype.itemsize == 8 and wanted.itemsize < 8:
        # 64 bits is NumPy's default, and so usually a mistake. But a shader may mean to read them as pairs of words.
        return wanted.kind == "u" and (dtype.kind != "i" or components == 2)
    return wanted.itemsize < 8 or wanted.kind == "u" or dtype == wanted


def dtypes(resource: object) -> list[np.dtype[Any]]:
    """The element types to check. A Scratch has none, since its type only sets its size."""
    if isinstance(resource, Output):
        return [to_dtype(resource.dtype), *dtypes(resource.initial)]
    array = resource.array if isinstance(resource, Input) else resource
    return [to_dtype(array.dtype)] if isinstance(array, np.ndarray) else []


def check(label: str, resource: object, types: Sequence[Type]) -> None:
    """Raise ShaderError if the resource suits none of the `types` that the shader declares for its binding."""
    seen_as = [layout.element(type_) for type_ in types]
    for dtype in dtypes(resource):
        if seen_as and not any(_fits(dtype, *element) for element in seen_as):
            wanted = to_dtype(seen_as[0][0])
            raise ShaderError(
                f"{label} holds {8 * wanted.itemsize}-bit {'floats' if wanted.kind == 'f' else 'integers'}, but its "
                f"array is {dtype}: convert it to {wanted}, or view it as unsigned integers if its bits are meant"
            )
        held = resource.array if isinstance(resource, Input) else resource
        several = isinstance(held, np.ndarray | Output) and held.nbytes > dtype.itemsize
        if (faults := [records.mismatch(dtype, several, type_) for type_ in types]) and all(faults):
            raise ShaderError(f"{label}: {faults[0]}")


def check_start(label: str, levels: Sequence[object]) -> None:
    """Raise ShaderError if an image's `initial` array has another type than the image."""
    for level in levels:
        if len(set(found := dtypes(level))) > 1:
            raise ShaderError(f"{label} holds {found[0]}, but its `initial` is {found[1]}")
