"""The default launches of argmax, softmax, rms_norm and topk, chosen from the input's shape and the device."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, ceil_div
from uvkbench.kernels.common.groups import GUARANTEED_LOCAL_SIZE
from uvkbench.kernels.common.tiles import power_of_two_above

Axes = dict[str, str | int]

# With this many invocations on each core, more of them no longer shorten the wait for memory.
_BUSY_PER_CORE = 256
# A larger workgroup has a core to itself, which then idles at each barrier.
_MOST_LOCAL_SIZE = 512
# The elements that an invocation can hold and still leave registers for other workgroups.
_MOST_HELD = 32
# Reading a row of this many tiles again takes as long as a second dispatch.
_MOST_TILES_REREAD = 4
# One workgroup finds the largest of this many elements in the time that it takes to merge the results of several.
_LONGEST_ARGMAX_ALONE = 24 << 10


def for_scaled_rows(capabilities: Capabilities, x: npt.ArrayLike, **_: Any) -> Axes:
    """Choose a team or a workgroup that holds each row, `reread` for longer rows, or two dispatches for the longest."""
    (rows, n, vectors), widest = _shape(x), _widest_group(capabilities)
    if n > _MOST_TILES_REREAD * _MOST_HELD * widest:
        return {"groups": capabilities.cores}
    if n > _MOST_HELD * widest:
        return {"variant": "reread", "local_size": widest, "loads": 4, "groups": capabilities.cores}
    # A lane needs four loads to make the merging worth its cost, or eight in a large workgroup. A short row still needs
    # enough neighbouring lanes to write whole stretches of memory.
    fewest = max(math.sqrt(2 * vectors), min(vectors / 4, 128), vectors / 8)
    lanes = _lanes(capabilities, rows, fewest, most=max(4, min(n / 8, 128), n / 16))
    return _sharing(capabilities, lanes, "subgroup") | {"loads": 8}


def for_argmax(capabilities: Capabilities, x: npt.ArrayLike, **_: Any) -> Axes:
    """Choose a team or a workgroup for each row, or several workgroups that share a long row."""
    rows, n, vectors = _shape(x)
    if n > _LONGEST_ARGMAX_ALONE:
        # A core runs eight such workgroups at once. Fewer loads bring more of them to an input that leaves room.
        size, groups = min(256, _widest_group(capabilities)), 8 * capabilities.cores
        loads = 2 if rows * vectors <= 2 * size * groups else 4
        return {"variant": "grid", "local_size": size, "loads": loads, "groups": groups}
    whole = max(1, int(vectors))
    lanes = _lanes(capabilities, rows, fewest=min(whole / 8, 256), most=max(4, whole))
    # A trip has up to four loads. They are spread evenly over the trips, so that few lie past the row's end.
    each = ceil_div(whole, lanes)
    return _sharing(capabilities, lanes, "grid") | {"loads": ceil_div(each, ceil_div(each, 4)), "groups": 1}


def for_topk(capabilities: Capabilities, x: npt.ArrayLike, k: int, **_: Any) -> Axes:
    """Choose a team that sorts each row, a workgroup that holds it while it counts, or workgroups that share it."""
    (rows, n, vectors), cores, kept = _shape(x), capabilities.cores, power_of_two_above(k)
    team, widest = _widest_team(capabilities), _widest_group(capabilities)
    # A team's work grows with both n and k. It may take more of it once there are rows enough to fill the device.
    if n <= 8 * team or (kept <= 4 and n * kept <= team * (512 if rows >= 4 * cores else 128)):
        lanes = _lanes(capabilities, rows, fewest=min(n / 16, max(8, 2 * kept, n / 128)), most=n)
        return _sharing(capabilities, min(lanes, team), "subgroup") | {"loads": 2 if kept <= 4 else 4}
    # A row that starts inside a vector can reach into one more.
    touched = math.ceil(vectors) + (vectors % 1 > 0)
    if touched > widest * (8 if rows >= cores else 4):
        # Each part of a row adds k winners to select from, so there are only enough parts to fill the device.
        return {"variant": "subgroup", "local_size": widest, "loads": 2, "groups": cores * (4 if rows >= cores else 2)}
    # Narrow workgroups spend less on their counts, but it takes more of them to fill a core.
    fewest = max(2 * team, min(touched / 4, 128 if rows >= 4 * cores else 256), touched / 8)
    lanes = _lanes(capabilities, rows, fewest, most=max(128, touched))
    return _sharing(capabilities, lanes, "subgroup") | {"loads": ceil_div(touched, lanes), "groups": 1}


def _shape(x: npt.ArrayLike) -> tuple[int, int, float]:
    """The number of rows, and their length in elements and in 16-byte vectors."""
    array = np.asarray(x)
    return array.size // array.shape[-1], array.shape[-1], array.shape[-1] * array.itemsize / 16


def _lanes(capabilities: Capabilities, rows: int, fewest: float, most: float) -> int:
    """The invocations for a row: as few as keep the device busy, since each adds to the work of merging."""
    busy = _BUSY_PER_CORE * capabilities.cores / rows
    return min(power_of_two_above(max(fewest, min(busy, most))), _widest_group(capabilities))


def _sharing(capabilities: Capabilities, lanes: int, variant: str) -> Axes:
    """A team if a subgroup has this many lanes, or else a workgroup of `variant`."""
    if lanes <= _widest_team(capabilities):
        return {"variant": "team", "local_size": GUARANTEED_LOCAL_SIZE, "team_size": lanes}
    return {"variant": variant, "local_size": max(lanes, capabilities.subgroup_size)}


def _widest_team(capabilities: Capabilities) -> int:
    """A team wider than its subgroup reads its row several times, and a driver may pick any size in its range."""
    return min(capabilities.subgroup_size_range or [capabilities.subgroup_size])


def _widest_group(capabilities: Capabilities) -> int:
    return min(_MOST_LOCAL_SIZE, capabilities.max_workgroup())
