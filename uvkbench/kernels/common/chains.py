"""What the microbenchmarks that run a chain of dependent steps have in common."""

import numpy as np

from uvkbench import by_device

# Odd, so that multiplying a state by it loses nothing of the steps before. The shaders have the same number.
MULTIPLIER = np.uint32(0x2C9277B5)
# A GPU runs this many invocations at once, so together they take as long as one chain does.
_SIDE_BY_SIDE = 4096


def latency_steps(invocations: int, steps: int) -> int | None:
    """Return `steps` as a kernel's `dependent_steps`, or None if the chains are too many to all run at once."""
    return steps if invocations <= _SIDE_BY_SIDE else None


def scaled(*counts: int) -> object:
    """An axis with these values on a GPU, an eighth of them on a phone and a 32nd on a software driver."""
    software, mobile = ([max(1, count // divisor) for count in counts] for divisor in (32, 8))
    return by_device(software=software, mobile=mobile, desktop=counts)
