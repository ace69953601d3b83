"""The elements of an array that are above zero, in their order: `x[x > 0]`."""

import functools

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Expected,
    Kernel,
    Output,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
    require_choice,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.lookback import Lookback, usual_order
from uvkbench.kernels.common.parts import in_parts
from uvkbench.kernels.common.prefix import Gathered, Prefix, launch_for, require_wide_enough
from uvkbench.kernels.common.tiles import DTYPES, SUM, Tiling

VARIANTS = ("shared", "scan", "ballot", "lookback_scan", "lookback_ballot", "gather")

# The bits of infinity, and of the largest integers.
_LARGEST_KEPT = {"f32": 0x7F800000, "i32": 0x7FFFFFFF, "u32": 0xFFFFFFFF}
_CHUNK = 1 << 18


@family(prefers=Portable(functools.partial(launch_for, "ballot"), without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    variant: str = "lookback_ballot",
    local_size: int = 256,
    loads: int = 8,
    order: str | None = None,
    capabilities: Capabilities | None = None,
) -> Kernel:
    """Keep the elements of `x` that are above zero.

    An invocation holds `4 * loads` elements, or four in `shared`. `order` says how the lookback variants hand out
    tiles: by `ticket` or by `launch`.
    """
    require_choice("variant", variant, VARIANTS)
    require_wide_enough(variant, capabilities)
    tiling = Tiling(local_size, 1 if variant == "shared" else loads)
    array = checked_input(x, DTYPES)
    dtype = dtype_name(array.dtype)
    constants = {} if variant == "shared" else {"BALLOT": int(variant.endswith("ballot"))}
    lookback = Lookback(order or usual_order(capabilities)) if variant.startswith("lookback") else None
    prefix: Prefix | Gathered = Prefix(tiling, variant != "shared", lookback, SUM, _LARGEST_KEPT[dtype], constants)
    if variant == "gather":
        prefix = Gathered(tiling, SUM, _LARGEST_KEPT[dtype])
    timed = _launch(array, prefix)
    timed.edge_cases = lambda: [
        _launch(_planted(length, tiling.elements, dtype), prefix.stalling()) for length in tiling.ragged_lengths
    ]
    return timed


def _launch(array: Array, prefix: Prefix | Gathered) -> Kernel:
    kept = Output(array.size, array.dtype, reference=lambda: Expected(_reference(array), prefix=True))
    count = Output((), "u32", reference=lambda: _count(array))
    return Kernel(
        *prefix.steps("compact", array, array.size, [kept, count]),
        bytes_moved=array.nbytes + _count(array) * array.itemsize,
        operations=array.size,
        result=lambda read: read(kept)[: int(read(count))].copy(),
    )


@per_problem
def _count(array: Array) -> int:
    return int(sum(in_parts(lambda part: np.count_nonzero(array[part] > 0), array.size, _CHUNK)))


@per_problem
def _reference(array: Array) -> Array:
    # On a random mask, compress is several times as fast as indexing, but makes an array of indices.
    return np.concatenate(in_parts(lambda part: np.compress(array[part] > 0, array[part]), array.size, _CHUNK))


@per_problem
def _planted(length: int, size: int, dtype: str) -> Array:
    """A tile of `size` with nothing to keep, one with everything, and the words on each side of each type's limits."""
    array = random_array(length, dtype).copy()
    words = array.view(np.uint32)
    words[size : 2 * size] = 0
    words[2 * size : 3 * size] = np.arange(1, size + 1)
    words[-9:] = 0, 0x7F800000, 0x7F800001, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFF800000, 0xFFFFFFFF, 1
    return array
