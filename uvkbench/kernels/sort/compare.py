"""The variant `compare`: one dispatch that compares every key with every other."""

from uvkbench import Dispatch, Kernel, ceil_div
from uvkbench.kernels.common.tiles import Tiling
from uvkbench.kernels.sort.outputs import Sorting

# As in shaders/sort/compare.comp.
_MOST_OWNED = 32
# Three keys of the edge case follow its last whole vector, and have ties. The emulator would take long over more.
_EDGE_KEYS = 203


def by_comparisons(sorting: Sorting, tiling: Tiling, cores: int) -> Kernel:
    # Each core gets one workgroup, as long as that has room for its keys.
    owned = min(ceil_div(sorting.n, 4 * cores), _MOST_OWNED, tiling.local_size)
    timed = _launch(sorting, tiling, owned)
    timed.edge_cases = lambda: [_launch(sorting.planted(_EDGE_KEYS), tiling, owned)]
    return timed


def _launch(sorting: Sorting, tiling: Tiling, owned: int) -> Kernel:
    vectors, team = ceil_div(sorting.n, 4), tiling.local_size // owned
    compare = Dispatch(
        "sort/compare.comp",
        [buffer for pair in zip(sorting.arrays, sorting.outputs, strict=True) for buffer in pair],
        groups=ceil_div(vectors, owned),
        local_size=tiling.local_size,
        constants={"LOADS": tiling.loads},
        push=[sorting.n, owned],
        defines=dict.fromkeys([sorting.element, *["VALUES"] * sorting.has_values], 1),
        loop_iterations=ceil_div(vectors, team * tiling.loads) * (1 + 10 * tiling.loads) + 32,
    )
    return sorting.kernel(compare)
