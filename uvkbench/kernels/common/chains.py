"""What the microbenchmarks that run a chain of dependent steps have in common."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

# Odd, so that multiplying a state by it loses nothing of the steps before. The shaders have the same number.
MULTIPLIER = np.uint32(0x2C9277B5)
# A GPU runs this many invocations side by side, so that their time is that of one chain.
_SIDE_BY_SIDE = 4096


class _DeviceKind(Protocol):
    @property
    def is_software(self) -> bool: ...

    @property
    def is_mobile(self) -> bool: ...


def latency_steps(invocations: int, steps: int) -> int | None:
    """`dependent_steps`, unless the chains are so many that they queue and their time is no latency."""
    return steps if invocations <= _SIDE_BY_SIDE else None


def scaled(*counts: int) -> Callable[[_DeviceKind], list[int]]:
    """An axis with these values on a GPU, an eighth of them on a phone and a 32nd on a software driver."""

    def on(device: _DeviceKind) -> list[int]:
        divisor = 32 if device.is_software else 8 if device.is_mobile else 1
        return [max(1, count // divisor) for count in counts]

    return on
