"""What an output is filled with before a run, so that a kernel which leaves it alone or builds on it is caught."""

from typing import Any

import numpy as np

# Both are NaN as f32 and as two f16. With two, no right answer can pass for an unwritten one both times.
UNWRITTEN = (0x7FA57FA5, 0xFFDAFFDA)


def poisons(dtype: np.dtype[Any]) -> tuple[int, ...]:
    """Eight words, one for each run in turn. Between them they lie below and above any result, signed or not."""
    if dtype.kind == "f":
        # Repeated, the upper half of a double's infinity is a NaN. The word below it is the largest that is not.
        ends = {2: (0xFC00FC00, 0x7C007C00), 4: (0xFF800000, 0x7F800000)}.get(dtype.itemsize, (0xFFEFFFFF, 0x7FEFFFFF))
    else:
        ends = (0x80008000, 0x7FFF7FFF) if dtype.itemsize == 2 else (0x80808080, 0x7F7F7F7F)
    return (UNWRITTEN[0], 0, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, *ends, UNWRITTEN[1])
