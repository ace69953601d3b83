"""How a workgroup of reduce, scan, compact or sort learns of those before it, with a bounded wait."""

from dataclasses import dataclass, replace

from uvkbench import Capabilities, Dispatch, require_choice

ORDERS = ("ticket", "launch")
# The idle polls that a workgroup allows before it recomputes what it was waiting for. Also in gathering.glsl.
SPINS = 256

# With tickets a look-back passes only tiles that are still running, and lavapipe runs at most this many.
_CONCURRENT_TILES = 32
# For a word of a gathering, the trips across a row of its table and those of the polls.
_GATHERING_TRIPS = 40


def usual_order(device: Capabilities | None) -> str:
    """`launch` is faster, but only where workgroups are known to start in order. Either finishes on any device."""
    return "launch" if device and device.starts_groups_in_order else "ticket"


def with_gathering(dispatch: Dispatch, groups: int, trips_per_word: int) -> Dispatch:
    """Complete a dispatch that uses shaders/include/gathering.glsl. At worst, one workgroup works out every word."""
    assert isinstance(dispatch.local_size, int)
    each = trips_per_word + dispatch.local_size // 16 + _GATHERING_TRIPS
    dispatch.usual_iterations = SPINS + 2 * each + groups // dispatch.local_size
    dispatch.loop_iterations = SPINS + (groups + 2) * each
    return dispatch


@dataclass(frozen=True)
class Lookback:
    """With `stall_every`, every such tile publishes nothing, as if it had stalled."""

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
