"""A stable sort of 32-bit keys, alone or with a value for each, in the order of `numpy.sort`."""

from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Capabilities,
    IllegalAxis,
    Kernel,
    checked_input,
    dtype_name,
    family,
    require_at_most,
    require_choice,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.lookback import Lookback, usual_order
from uvkbench.kernels.common.tiles import DTYPES, Tiling, power_of_two
from uvkbench.kernels.sort.compare import by_comparisons
from uvkbench.kernels.sort.outputs import Sorting
from uvkbench.kernels.sort.radix import Radix, slots_for

VARIANTS = ("shared", "ballot", "compare")
ROUNDS = (1, 2, 4)

_MAX_LOADS = 8
_MAX_AHEAD = 4096
# A core makes this many comparisons in about the time that the six dispatches of a radix sort take at the least.
_COMPARISONS_PER_CORE = 5 << 18


def _launch_for(capabilities: Capabilities, keys: npt.ArrayLike, **_: Any) -> dict[str, Any]:
    n, cores, most = np.size(keys), capabilities.cores, capabilities.max_workgroup()
    if n * n <= _COMPARISONS_PER_CORE * cores:
        size = power_of_two(n / 4, 256, min(most, 1024))
        return {"variant": "compare", "local_size": size, "loads": power_of_two(n / 1024, 1, 4)}
    # While there is at most a tile or two for each core, a pass takes as long as one tile does, so tiles are small.
    loads = power_of_two(n / (4 * 256 * cores), 1, 16)
    if loads > 8 or most < 256:
        return {}
    # With four keys to an invocation, masks in shared memory are quicker than ballots.
    return {"variant": "shared" if loads == 1 else "ballot", "local_size": 256, "loads": min(loads, 4), "rounds": 1}


@family(prefers=Portable(_launch_for, without_subgroups="shared"))
def kernel(
    keys: npt.ArrayLike,
    values: npt.ArrayLike | None = None,
    variant: str = "ballot",
    local_size: int = 256,
    loads: int = 8,
    rounds: int = 2,
    ahead: int = 0,
    order: str | None = None,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
) -> Kernel:
    """Sort `keys`. The result is the sorted keys, or if `values` is given, the values in the keys' order.

    An invocation holds `4 * loads` keys, and a workgroup's keys pass through shared memory in `rounds` parts. With
    `ahead`, a workgroup also prefetches the keys of the tile that many further on. `order` is as for `scan`. In
    `compare`, an invocation has `loads` vectors of keys in flight, and `rounds`, `ahead` and `order` do nothing.
    """
    require_choice("variant", variant, VARIANTS)
    tiling = Tiling(local_size, loads)
    require_at_most(_MAX_LOADS, loads=loads)
    require_choice("rounds", rounds, ROUNDS)
    if ahead not in range(_MAX_AHEAD + 1):
        raise IllegalAxis(f"ahead must be from 0 to {_MAX_AHEAD:,}, not {ahead!r}")
    array = checked_input(keys, DTYPES)
    payload = None if values is None else checked_input(values, DTYPES)
    if payload is not None and payload.size != array.size:
        raise ValueError(f"there are {array.size:,} keys and {payload.size:,} values")
    sorting = Sorting([array] if payload is None else [array, payload])
    lookback, by_ballot = Lookback(order or usual_order(capabilities)), variant == "ballot"
    if variant == "compare":
        timed = by_comparisons(sorting, tiling, capabilities.cores if capabilities else 1)
    else:
        slots = slots_for(tiling, by_ballot, capabilities, subgroup_size)
        timed = Radix(tiling, by_ballot, slots, rounds, ahead, lookback).kernel(sorting)
    timed.problem = {
        "dtype": dtype_name(array.dtype),
        "n": array.size,
        "payload": "keys" if values is None else "pairs",
    }
    return timed
