"""The index of the largest element of an array, or of each of its rows, exactly as `numpy.argmax` gives it."""

import functools
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    Kernel,
    Output,
    Resource,
    Scratch,
    ceil_div,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.parts import in_parts

DTYPES = ("f32", "f16", "i32", "u32")
VARIANTS = ("loop", "subgroup", "shared", "grid")

_MAX_LOADS = 64
_CHUNK = 1 << 20
# With fewer rows than this, the launch takes longer than idle invocations do.
_MANY_ROWS = 256


def _fitted_to_short_rows(
    capabilities: Capabilities, x: npt.ArrayLike, variant: str, local_size: int, loads: int, **_: Any
) -> dict[str, int]:
    """A workgroup wider than a row only keeps others off the GPU."""
    array = np.asarray(x)
    if variant != "grid" or array.ndim < 2 or len(array) < _MANY_ROWS:
        return {}
    lanes = capabilities.subgroup_size
    return {"local_size": min(local_size, lanes * ceil_div(array[0].nbytes, 16 * loads * lanes))}


@family(prefers=_fitted_to_short_rows)
def kernel(
    x: npt.ArrayLike, variant: str = "grid", local_size: int = 256, loads: int = 4, groups: int = 1024
) -> Kernel:
    """`grid` keeps `loads` vectors in flight per invocation, and uses at most `groups` workgroups or one per row."""
    require_choice("variant", variant, VARIANTS)
    local_size = 1 if variant == "loop" else local_size
    require_positive(local_size=local_size)
    if variant == "grid":
        require_positive(loads=loads, groups=groups)
        require_at_most(_MAX_LOADS, loads=loads)
    array = checked_input(x, DTYPES, dimensions=(1, 2))
    timed = _launch(array, variant, local_size, loads, groups)
    # Two workgroups' worth and a ragged end, with rows that start at every alignment.
    length = 2 * local_size * (16 // array.itemsize * loads if variant == "grid" else 1) + 27
    timed.edge_cases = lambda: [_launch(_planted(length, dtype_name(array.dtype)), variant, local_size, loads, 72)]
    return timed


loop = functools.partial(kernel, variant="loop")
subgroup = functools.partial(kernel, variant="subgroup")
shared = functools.partial(kernel, variant="shared")
grid = functools.partial(kernel, variant="grid")


def _launch(array: Array, variant: str, local_size: int, loads: int, groups: int) -> Kernel:
    n = array.shape[-1]
    rows = array.size // n
    indices = Output(array.shape[:-1], "u32", reference=lambda: _reference(array))
    buffers: list[Resource] = [array, indices]
    row_groups, constants, trips = 1, {}, ceil_div(n, local_size) + local_size.bit_length()
    if variant == "grid":
        tiles = ceil_div(n * array.itemsize, 16 * local_size * loads)
        row_groups = max(1, min(groups // rows, tiles, MAX_GROUPS))
        buffers.append(Scratch((rows, 1 + row_groups, 2)))
        constants = {"LOADS": loads}
        trips = ceil_div(tiles, row_groups) * (1 + 6 * loads) + ceil_div(row_groups, local_size) + 16
    dispatch = Dispatch(
        f"argmax/{variant}.comp",
        buffers,
        groups=(row_groups, min(rows, MAX_GROUPS), ceil_div(rows, MAX_GROUPS)),
        local_size=local_size,
        constants=constants,
        push=[n, rows],
        defines={f"ELEMENT_{dtype_name(array.dtype)}": 1},
        loop_iterations=trips,
    )
    return Kernel(
        dispatch,
        bytes_moved=array.nbytes,
        operations=array.size,
        result=lambda read: read(indices).astype(np.int64)[()],
    )


@per_problem
def _reference(array: Array) -> Array:
    if array.ndim > 1:
        return np.asarray(np.argmax(array, axis=-1))
    # NumPy would copy a read-only array whole.
    places = np.array(in_parts(lambda part: part.start + np.argmax(array[part]), array.size, _CHUNK))
    return np.asarray(places[np.argmax(array[places])])


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Rows whose answers lie at the ends, in ties and at special values, where random data seldom puts them."""
    rows = random_array((24, n), dtype).copy()
    floating = rows.dtype.kind == "f"
    top = np.inf if floating else np.iinfo(rows.dtype).max
    for row in range(8):
        rows[row, -1] = rows[8 + row, row] = top
    rows[16, [n // 3, n // 3 + 1, n - 2]] = top
    rows[17, n // 2 :] = top
    rows[18] = rows[18, 0]
    if floating:
        rows[19, [1, n // 2, n - 1]] = top, -np.nan, np.nan
        rows[20:22] = -np.abs(rows[20:22]) - 1
        rows[20, [n // 4, n // 2]] = -0.0, 0.0
    return rows
