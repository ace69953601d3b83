"""How a workgroup of reduce, scan, compact or sort gets the results of earlier workgroups within one dispatch.

It polls for them, but only for a bounded time, and then recomputes what is missing. In a look-back it reads backwards
until it meets a running sum. In a gathering it reads every earlier workgroup's own sum.
"""

from dataclasses import dataclass, replace
from typing import cast

from uvkbench import Capabilities, Dispatch, require_choice

ORDERS = ("ticket", "launch")
# The idle polls that a workgroup allows before it recomputes what it was waiting for.
SPINS = 256

# In the order `ticket`, a look-back passes only tiles that are still running. lavapipe runs at most this many.
_CONCURRENT_TILES = 32
# The loop trips that a gathering spends on each word, across a row of its table and in polls.
_GATHERING_TRIPS = 40


def usual_order(device: Capabilities | None) -> str:
    """`launch` is faster, but only where workgroups are known to start in order. Either finishes on any device."""
    return "launch" if device and device.starts_groups_in_order else "ticket"


def with_gathering(dispatch: Dispatch, groups: int, trips_per_word: int) -> Dispatch:
    """Set the polls and loop counts of a dispatch that uses gathering.glsl. At worst, every word is recomputed."""
    assert isinstance(dispatch.local_size, int)
    dispatch.constants = {**cast(dict[str, int], dispatch.constants), "SPINS": SPINS}
    each = trips_per_word + dispatch.local_size // 16 + _GATHERING_TRIPS
    dispatch.usual_iterations = SPINS + 2 * each + groups // dispatch.local_size
    dispatch.loop_iterations = SPINS + (groups + 2) * each
    return dispatch


@dataclass(frozen=True)
class Lookback:
    """The settings of a look-back.

    In the order `ticket` workgroups take tiles from an atomic counter, and in `launch` by their own numbers. If
    `stall_every` is n, every nth tile publishes nothing, so that an edge case can check the recomputation.
    """

    order: str
    stall_every: int = 0

    def __post_init__(self) -> None:
        require_choice("order", self.order, ORDERS)

    @property
    def by_ticket(self) -> bool:
        return self.order == "ticket"

    def stalling(self) -> "Lookback":
        return replace(self, stall_every=2)

    def most_passed(self, tiles: int) -> int:
        return min(tiles - 1, _CONCURRENT_TILES) if self.by_ticket else tiles - 1
