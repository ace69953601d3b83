"""The words, called poisons, that fill an output before a checked run.

They expose a kernel that leaves an element unwritten, or that depends on what the output held before.
"""

from typing import Any

import numpy as np

# Both are NaN as an f32 and as two f16. There are two, since a right answer may happen to equal one of them.
UNWRITTEN = (0x7FA57FA5, 0xFFDAFFDA)


def poisons(dtype: np.dtype[Any]) -> tuple[int, ...]:
    """Return eight words, which the runs use in turn. Some lie below any result and some above, signed or not."""
    if dtype.kind == "f":
        # Repeated, the upper half of a double's infinity is a NaN. The word below it is the largest that is not.
        ends = {2: (0xFC00FC00, 0x7C007C00), 4: (0xFF800000, 0x7F800000)}.get(dtype.itemsize, (0xFFEFFFFF, 0x7FEFFFFF))
    else:
        ends = (0x80008000, 0x7FFF7FFF) if dtype.itemsize == 2 else (0x80808080, 0x7F7F7F7F)
    return (UNWRITTEN[0], 0, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, *ends, UNWRITTEN[1])
