"""The dispatches that scan and compact share: both place each element by the weight of all that come before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, Dispatch, Resource, Scratch, Unsupported, ceil_div, require_choice
from uvkbench.kernels.common.tiles import Tiling

ORDERS = ("ticket", "launch")

# The idle polls that a look-back allows before it recomputes what it was waiting for.
_SPINS = 256
# The words of a tile's status, and of the ticket counter, with their padding.
_STATUS_WORDS = 32
# With tickets a look-back passes only tiles that are still running, and lavapipe runs at most this many.
_CONCURRENT_TILES = 32
# Near the 65,535 trips after which lavapipe 22.3 ends a loop.
_MOST_SOFTWARE_TRIPS = 60_000
# shaders/scan/slabs.glsl has room for a slab per four invocations.
_FEWEST_LANES = 4


def usual_order(device: Capabilities | None) -> str:
    """`launch` is faster, but only where workgroups are known to start in order. Either finishes on any device."""
    return "launch" if device and device.vendor == "NVIDIA" else "ticket"


def require_wide_enough(variant: str, device: Capabilities | None) -> None:
    if variant != "shared" and device and device.subgroup_size < _FEWEST_LANES:
        raise Unsupported(f"the variant {variant} needs subgroups of {_FEWEST_LANES} lanes or more")


def passes_if_needed(
    variant_of_passes: str, capabilities: Capabilities, x: npt.ArrayLike, local_size: int, loads: int, **axes: Any
) -> dict[str, str]:
    """A software driver may refuse a look-back over large tiles, for the trips that it could take."""
    trips = Lookback("ticket").trips(Tiling(local_size, loads), np.size(x))
    is_needed = capabilities.device_type == "cpu" and trips > _MOST_SOFTWARE_TRIPS and not axes.get("order")
    return {"variant": variant_of_passes} if is_needed else {}


@dataclass(frozen=True)
class Lookback:
    """With `stall_every`, every such tile publishes nothing, as if it had stalled."""

    order: str
    stall_every: int = 0

    def __post_init__(self) -> None:
        require_choice("order", self.order, ORDERS)

    def constants(self) -> dict[str, int]:
        return {"SPINS": _SPINS, "TICKETS": int(self.order == "ticket")}

    def trips(self, tiling: Tiling, n: int) -> int:
        """At worst, four lanes recompute every tile that they pass."""
        passed = tiling.tiles(n) - 1 if self.order == "launch" else min(tiling.tiles(n) - 1, _CONCURRENT_TILES)
        return _SPINS + passed * (ceil_div(tiling.elements // 4, min(tiling.local_size, 4)) + 2)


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
        return replace(self, lookback=replace(self.lookback, stall_every=2)) if self.lookback else self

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
        # Counts the loops that should be unrolled, since a driver need not do so.
        trips = tiling.loads * (2 * tiling.loads + 32) + tiling.local_size
        return Dispatch(
            shader,
            buffers,
            groups=tiling.groups(n),
            local_size=tiling.local_size,
            constants={**common, **constants, **(lookback.constants() if lookback else {})},
            push=[n, lookback.stall_every if lookback else 0],
            defines={"LOOKBACK": 1} if lookback else {},
            loop_iterations=trips + (lookback.trips(tiling, n) if lookback else 0),
            usual_iterations=trips + (_SPINS if lookback else 0),
        )
