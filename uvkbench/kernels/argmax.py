"""The index of the largest element of an array, or of each of its rows, exactly as `numpy.argmax` gives it."""

import functools

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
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
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.parts import in_parts
from uvkbench.kernels.common.row_launch import for_argmax
from uvkbench.kernels.common.teams import Teams

DTYPES = ("f32", "f16", "i32", "u32")
VARIANTS = ("loop", "subgroup", "shared", "grid", "team")

_READ_VECTORS = ("grid", "team")
_MAX_LOADS = 64
_CHUNK = 1 << 20


@family(prefers=Portable(for_argmax, without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    variant: str = "grid",
    local_size: int = 256,
    loads: int = 4,
    groups: int = 1024,
    team_size: int = 32,
) -> Kernel:
    """Find the index of the largest element of `x`, or of each row if `x` has two dimensions.

    `grid` and `team` keep `loads` 16-byte vectors in flight per invocation. `grid` uses at most `groups` workgroups,
    but at least one per row. `team` gives each row `team_size` invocations.
    """
    require_choice("variant", variant, VARIANTS)
    local_size = 1 if variant == "loop" else local_size
    require_positive(local_size=local_size)
    if variant in _READ_VECTORS:
        require_positive(loads=loads, groups=groups)
        require_at_most(_MAX_LOADS, loads=loads)
    array = checked_input(x, DTYPES, dimensions=(1, 2))
    teams = Teams(team_size, local_size) if variant == "team" else None
    timed = _launch(array, variant, local_size, loads, groups, teams)
    # The edge case's rows fill two workgroups or teams and a little more. Their odd length gives every alignment.
    width, dtype = teams.size if teams else local_size, dtype_name(array.dtype)
    length = 2 * width * (16 // array.itemsize * loads if variant in _READ_VECTORS else 1) + 27
    timed.edge_cases = lambda: [_launch(_planted(length, dtype), variant, local_size, loads, 72, teams)]
    return timed


loop = functools.partial(kernel, variant="loop")
subgroup = functools.partial(kernel, variant="subgroup")
shared = functools.partial(kernel, variant="shared")
grid = functools.partial(kernel, variant="grid")


def _launch(array: Array, variant: str, local_size: int, loads: int, groups: int, teams: Teams | None) -> Kernel:
    n = array.shape[-1]
    rows = array.size // n
    indices = Output(array.shape[:-1], "u32", reference=lambda: _reference(array))
    buffers: list[Resource] = [array, indices]
    row_groups, constants, trips = 1, {}, ceil_div(n, local_size) + local_size.bit_length()
    usual_trips, reading = None, {"LOADS": loads, "ALIGNED": n * array.itemsize % 16 == 0}
    if teams:
        constants = {**reading, "TEAM": teams.size}
        # At worst a member's shuffles reach no other member, and it reads the whole row alone.
        trips = ceil_div(n * array.itemsize, 16 * loads) * (1 + 6 * loads) + 32
        usual_trips = ceil_div(trips, teams.size)
    elif variant == "grid":
        tiles = ceil_div(n * array.itemsize, 16 * local_size * loads)
        row_groups = max(1, min(groups // rows, tiles, MAX_GROUPS))
        buffers.append(Scratch((rows, 1 + row_groups, 2)))
        constants = reading
        trips = ceil_div(tiles, row_groups) * (1 + 6 * loads) + ceil_div(row_groups, local_size) + 16
    dispatch = Dispatch(
        f"argmax/{variant}.comp",
        buffers,
        groups=teams.groups(rows) if teams else (row_groups, min(rows, MAX_GROUPS), ceil_div(rows, MAX_GROUPS)),
        local_size=local_size,
        constants=constants,
        push=[n, rows],
        defines={f"ELEMENT_{dtype_name(array.dtype)}": 1},
        loop_iterations=trips,
        usual_iterations=usual_trips,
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
