"""The dispatches that scan and compact share.

Both need, for each element, the total weight of the elements before it. In a scan an element's weight is its value. In
a compaction it is 1 if the element is kept, and otherwise 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, Dispatch, Resource, Scratch, Unsupported, ceil_div
from uvkbench.kernels.common.groups import FEWEST_LANES, GUARANTEED_LOCAL_SIZE
from uvkbench.kernels.common.lookback import SPINS, Lookback, with_gathering
from uvkbench.kernels.common.tiles import Tiling, power_of_two

WITHOUT_SUBGROUPS = ("shared", "gather")

# The words of a tile's status, and of the ticket counter, with their padding.
_STATUS_WORDS = 32
# Near the 65,535 trips after which lavapipe 22.3 ends a loop.
_MOST_SOFTWARE_TRIPS = 60_000
# In larger workgroups, subgroup scans are quicker than the steps of `gather` through shared memory.
_MOST_GATHERING_SIZE = 512


def require_wide_enough(variant: str, device: Capabilities | None) -> None:
    if variant not in WITHOUT_SUBGROUPS and device and device.subgroup_size < FEWEST_LANES:
        raise Unsupported(f"the variant {variant} needs subgroups of {FEWEST_LANES} lanes or more: use variant=shared")


def launch_for(
    passes: str, capabilities: Capabilities, x: npt.ArrayLike, variant: str, local_size: int, loads: int, **axes: Any
) -> dict[str, Any]:
    """The preferred axes of scan and compact. `passes` is the family's variant of several passes."""
    n, most = np.size(x), capabilities.max_workgroup()
    if axes.get("order"):
        return {}
    # A software driver may refuse a look-back over large tiles, for the trips that it could take.
    trips = _lookback_trips(Lookback("ticket"), Tiling(local_size, loads), n)
    if capabilities.device_type == "cpu" and trips > _MOST_SOFTWARE_TRIPS:
        return {"variant": passes}
    # A short array takes as long as one workgroup does. So each core gets about one tile, spread over many invocations.
    vectors = ceil_div(n, 4 * capabilities.cores)
    least = GUARANTEED_LOCAL_SIZE if vectors <= GUARANTEED_LOCAL_SIZE // 2 else 2 * GUARANTEED_LOCAL_SIZE
    size = power_of_two(vectors, least, min(most, 1024))
    if vectors <= size <= _MOST_GATHERING_SIZE and (capabilities.starts_groups_in_order or n <= 4 * size):
        return {"variant": "gather", "local_size": size, "loads": 1}
    if vectors <= 4 * size:
        return {"variant": variant, "local_size": size, "loads": 1 if vectors <= size else 2}
    return {}


def _lookback_trips(lookback: Lookback, tiling: Tiling, n: int) -> int:
    """At worst, four lanes recompute every tile that they pass."""
    each = ceil_div(tiling.elements // 4, min(tiling.local_size, 4)) + 2
    return SPINS + lookback.most_passed(tiling.tiles(n)) * each


@dataclass(frozen=True)
class Gathered:
    """The plan of the variant `gather`. `stall_every` is as in `Lookback`, and the other fields are as in `Prefix`."""

    tiling: Tiling
    sum: int
    largest_kept: int = 0
    stall_every: int = 0

    def stalling(self) -> "Gathered":
        return replace(self, stall_every=2)

    def steps(self, family: str, source: Resource, n: int, outputs: Sequence[Resource]) -> list[Dispatch]:
        tiling, tiles = self.tiling, self.tiling.tiles(n)
        only = Dispatch(
            f"{family}/gather.comp",
            [source, Scratch((tiles, 2)), *outputs],
            groups=tiling.groups(n),
            local_size=tiling.local_size,
            constants={"LOADS": tiling.loads, "SUM": self.sum, "LARGEST_KEPT": self.largest_kept},
            push=[n, self.stall_every],
        )
        return [with_gathering(only, tiles, 8 * tiling.loads)]


@dataclass(frozen=True)
class Prefix:
    """The plan of a prefix sum in several passes, or in one if `lookback` is given.

    `sum` and `largest_kept` are the constants SUM and LARGEST_KEPT of shaders/scan/tiles.glsl.
    """

    tiling: Tiling
    uses_subgroups: bool
    lookback: Lookback | None
    sum: int
    largest_kept: int = 0
    # Further constants of the family's own shader.
    constants: Mapping[str, int] = field(default_factory=dict)

    def stalling(self) -> "Prefix":
        """The same, but every other tile of a look-back has to be recomputed."""
        return replace(self, lookback=self.lookback.stalling()) if self.lookback else self

    def steps(self, family: str, source: Resource, n: int, outputs: Sequence[Resource]) -> list[Dispatch]:
        """The last step is the family's own shader, which writes `outputs`."""
        tiles = self.tiling.tiles(n)
        shader = f"{family}/{'subgroup' if self.uses_subgroups else 'shared'}.comp"
        between_tiles = Scratch((1 + tiles, _STATUS_WORDS) if self.lookback else tiles)
        last = self._dispatch(shader, [source, between_tiles, *outputs], n, self.constants)
        if self.lookback or tiles == 1:
            return [last]
        totals = Scratch(tiles)
        first = self._dispatch("scan/totals.comp", [source, totals], n, {})
        if not self.uses_subgroups:
            first.defines = {"SHARED": 1}
        plain = replace(self, largest_kept=0, constants={})
        return [first, *plain.steps("scan", totals, tiles, [between_tiles]), last]

    def _dispatch(self, shader: str, buffers: Sequence[Resource], n: int, constants: Mapping[str, int]) -> Dispatch:
        tiling, lookback = self.tiling, self.lookback
        common = {"LOADS": tiling.loads, "SUM": self.sum, "LARGEST_KEPT": self.largest_kept}
        waiting = {"SPINS": SPINS, "TICKETS": int(lookback.by_ticket)} if lookback else {}
        # Counts the loops that should be unrolled, since a driver need not do so.
        trips = tiling.loads * (2 * tiling.loads + 32) + tiling.local_size
        return Dispatch(
            shader,
            buffers,
            groups=tiling.groups(n),
            local_size=tiling.local_size,
            constants={**common, **constants, **waiting},
            push=[n, lookback.stall_every if lookback else 0],
            defines={"LOOKBACK": 1} if lookback else {},
            loop_iterations=trips + (_lookback_trips(lookback, tiling, n) if lookback else 0),
            usual_iterations=trips + (SPINS if lookback else 0),
        )
