"""The order in which sort and topk put elements, which is NumPy's."""

from collections.abc import Callable

import numpy as np

from uvkbench import Array
from uvkbench.kernels.common.parts import in_parts

_SORTED_AT_ONCE = 1 << 20
# How many samples are taken from each sorted run, to choose where the runs are cut.
_SAMPLES = 1024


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


def with_places(keys: Array, first: int = 0) -> Array:
    """Return 64-bit entries, each a key above its index. They all differ, so any sort of them is stable."""
    entries = keys.astype(np.uint64)
    entries <<= np.uint64(32)
    entries |= np.arange(first, first + keys.shape[-1], dtype=np.uint32)
    return entries


def in_stable_order(keys: Array, array: Array) -> Array:
    """`array`, in the order that a stable sort gives `keys`."""
    if array is keys and keys.dtype.kind != "f":
        return _sorted(keys.__getitem__, lambda entries: entries, array)
    # Many times faster than NumPy's stable argsort.
    return _sorted(
        lambda part: with_places(order_keys(keys[part]), part.start),
        lambda entries: array.take(entries.view(np.int64) & 0xFFFFFFFF),
        array,
    )


def _sorted(entries_of: Callable[[slice], Array], elements_of: Callable[[Array], Array], like: Array) -> Array:
    """A sample sort: sorted runs are all cut at the same values, and each range of values is then sorted alone."""
    runs = in_parts(lambda part: np.sort(entries_of(part)), len(like), _SORTED_AT_ONCE)
    if len(runs) == 1:
        return elements_of(runs[0])
    samples = np.sort(np.concatenate([run[:: max(len(run) // _SAMPLES, 1)] for run in runs]))
    limits = samples[np.arange(1, len(runs)) * len(samples) // len(runs)]
    cuts = np.array([[0, *run.searchsorted(limits), len(run)] for run in runs])
    starts, result = cuts.sum(axis=0), np.empty_like(like)

    def finish(ranges: slice) -> None:
        low, high = ranges.start, ranges.stop
        entries = np.concatenate([run[cut[low] : cut[high]] for run, cut in zip(runs, cuts, strict=True)])
        entries.sort()
        result[starts[low] : starts[high]] = elements_of(entries)

    in_parts(finish, len(runs), 1)
    return result
