"""The order in which sort and topk put elements, which is NumPy's."""

import numpy as np

from uvkbench import Array


def order_keys(array: Array) -> Array:
    """Words that compare as the elements do. The two zeros are equal, and so are all NaNs, above everything else."""
    if array.dtype.kind == "u":
        return array
    sign = np.uint32(1 << 31)
    if array.dtype.kind == "i":
        return np.asarray(array.view(np.uint32) ^ sign)
    with np.errstate(invalid="ignore"):
        bits = (array.astype(np.float32) + np.float32(0)).view(np.uint32)
    keys = np.where(bits >= sign, ~bits, bits | sign)
    keys[np.isnan(array)] = 0xFFFFFFFF
    return keys


def with_places(keys: Array) -> Array:
    """Each key above its place in its row. These all differ, so any sort of them is stable."""
    entries = keys.astype(np.uint64)
    entries <<= np.uint64(32)
    entries |= np.arange(keys.shape[-1], dtype=np.uint32)
    return entries
