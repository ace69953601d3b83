"""Whether a write that comes before another lane's access can be seen by it.

An access has a reach: the level up to which a write makes itself available, or a read makes such writes visible.
Under the Vulkan memory model a barrier or an atomic can widen that, for its own lane or, in a chain, for a group.
"""

import numpy as np

from uvkbench.emulator.layout import Layout
from uvkbench.emulator.masks import Mask
from uvkbench.shader.evaluation.values import Lanes

# The reaches below a subgroup's. That of an INVOCATION can be widened, and a PRIVATE one cannot.
PRIVATE, INVOCATION = -2, -1
# The two sides, and their bits in SPIR-V's MemorySemantics.
AVAILABLE, VISIBLE = 0x2000, 0x4000


class Visibility:
    def __init__(self, layout: Layout) -> None:
        self._count = layout.workgroups * layout.stride
        # By the reach that an access must have for their operations to widen it, the lanes of such a group.
        self._sizes = {INVOCATION: 1, 0: layout.width, 1: layout.stride}
        # By side, kind of memory, group and level: the time up to which each such group has widened its accesses.
        self._times: dict[tuple[int, int, int, int], Lanes] = {}

    def begin_batch(self, first: int) -> None:
        self._first = first
        # By kind of memory and level: when each lane made its writes available, if it has told no other lane since.
        self._untold: dict[tuple[int, int], Lanes] = {}

    def make_available(self, memory: int, level: int, mask: Mask, time: int) -> None:
        """It counts once a barrier or an atomic has passed it on, since it must come before the reader looks."""
        self._untold[memory, level] = np.where(mask.bits, time, self._untold.get((memory, level), 0))

    def pass_on(self, mask: Mask) -> None:
        for (memory, level), times in list(self._untold.items()):
            self._widen(AVAILABLE, memory, level, mask, times)
            times[mask.bits] = 0
            if not times.any():
                del self._untold[memory, level]

    def make_visible(self, memory: int, level: int, mask: Mask, acquired: Lanes) -> None:
        """It counts only for writes before the time that each lane has `acquired`."""
        self._widen(VISIBLE, memory, level, mask, acquired)

    def reach(self, side: int, memory: int, own: Lanes, lanes: Lanes, since: Lanes) -> Lanes:
        """The reaches of accesses by these lanes, once widened by what has been done since the time of the write."""
        for (*of, group, level), times in sorted(self._times.items(), key=lambda item: item[0]):
            if of == [side, memory]:
                widened = (own >= group) & (times[lanes // self._sizes[group]] >= since)
                own = np.where(widened, np.maximum(own, level), own)
        return own

    def _widen(self, side: int, memory: int, level: int, mask: Mask, until: Lanes) -> None:
        for group, size in self._sizes.items():
            if group < level:
                if (key := (side, memory, group, level)) not in self._times:
                    self._times[key] = np.zeros(self._count // size, np.int64)
                latest = (until * mask.bits).reshape(-1, size).max(axis=1)
                times = self._times[key][self._first // size :][: len(latest)]
                np.maximum(times, latest, out=times)
