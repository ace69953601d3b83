"""The indices of the `k` largest elements of an array, or of each of its rows, the largest first."""

import math

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Dispatch,
    IllegalAxis,
    Kernel,
    Output,
    Scratch,
    Unsupported,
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
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.ordering import order_keys, with_places
from uvkbench.kernels.common.row_launch import for_topk
from uvkbench.kernels.common.rows import by_rows
from uvkbench.kernels.common.teams import Teams
from uvkbench.kernels.common.tiles import power_of_two_above
from uvkbench.kernels.common.words import to_words

DTYPES = ("f32", "f16", "i32", "u32")
VARIANTS = ("shared", "subgroup", "team")
MAX_K = 256

_MAX_LOADS = 8
# The entries that a member of a team can hold.
_MAX_HELD = 64
# As in shaders/topk/select.comp.
_SPARE = 64


@family(prefers=Portable(for_topk, without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    k: int = 40,
    variant: str = "subgroup",
    local_size: int = 256,
    loads: int = 4,
    groups: int = 1024,
    team_size: int = 32,
) -> Kernel:
    """Find the indices of the `k` largest elements of `x`, or of each row if `x` has two dimensions.

    An invocation keeps `loads` 16-byte vectors in flight. There are at most `groups` workgroups, but at least one per
    row. In `team`, each of a row's `team_size` invocations holds `4 * loads` elements.
    """
    require_choice("variant", variant, VARIANTS)
    require_positive(k=k, local_size=local_size, loads=loads, groups=groups)
    require_at_most(MAX_K, k=k)
    require_at_most(_MAX_LOADS, loads=loads)
    array = checked_input(x, DTYPES, dimensions=(1, 2))
    n, dtype = array.shape[-1], dtype_name(array.dtype)
    if k > n:
        raise IllegalAxis(f"k is {k}, but a row has only {n} element{'s' * (n > 1)}")
    if variant == "team":
        return _by_teams(array, k, Teams(team_size, local_size), loads)
    tile = 16 // array.itemsize * local_size * loads

    def launch(data: Array, parts: int) -> Kernel:
        length = data.shape[-1]
        rows = data.size // length
        indices = _indices(data, k)
        # A selection reads its stretch once for each of up to eight digits, and once to gather.
        reading = (ceil_div(length // parts, tile) + ceil_div(parts * k, 2 * local_size * loads) + 2) * (1 + 10 * loads)
        others = 2 * (k + _SPARE) * ceil_div(k + _SPARE, local_size) + 16 * (600 // min(local_size, 4))
        dispatch = Dispatch(
            "topk/select.comp",
            [to_words(data, 16), indices, Scratch((rows * parts * k if parts > 1 else 1, 2)), Scratch(rows)],
            groups=spread(rows * parts),
            local_size=local_size,
            constants={"LOADS": loads},
            push=[length, rows, k, parts],
            defines=dict.fromkeys([f"ELEMENT_{dtype}", *["SUBGROUPS"] * (variant == "subgroup")], 1),
            loop_iterations=9 * reading + others,
        )
        return _kernel(dispatch, data, indices)

    # A part that fits a tile however it lies in the vectors is read once. The last workgroup's share, parts × k, is
    # kept to about that of each of the others.
    fitting = 1 if n <= tile else ceil_div(n, max(1, tile - 16 // array.itemsize))
    timed = launch(array, max(1, min(groups * n // array.size, fitting, math.isqrt(n // k))))
    length = 3 * max(tile, k + _SPARE) + 7
    timed.edge_cases = lambda: [launch(_planted(length, dtype, k), parts) for parts in (1, 3)]
    return timed


def _by_teams(array: Array, k: int, teams: Teams, loads: int) -> Kernel:
    n, dtype, kept = array.shape[-1], dtype_name(array.dtype), power_of_two_above(k)
    # A round must have room for as many new entries as it keeps.
    held = power_of_two_above(min(ceil_div(n, teams.size), max(4 * loads, 2 * kept // teams.size)))
    if held > _MAX_HELD:
        raise Unsupported(f"a team of {teams.size} cannot hold the entries for a k of {k}: choose a larger team_size")
    room = held * teams.size

    def launch(data: Array) -> Kernel:
        length = data.shape[-1]
        indices = _indices(data, k)
        sorting = ceil_div(2 * length, room) * held * room.bit_length() ** 2
        dispatch = Dispatch(
            "topk/team.comp",
            [to_words(data), indices],
            groups=teams.groups(data.size // length),
            local_size=teams.local_size,
            constants={"HELD_BITS": held.bit_length() - 1, "TEAM": teams.size, "KEPT": kept, "ONE_ROUND": n <= room},
            push=[length, data.size // length, k],
            defines={f"ELEMENT_{dtype}": 1},
            # Members that cannot reach each other may compare each of their elements with all.
            loop_iterations=max(sorting, ceil_div(length, teams.size) * (length + 1)),
            usual_iterations=sorting,
        )
        return _kernel(dispatch, data, indices)

    timed = launch(array)
    timed.edge_cases = lambda: [launch(_planted(min(n, 2 * room + 3), dtype, k))] if n > 1 else []
    return timed


def _indices(data: Array, k: int) -> Output:
    return Output((*data.shape[:-1], k), "u32", reference=lambda: reference(data, k))


def _kernel(dispatch: Dispatch, data: Array, indices: Output) -> Kernel:
    return Kernel(
        dispatch, bytes_moved=data.nbytes, operations=data.size, result=lambda read: read(indices).astype(np.int64)
    )


@per_problem
def reference(array: Array, k: int) -> Array:
    def largest(rows: Array) -> Array:
        entries = np.partition(with_places(~order_keys(rows)), k - 1, axis=1)
        return np.sort(entries[:, :k], axis=1)

    return by_rows(largest, array, np.uint32).reshape(*array.shape[:-1], k)


@per_problem
def _planted(n: int, dtype: str, k: int) -> Array:
    """Rows whose answers lie at the ends, in one part, in ties and at special values."""
    rows = random_array((14, n), dtype).copy()
    floating = rows.dtype.kind == "f"
    low, high = (-np.inf, np.inf) if floating else (np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
    rows[:8, [0, n // 3, n // 3 + 1, -1]] = high
    rows[8].sort()
    rows[9] = rows[9, 0]
    rows[10, : n - k // 2] = low
    rows[11] = rows[11, np.arange(n) % 3]
    if floating:
        rows[12, [1, n // 2, n - 1]] = high, -np.nan, np.nan
        rows[13] = -np.abs(rows[13]) - 1
        rows[13, [n // 4, n // 2]] = -0.0, 0.0
    return rows
