"""How often each of the 256 values occurs in an array of bytes, as `numpy.bincount` gives it."""

from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    Kernel,
    Output,
    Scratch,
    ceil_div,
    checked_input,
    family,
    per_problem,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.parts import in_parts
from uvkbench.kernels.common.tiles import power_of_two

VARIANTS = ("shared", "subgroup")
BINS = 256

_MAX_LOADS = 16
_MAX_COPIES = 64
_CHUNK = 1 << 18


def _launch_for(capabilities: Capabilities, x: npt.ArrayLike, **_: Any) -> dict[str, int]:
    vectors, cores, most = ceil_div(np.size(x), 16), capabilities.cores, min(capabilities.max_workgroup(), 1024)
    if vectors <= 512:
        # A workgroup that is alone needs no atomics on the result.
        return {"local_size": power_of_two(vectors, 256, most), "loads": 1, "groups": 1, "copies": 1}
    if vectors <= 1024 * cores:
        # Clearing and merging further copies would take longer than the contention that they spare.
        size = power_of_two(2 * vectors / cores, 256, most)
        return {"local_size": size, "loads": 1, "groups": cores, "copies": 1}
    # Every workgroup ends with 256 atomics on the result, so there are few and large ones, with a copy for each bank.
    size = power_of_two(most, 1, most)
    return {"local_size": size, "loads": 1 + (vectors > 8192 * cores), "groups": 1024 // size * cores, "copies": 32}


@family(prefers=Portable(_launch_for))
def kernel(
    x: npt.ArrayLike,
    variant: str = "shared",
    local_size: int = 256,
    loads: int = 4,
    groups: int = 256,
    copies: int = 16,
    capabilities: Capabilities | None = None,
) -> Kernel:
    """Count the bytes of `x` in at most `groups` workgroups, each with `copies` counters per bin or as many as fit."""
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size, loads=loads, groups=groups, copies=copies)
    require_at_most(_MAX_LOADS, loads=loads)
    require_at_most(_MAX_COPIES, copies=copies)
    array = checked_input(x, ["u8"], dimensions=(1, 2, 3)).reshape(-1)
    # Further copies would stay empty, and a small workgroup's unrolled loop over them takes minutes to compile.
    copies = min(copies, local_size)
    if capabilities:
        # The shader uses one more word of shared memory, for its ticket.
        copies = min(copies, (capabilities.max_shared_bytes - 4) // (4 * BINS))
    tile = 16 * local_size * loads

    def launch(data: Array, most_groups: int) -> Kernel:
        tiles = ceil_div(data.size, tile)
        used = min(most_groups, tiles, MAX_GROUPS)
        counts = Output(BINS, "u32", reference=lambda: reference(data))
        dispatch = Dispatch(
            "histogram/bytes.comp",
            [data, counts, Scratch(1)],
            groups=used,
            local_size=local_size,
            constants={"LOADS": loads, "COPIES": copies},
            push=[data.size],
            defines={"SUBGROUPS": 1} if variant == "subgroup" else {},
            loop_iterations=ceil_div(tiles, used) * (1 + 18 * loads) + 2 * copies * ceil_div(BINS, local_size) + 16,
        )
        return Kernel(
            dispatch,
            bytes_moved=data.size,
            operations=data.size,
            result=lambda read: read(counts).astype(np.int64),
        )

    timed = launch(array, groups)
    # Three workgroups share five tiles, so that some go round twice.
    timed.edge_cases = lambda: [launch(_planted(n), min(groups, 3)) for n in (4 * tile + 27, 5 * tile - 1)]
    return timed


@per_problem
def one_bin(x: Array) -> Array:
    """Return an array like `x` whose bytes all equal its first, which gives the most contention that there can be."""
    return np.full_like(x, x.flat[0])


@per_problem
def reference(array: Array) -> Array:
    return np.asarray(sum(in_parts(lambda part: np.bincount(array[part], minlength=BINS), array.size, _CHUNK)))


@per_problem
def _planted(n: int) -> Array:
    """Random bytes, then a run to the end, with one other byte in it."""
    array = random_array(n, "u8").copy()
    array[n // 3 :] = 255
    array[n // 2] = 0
    return array
