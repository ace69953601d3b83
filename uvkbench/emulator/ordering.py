"""Which accesses to memory happen before which, by the rules of the Vulkan memory model.

Time counts accesses and barriers. Each lane has two times for each kind of memory and each level (its subgroup, its
workgroup, the device): how far it has released its own accesses, and how far it has acquired those of others. An access
is ordered before a later one if the first lane has released it and the second has acquired it. Where the release went
through an atomic, the second lane's atomic must also have come after that one.

The two atomics need not be on the same variable. So no false race is reported, and a race that this misses shows in a
schedule where the acquiring lane comes first.
"""

from array import array

import numpy as np

from uvkbench.emulator.layout import Layout
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.visibility import AVAILABLE, VISIBLE, Visibility
from uvkbench.shader.evaluation.values import Lanes
from uvkbench.shader.module import Instruction

# EXECUTION is the order of execution alone, which is enough to put a read before a write.
EXECUTION, SHARED, BUFFERS, IMAGES = range(4)
SUBGROUP, WORKGROUP, DEVICE = range(3)
# By SPIR-V's Scope: CrossDevice, Device, Workgroup, Subgroup, QueueFamily. Invocation orders nothing.
LEVEL_OF_SCOPE = {0: DEVICE, 1: DEVICE, 2: WORKGROUP, 3: SUBGROUP, 5: DEVICE}

# Bits of SPIR-V's MemorySemantics.
_ACQUIRES, _RELEASES = 0x2 | 0x8 | 0x10, 0x4 | 0x8 | 0x10
_MEMORY_BITS = {SHARED: 0x100, BUFFERS: 0x40, IMAGES: 0x800}

# A record of an access is its time, then whether it was atomic, then its lane. 0 is no access.
TIME_SHIFT, ATOMIC, LANE_BITS = 32, 1 << 31, (1 << 31) - 1
# A moment is a time above a lane's turn, since the lanes take turns within one atomic instruction.


class Events:
    """The instruction and the reach of each time. Dispatches with no barrier between them share one Events."""

    def __init__(self) -> None:
        self.sites: list[Instruction] = []
        self._reaches = array("b")
        # Whether the scope of some atomic leaves out lanes that can reach its memory.
        self.has_narrow_atomics = False

    def tick(self, site: Instruction, reach: int = DEVICE, narrow_atomic: bool = False) -> int:
        self.sites.append(site)
        self._reaches.append(reach)
        self.has_narrow_atomics |= narrow_atomic
        return len(self.sites)

    def reaches(self, records: Lanes) -> Lanes:
        return np.frombuffer(self._reaches, np.int8)[(records >> TIME_SHIFT) - 1]

    def site(self, record: int) -> Instruction:
        return self.sites[(record >> TIME_SHIFT) - 1]


class Ordering:
    def __init__(self, layout: Layout, events: Events, writes_images: bool) -> None:
        self.events, self._layout = events, layout
        # How many kinds of memory it keeps times for. Images are left out unless some are written.
        self._kinds = IMAGES + writes_images
        self.start = len(events.sites)
        # What the lanes of finished batches released to the device, once any has.
        self._left: Lanes = None
        self._reaches_device = False
        self._visibility = Visibility(layout)

    def begin_batch(self, first: int, everyone: Mask, turns: Lanes | None) -> None:
        """`turns` has each lane's place in the queue at an atomic, or is None if the lanes go in ascending order."""
        self._first, self._everyone = first, everyone
        count = len(everyone.bits)
        self._lanes = np.arange(first, first + count)
        self._in_order, self._turns = turns is None, np.arange(count) if turns is None else turns
        # A lane's latest release through an atomic is `offered`. It counts for an acquire after `offered_at`.
        self._fenced, self._released, self._offered = np.zeros((3, self._kinds, 3, count), np.int32)
        # These three hold moments. `observed` is when each lane last used the result of an atomic.
        self._acquired, self._offered_at = np.zeros((2, self._kinds, 3, count), np.int64)
        self._observed = np.zeros(count, np.int64)
        # All accesses to shared memory before this time are ordered before any to come.
        self._settled = 0
        self._subgroups_have_met = False
        self._visibility.begin_batch(slice(first, first + count))

    def end_batch(self) -> None:
        if self._reaches_device:
            if self._left is None:
                self._left = np.zeros((self._kinds, self._layout.workgroups * self._layout.stride), np.int32)
            self._left[:, self._lanes] = np.maximum(self._released[:, DEVICE], self._offered[:, DEVICE])

    def release(self, site: Instruction, mask: Mask, level: int, semantics: int) -> None:
        if semantics & _RELEASES:
            now = self.events.tick(site)
            for memory in (EXECUTION, *self._memories(semantics)):
                np.copyto(self._fenced[memory, : level + 1], now, where=mask.bits)
            self._reaches_device |= level == DEVICE
            for memory in self._memories(semantics) if semantics & AVAILABLE else ():
                self._visibility.make_available(memory, level, mask, now)

    def acquire(self, mask: Mask, level: int, semantics: int) -> None:
        if semantics & _ACQUIRES:
            for memory in (EXECUTION, *self._memories(semantics)):
                _raise(self._acquired[memory, : level + 1], self._observed, mask)
            for memory in self._memories(semantics) if semantics & VISIBLE else ():
                self._visibility.make_visible(memory, level, mask, self._acquired[EXECUTION, SUBGROUP] >> TIME_SHIFT)

    def in_turn(self, mask: Mask) -> Lanes | slice:
        """An index that puts the mask's lanes in the order in which they take their turns at an atomic."""
        return slice(None) if self._in_order else np.argsort(mask.pack(self._turns))

    def observe(self, mask: Mask) -> None:
        """Note that the lanes have used the result of the atomic that was recorded last."""
        _raise(self._observed, self._now() | self._turns, mask)

    def publish(self, mask: Mask, level: int) -> None:
        """Note that the lanes have written an atomic variable, through which others can acquire what they fenced."""
        levels = slice(level + 1)
        self._visibility.pass_on(mask)
        self._offer((slice(None), levels), self._fenced[:, levels] * mask.bits, self._turns)
        # A lane also passes on what barriers have handed it.
        if level >= WORKGROUP and self._subgroups_have_met:
            self._pass_on(mask, SUBGROUP, WORKGROUP)
        if level == DEVICE and self._reaches_device:
            self._pass_on(mask, SUBGROUP, DEVICE)
            self._pass_on(mask, WORKGROUP, DEVICE)

    def meet(self, site: Instruction, mask: Mask, level: int) -> None:
        """Note that the lanes have waited for each other at a barrier."""
        now, levels = self.events.tick(site), slice(level + 1)
        self._visibility.pass_on(mask)
        np.copyto(self._fenced[EXECUTION, levels], now, where=mask.bits)
        _raise(self._released[:, levels], self._fenced[:, levels], mask)
        np.copyto(self._acquired[:, levels], now << TIME_SHIFT, where=mask.bits)
        if np.count_nonzero(self._observed):
            for times in (self._observed, self._acquired[:, level + 1 :]):
                _raise(times, self._spread(times * mask.bits, level), mask)
        self._subgroups_have_met |= level == SUBGROUP
        if level == WORKGROUP and mask.count == self._everyone.count:
            self._settled = int(mask.pack(self._released[SHARED, WORKGROUP]).min())

    def oldest_that_can_race(self, memory: int) -> int:
        """Every access before this time is ordered before all to come."""
        return max(self._settled, 1) if memory == SHARED else 1

    def are_recent(self, records: Lanes, memory: int) -> Lanes:
        """Whether an access to come could still race with each."""
        return records >= self.oldest_that_can_race(memory) << TIME_SHIFT

    def unordered(self, earlier: Lanes, later: Lanes, memory: int, after_reads: bool) -> list[int]:
        """The positions of the pairs of records that race. Only the first is given for each earlier instruction."""
        candidates = self.are_recent(earlier, memory)
        if not np.count_nonzero(candidates):
            return []
        others = (earlier ^ later) & LANE_BITS != 0
        candidates &= others | (earlier >> TIME_SHIFT <= self.start) if self.start else others
        if not np.count_nonzero(candidates):
            return []
        atomics = earlier & later & ATOMIC != 0
        if self.events.has_narrow_atomics:
            scopes = np.minimum(self.events.reaches(earlier), self.events.reaches(later))
            atomics &= scopes >= self.level_between(earlier, later)
        if not len(pairs := (candidates & ~atomics).nonzero()[0]):
            return []
        ordered = self.are_ordered(earlier[pairs], later[pairs], EXECUTION if after_reads else memory)
        return [] if ordered.all() else self._one_for_each_site(earlier, pairs[~ordered])

    def unseen(self, writes: Lanes, later: Lanes, memory: int, reads: bool) -> list[tuple[int, bool]]:
        """The positions of the writes that come first but need not be seen, each with whether it was made available.

        Only the first is given for each writing instruction. A write that is available is a fault only if the later
        access `reads`.
        """
        pairs = np.flatnonzero((writes >> TIME_SHIFT > self.start) & ((writes ^ later) & LANE_BITS != 0))
        if not len(pairs):
            return []
        first, second = writes[pairs], later[pairs]
        level, time = self.level_between(first, second), first >> TIME_SHIFT
        available, visible = (
            self._visibility.reach(side, memory, self.events.reaches(records), records & LANE_BITS, time) >= level
            for side, records in ((AVAILABLE, first), (VISIBLE, second))
        )
        hidden = ~(available & (visible | (not reads)))
        if hidden.any():
            hidden &= self.are_ordered(first, second, memory)
        found = self._one_for_each_site(first, np.flatnonzero(hidden))
        return [(int(pairs[one]), bool(available[one])) for one in found]

    def _one_for_each_site(self, records: Lanes, positions: Lanes) -> list[int]:
        firsts = positions[np.unique(records[positions] >> TIME_SHIFT, return_index=True)[1]]
        return sorted({self.events.site(int(records[one])): int(one) for one in sorted(firsts)[::-1]}.values())

    def are_ordered(self, earlier: Lanes, later: Lanes, memory: int) -> Lanes:
        """Whether each earlier access happens before the later one that it is paired with, from another lane."""
        time, lane, level = earlier >> TIME_SHIFT, earlier & LANE_BITS, self.level_between(earlier, later)
        count = len(self._lanes)
        turn = np.minimum(np.maximum(lane - self._first, 0), count - 1)
        # Flat indices into the times of one kind of memory, which `take` follows far faster than a pair.
        theirs, mine = level * count + turn, level * count + (later & LANE_BITS) - self._first
        acquired = self._acquired[memory].take(mine)
        released = self._released[memory].take(theirs) > time
        released |= (self._offered[memory].take(theirs) > time) & (acquired >= self._offered_at[memory].take(theirs))
        left = self._left is not None and self._left[memory].take(lane, mode="clip") > time
        ordered = np.where(lane < self._first, left, released) & (acquired >> TIME_SHIFT > time)
        # An atomic needs no release of its own.
        moment = time << TIME_SHIFT | self._turns.take(turn)
        ordered |= (earlier & ATOMIC != 0) & (self._acquired[EXECUTION].take(mine) > moment)
        return ordered & (time > self.start)

    def level_between(self, one: Lanes, other: Lanes) -> Lanes:
        """The narrowest level that holds the lanes of both records."""
        differing, stride = (one ^ other) & LANE_BITS, self._layout.stride
        # Lanes share a block of a power of two if their higher bits agree. That spares the slow divisions.
        is_power = stride.bit_count() == 1
        apart = differing >= stride if is_power else (one & LANE_BITS) // stride != (other & LANE_BITS) // stride
        return apart.astype(np.intp) + (differing >= self._layout.width)

    def _now(self) -> int:
        return len(self.events.sites) << TIME_SHIFT

    def _memories(self, semantics: int) -> list[int]:
        return [memory for memory, bits in _MEMORY_BITS.items() if semantics & bits and memory < self._kinds]

    def _pass_on(self, mask: Mask, near: int, far: int) -> None:
        fenced = self._spread(self._fenced[:, far], near) * self._spread(mask.bits, near)
        handed = np.maximum(self._released[:, near], self._offered[:, near])
        firsts = -self._spread(-self._turns, near)
        self._offer((slice(None), far), np.minimum(handed, fenced), firsts)

    def _size(self, level: int) -> int:
        return self._layout.width if level == SUBGROUP else self._layout.stride

    def _offer(self, part: tuple[slice, slice | int], times: Lanes, by: Lanes) -> None:
        """Note a release through an atomic. The lane's previous offer then counts as released to every lane."""
        if (newer := times > self._offered[part]).any():
            np.maximum(self._released[part], self._offered[part], out=self._released[part], where=newer)
            np.copyto(self._offered[part], times, where=newer)
            np.copyto(self._offered_at[part], self._now() | by, where=newer)

    def _spread(self, times: Lanes, level: int) -> Lanes:
        """For each lane, the latest of these times in its subgroup or workgroup."""
        size = self._size(level)
        return times.reshape(*times.shape[:-1], -1, size).max(-1).repeat(size, -1)


def _raise(times: Lanes, to: Lanes, mask: Mask) -> None:
    np.maximum(times, to, out=times, where=mask.full or mask.bits)
