"""The dispatches that scan and compact share: both place each element by the weight of all that come before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, Dispatch, Resource, Scratch, Unsupported, ceil_div
from uvkbench.kernels.common.lookback import SPINS, Lookback
from uvkbench.kernels.common.tiles import Tiling

# The words of a tile's status, and of the ticket counter, with their padding.
_STATUS_WORDS = 32
# Near the 65,535 trips after which lavapipe 22.3 ends a loop.
_MOST_SOFTWARE_TRIPS = 60_000
# shaders/scan/slabs.glsl has room for a slab per four invocations.
_FEWEST_LANES = 4


def require_wide_enough(variant: str, device: Capabilities | None) -> None:
    if variant != "shared" and device and device.subgroup_size < _FEWEST_LANES:
        raise Unsupported(f"the variant {variant} needs subgroups of {_FEWEST_LANES} lanes or more")


def passes_if_needed(
    variant_of_passes: str, capabilities: Capabilities, x: npt.ArrayLike, local_size: int, loads: int, **axes: Any
) -> dict[str, str]:
    """A software driver may refuse a look-back over large tiles, for the trips that it could take."""
    trips = _lookback_trips(Lookback("ticket"), Tiling(local_size, loads), np.size(x))
    is_needed = capabilities.device_type == "cpu" and trips > _MOST_SOFTWARE_TRIPS and not axes.get("order")
    return {"variant": variant_of_passes} if is_needed else {}


def _lookback_trips(lookback: Lookback, tiling: Tiling, n: int) -> int:
    """At worst, four lanes recompute every tile that they pass."""
    each = ceil_div(tiling.elements // 4, min(tiling.local_size, 4)) + 2
    return SPINS + lookback.most_passed(tiling.tiles(n)) * each


@dataclass(frozen=True)
class Prefix:
    """Several passes, or with `lookback` one. `sum` and `largest_kept` are constants of shaders/scan/tiles.glsl."""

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
