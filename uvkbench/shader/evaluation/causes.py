"""Why a value is undefined.

Each lane of an undefined value has an origin, which is an int64. Its high 32 bits are the number of a Cause, and its
low 32 bits hold a detail for the message, such as the bad operand. The origin 0 means that the lane is defined.
"""

import itertools
import weakref
from typing import Any

import numpy as np

from uvkbench.model.faults import Fault, Kind
from uvkbench.shader.evaluation.values import Lanes
from uvkbench.shader.module import Instruction

_DETAIL_BITS = 32
# The origin of a value that a reported fault has spoilt. Nothing that follows from it is reported.
SILENT = np.int64(1 << _DETAIL_BITS)
# The origin of what a variable holds at first. A load replaces it with a cause that names that load.
UNSET = np.int64(2 << _DETAIL_BITS)
# Origins from here up are of results outside an operation's domain, which Vulkan calls poison. A compiler may take it
# that they never arise, so no mask of bits and no factor of 0 makes them defined.
POISON = np.int64(1 << 62)

_numbers = itertools.count(3)
_causes: weakref.WeakValueDictionary[int, "Cause"] = weakref.WeakValueDictionary()


class Cause:
    """One way in which an instruction gives an undefined value. `text` says so, with `{}` for a `shown` detail.

    Once such a value is in a buffer, its cause has the `fault` to report if it is ever used.
    """

    def __init__(self, site: Instruction, kind: Kind, text: str, shown: Any = np.int32) -> None:
        self.site, self.kind, self._text, self._shown = site, kind, text, shown
        self.fault: Fault | None = None
        number = next(_numbers) + (int(POISON) >> _DETAIL_BITS) * (kind is Kind.UNDEFINED)
        _causes[number] = self
        # It may be changed to SILENT, or to 0 for no fault at all.
        self.start = np.int64(number << _DETAIL_BITS)

    def origin(self, lanes: Lanes, detail: Lanes = None) -> Lanes:
        """This cause's origin in the lanes where `lanes` is true, and 0 in the others."""
        if detail is None or self.start <= SILENT:
            return self.start * lanes
        return (self.start | detail.astype(self._shown).view(np.uint32)) * lanes

    def describe(self, origin: int) -> str:
        detail = np.uint32(origin & 0xFFFFFFFF).view(self._shown)
        # A fraction's shortest text lacks the digits that widening a float32 would add.
        number = detail.item() if detail.is_integer() else float(str(detail))
        return self._text.replace("{}", f"{number:,.10g}")


def cause_numbers(origin: Lanes) -> Lanes:
    return origin >> _DETAIL_BITS


def cause_of(origin: int) -> Cause | None:
    """The cause that an origin stands for, or None if the origin is SILENT."""
    return _causes.get(origin >> _DETAIL_BITS)
