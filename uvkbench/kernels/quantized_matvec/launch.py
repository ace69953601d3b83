"""The default launch of quantized_matvec, chosen from the matrix's shape and the device."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, ceil_div
from uvkbench.kernels.common.tiles import power_of_two

# A block is a half-precision scale, then this many weights.
BLOCK = 32

_FAST_DOTS = {f"integerDotProduct4x8BitPacked{kind}Accelerated" for kind in ("Signed", "MixedSignedness")}
_LOADS = 4
# In blocks per core. Up to this many, launches and single workgroups take most of the time, and not the memory.
_SMALL = 4096
# Each workgroup of `fused` stages the whole vector. That beats a second dispatch while the blocks in a row, times the
# blocks per core, stay under this.
_MOST_STAGED = 400_000
# The shared memory of `fused` for each block of a row, and at most for the rest.
_STAGED_BYTES, _OTHER_BYTES = 132, 8192


def launch_for(capabilities: Capabilities, vector: npt.ArrayLike, blocks: npt.ArrayLike, **_: Any) -> dict[str, Any]:
    rows, row_blocks = math.prod(np.shape(blocks)[:-1]), np.size(vector) // BLOCK
    per_core, most = rows * row_blocks / capabilities.cores, min(256, capabilities.max_workgroup())
    has_room = row_blocks <= min(most, (capabilities.max_shared_bytes - _OTHER_BYTES) // _STAGED_BYTES)
    if has_room and per_core <= min(_SMALL, _MOST_STAGED / row_blocks):
        team = _team(row_blocks, most)
        # Two large workgroups for each core, so that the vector is staged as seldom as can be.
        tile = power_of_two(rows / (most // team * 2 * capabilities.cores), 1, 8)
        return _axes("fused", team, most // team, tile)
    # Small workgroups wait least at their barriers. Each round costs a latency, which only a large matrix hides.
    team = _team(row_blocks, most if row_blocks <= 192 or per_core <= 2 * _SMALL else 128)
    variant = "dot" if _FAST_DOTS.issubset(capabilities.features) else "shared"
    return _axes(variant, team, max(1, 128 // team), 4 if per_core <= _SMALL else 8)


def most_teams(local_size: int, row_blocks: int) -> int:
    """The most equal teams that each take a row in one round. Teams of under 32 would need much more shared memory."""
    fitting = range(1, local_size // max(row_blocks, 32) + 1)
    return max((teams for teams in fitting if local_size % teams == 0), default=1)


def _team(row_blocks: int, most: int) -> int:
    """An invocation for each block of a row, or of its equal parts if there are more than `most`."""
    return _LOADS * ceil_div(row_blocks, _LOADS * ceil_div(row_blocks, most - most % _LOADS))


def _axes(variant: str, team: int, teams: int, tile: int) -> dict[str, Any]:
    return {"variant": variant, "local_size": team * teams, "teams": teams, "tile": tile, "loads": min(tile, _LOADS)}
