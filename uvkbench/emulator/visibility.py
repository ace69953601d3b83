"""Whether a write that comes before another lane's access can be seen by that access.

Each access has a reach: the level (subgroup, workgroup or device) up to which a write makes itself available, or a read
makes such writes visible. Under the Vulkan memory model a barrier or an atomic can widen that reach, for its own lane
or, through a chain of them, for a whole group.
"""

import itertools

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
        # The lanes in a group, by its level. Any of them can widen an access that reaches all of them.
        self._sizes = {INVOCATION: 1, 0: layout.width, 1: layout.stride}
        # By side, kind of memory, an access's own reach and a level: for each lane, the time of the last write for
        # which that reach has been widened to that level.
        self._times: dict[tuple[int, int, int, int], Lanes] = {}

    def begin_batch(self, lanes: slice) -> None:
        self._batch = lanes
        # By kind of memory and level: when each lane made its writes available, if it has told no other lane since.
        self._untold: dict[tuple[int, int], Lanes] = {}

    def make_available(self, memory: int, level: int, mask: Mask, time: int) -> None:
        """Note a MakeAvailable. It counts only once a barrier or an atomic has passed it on to the reader."""
        self._untold[memory, level] = np.where(mask.bits, time, self._untold.get((memory, level), 0))

    def pass_on(self, mask: Mask) -> None:
        for (memory, level), times in list(self._untold.items()):
            self._widen(AVAILABLE, memory, level, times * mask.bits)
            # This is a further link for the writes that are available to a group already.
            for own, group, wide in itertools.combinations(range(INVOCATION, level + 1), 3):
                earlier = self._of_batch(AVAILABLE, memory, own, group)
                self._raise(AVAILABLE, memory, own, wide, np.minimum(earlier, self._spread(times * mask.bits, group)))
            times[mask.bits] = 0
            if not times.any():
                del self._untold[memory, level]

    def make_visible(self, memory: int, level: int, mask: Mask, acquired: Lanes) -> None:
        """Note a MakeVisible. It counts only for writes before the time that each lane has `acquired`."""
        self._widen(VISIBLE, memory, level, acquired * mask.bits)
        # This is a further link for the writes that are visible to a group already.
        for own, group, wide in itertools.combinations(range(INVOCATION, len(self._sizes)), 3):
            if group <= level and (VISIBLE, memory, group, wide) in self._times:
                earlier = self._of_batch(VISIBLE, memory, group, wide)
                self._raise(VISIBLE, memory, own, wide, np.minimum(earlier, acquired * mask.bits))

    def reach(self, side: int, memory: int, own: Lanes, lanes: Lanes, written: Lanes) -> Lanes:
        """The reaches of accesses by these lanes, once widened, for writes at these times."""
        widest = own
        for (*of, narrow, level), times in self._times.items():
            if of == [side, memory]:
                widest = np.where((own == narrow) & (times[lanes] >= written), np.maximum(widest, level), widest)
        return widest

    def _widen(self, side: int, memory: int, level: int, times: Lanes) -> None:
        for own, wide in itertools.combinations(range(INVOCATION, level + 1), 2):
            self._raise(side, memory, own, wide, self._spread(times, own))

    def _raise(self, side: int, memory: int, own: int, level: int, to: Lanes) -> None:
        times = self._of_batch(side, memory, own, level)
        np.maximum(times, to, out=times)

    def _of_batch(self, side: int, memory: int, own: int, level: int) -> Lanes:
        if (key := (side, memory, own, level)) not in self._times:
            self._times[key] = np.zeros(self._count, np.int32)
        return self._times[key][self._batch]

    def _spread(self, times: Lanes, group: int) -> Lanes:
        """For each lane, the latest of these times in its group."""
        return times.reshape(-1, self._sizes[group]).max(axis=1).repeat(self._sizes[group])
