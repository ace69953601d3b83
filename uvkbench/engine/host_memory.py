"""What trials keep in the host's memory while they wait for their turn."""

import weakref
from collections.abc import Iterable, Mapping

import numpy as np

from uvkbench.engine.binding.program import Program

# Of all the trials that wait at one time.
BUDGET_BYTES = 2 << 30

_contents: weakref.WeakValueDictionary[str, memoryview] = weakref.WeakValueDictionary()


def detach(program: Program) -> None:
    """Copy the inputs that their owner could still change, once for all the programs that have them."""
    program.detach()
    for buffer, data in program.contents.items():
        program.contents[buffer] = _contents.setdefault(buffer.key, data)


def sizes(arrays: Iterable[object]) -> dict[int, int]:
    """The bytes behind each array, under a key that its other views have too."""
    owners = (
        array.base if isinstance(array.base, np.ndarray) else array for array in arrays if isinstance(array, np.ndarray)
    )
    return {owner.ctypes.data: owner.nbytes for owner in owners}


def is_over_budget(kept: Iterable[Mapping[int, int]]) -> bool:
    """One trial alone never is: it has to be measured somehow."""
    each = [one for one in kept if one]
    together = sum({key: size for one in each for key, size in one.items()}.values())
    return together > BUDGET_BYTES + max((sum(one.values()) for one in each), default=0)
