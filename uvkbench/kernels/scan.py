"""The inclusive prefix sum of an array, in the array's own type."""

import functools
from collections.abc import Iterator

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
from uvkbench.kernels.common.float_sums import expected_running_sums, sparse_ones, whole_floats
from uvkbench.kernels.common.lookback import Lookback, usual_order
from uvkbench.kernels.common.parts import in_parts
from uvkbench.kernels.common.prefix import Gathered, Prefix, launch_for, require_wide_enough
from uvkbench.kernels.common.tiles import DTYPES, FLOAT_SUM, SUM, Tiling

VARIANTS = ("shared", "subgroup", "lookback", "gather")

_CHUNK = 1 << 20


def gives_up(variant: str, dtype: str) -> str | None:
    """Which sums a tile finds published depends on timing, and only floats can show that."""
    return "repeatable rounding" if (variant, dtype) == ("lookback", "f32") else None


@family(gives_up=gives_up, prefers=Portable(functools.partial(launch_for, "subgroup"), without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    variant: str = "lookback",
    local_size: int = 256,
    loads: int = 8,
    order: str | None = None,
    capabilities: Capabilities | None = None,
) -> Kernel:
    """Compute the running sums of `x`.

    An invocation holds `4 * loads` elements, or four in `shared`. `order` says how `lookback` hands out tiles: by
    `ticket` or by `launch`.
    """
    require_choice("variant", variant, VARIANTS)
    require_wide_enough(variant, capabilities)
    tiling = Tiling(local_size, 1 if variant == "shared" else loads)
    array = checked_input(x, DTYPES)
    lookback = Lookback(order or usual_order(capabilities)) if variant == "lookback" else None
    addition = FLOAT_SUM if array.dtype.kind == "f" else SUM
    prefix: Prefix | Gathered = Prefix(tiling, variant != "shared", lookback, addition)
    if variant == "gather":
        prefix = Gathered(tiling, addition)
    timed = _launch(array, prefix)
    timed.edge_cases = lambda: _edge_cases(array, prefix)
    return timed


def _launch(array: Array, prefix: Prefix | Gathered, exact: bool = False) -> Kernel:
    def reference() -> Array | Expected:
        if prefix.sum == FLOAT_SUM and not exact:
            return expected_running_sums(array, _depth(array.size, prefix))
        return _exact_reference(array)

    sums = Output(array.size, array.dtype, reference=reference)
    return Kernel(*prefix.steps("scan", array, array.size, [sums]), bytes_moved=2 * array.nbytes, operations=array.size)


def _edge_cases(array: Array, prefix: Prefix | Gathered) -> Iterator[Kernel]:
    floating = prefix.sum == FLOAT_SUM
    for length in prefix.tiling.ragged_lengths:
        ragged = whole_floats(length) if floating else random_array(length, dtype_name(array.dtype))
        yield _launch(ragged, prefix.stalling(), exact=True)
    if floating:
        yield _launch(sparse_ones(array.size), prefix, exact=True)


def _depth(n: int, prefix: Prefix | Gathered) -> int:
    """The most additions that an element passes through, whatever order a workgroup adds in."""
    tiling = prefix.tiling
    into_and_out_of_a_tile = 2 * (tiling.local_size + tiling.loads + 8)
    if isinstance(prefix, Gathered):
        return into_and_out_of_a_tile + 8 * tiling.loads + tiling.tiles(n)
    if prefix.lookback:
        return into_and_out_of_a_tile + tiling.elements // 4 + 2 * tiling.tiles(n)
    return into_and_out_of_a_tile * tiling.levels(n)


@per_problem
def _exact_reference(array: Array) -> Array:
    """Integers wrap, and these floats are whole, so the order of addition does not matter."""
    totals = in_parts(lambda part: array[part].sum(dtype=array.dtype), array.size, _CHUNK)
    before, sums = np.cumsum(np.array([0, *totals], array.dtype), dtype=array.dtype), np.empty_like(array)

    def fill(part: slice) -> None:
        np.add(np.cumsum(array[part], dtype=array.dtype), before[part.start // _CHUNK], out=sums[part])

    in_parts(fill, array.size, _CHUNK)
    return sums
