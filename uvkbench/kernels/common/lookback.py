"""How a workgroup of scan, compact or sort learns of the tiles before its own, with a bounded wait."""

from dataclasses import dataclass, replace

from uvkbench import Capabilities, require_choice

ORDERS = ("ticket", "launch")
# The idle polls that a look-back allows before it recomputes what it was waiting for.
SPINS = 256

# With tickets a look-back passes only tiles that are still running, and lavapipe runs at most this many.
_CONCURRENT_TILES = 32


def usual_order(device: Capabilities | None) -> str:
    """`launch` is faster, but only where workgroups are known to start in order. Either finishes on any device."""
    return "launch" if device and device.vendor == "NVIDIA" else "ticket"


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
