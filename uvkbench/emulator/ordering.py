"""Which accesses to memory happen before which, after the Vulkan memory model.

Time counts events. Every lane has, for each kind of memory and each level (its subgroup, its workgroup, the device),
the time up to which it has released its own accesses, and the time up to which it has acquired those of others. An
access is ordered before a later one if both lanes' times have passed it. That does not ask whether the two lanes met
at the same atomic variable, so it can miss a race, but it invents none.
"""

import numpy as np

from uvkbench.emulator.layout import Layout
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask

# EXECUTION is the order of execution alone, which is enough to put a read before a write.
SHARED, BUFFERS, EXECUTION = range(3)
SUBGROUP, WORKGROUP, DEVICE = range(3)
# By SPIR-V's Scope: CrossDevice, Device, Workgroup, Subgroup, QueueFamily. Invocation orders nothing.
LEVEL_OF_SCOPE = {0: DEVICE, 1: DEVICE, 2: WORKGROUP, 3: SUBGROUP, 5: DEVICE}

# Bits of SPIR-V's MemorySemantics.
_ACQUIRES, _RELEASES = 0x2 | 0x8 | 0x10, 0x4 | 0x8 | 0x10
_MEMORY_BITS = {SHARED: 0x100, BUFFERS: 0x40 | 0x800}

# A record of an access is its time, then whether it was atomic, then its lane. 0 is no access.
TIME_SHIFT, ATOMIC, LANE_BITS = 32, 1 << 31, (1 << 31) - 1


class Events:
    """The instruction behind each time. Dispatches with no barrier between them share one."""

    def __init__(self) -> None:
        self.sites: list[Instruction] = []

    def tick(self, site: Instruction) -> int:
        self.sites.append(site)
        return len(self.sites)

    def site(self, record: int) -> Instruction:
        return self.sites[(record >> TIME_SHIFT) - 1]


class Ordering:
    def __init__(self, layout: Layout, events: Events) -> None:
        self.events, self._layout = events, layout
        self.start = len(events.sites)
        # What the lanes of finished batches released to the device, once any has.
        self._left: Lanes = None
        self._reaches_device = False

    def begin_batch(self, first: int, everyone: Mask) -> None:
        self._first, self._everyone = first, everyone
        count = len(everyone.bits)
        self._fenced, self._released, self._acquired = np.zeros((3, 3, 3, count), np.int32)
        # When each lane last used the result of an atomic.
        self._observed = np.zeros(count, np.int32)
        # All accesses to shared memory before this time are ordered before any to come.
        self._settled = 0

    def end_batch(self) -> None:
        if self._reaches_device:
            if self._left is None:
                self._left = np.zeros((3, self._layout.workgroups * self._layout.stride), np.int32)
            self._left[:, self._first : self._first + len(self._observed)] = self._released[:, DEVICE]

    def release(self, site: Instruction, mask: Mask, level: int, semantics: int) -> None:
        if semantics & _RELEASES:
            now = self.events.tick(site)
            for memory in _memories(semantics):
                np.copyto(self._fenced[memory, : level + 1], now, where=mask.bits)
            self._reaches_device |= level == DEVICE

    def acquire(self, mask: Mask, level: int, semantics: int) -> None:
        if semantics & _ACQUIRES:
            for memory in _memories(semantics):
                _raise(self._acquired[memory, : level + 1], self._observed, mask)

    def observe(self, site: Instruction, mask: Mask) -> None:
        """The lanes have learnt what an atomic variable holds."""
        np.copyto(self._observed, self.events.tick(site), where=mask.bits)

    def publish(self, mask: Mask, level: int) -> None:
        """The lanes have written an atomic variable, through which others can acquire what they have fenced."""
        _raise(self._released[:, : level + 1], self._fenced[:, : level + 1], mask)
        if not self._reaches_device or level != DEVICE:
            return
        # A lane also passes on what barriers have handed it.
        for near in (SUBGROUP, WORKGROUP):
            fenced = self._spread(self._fenced[BUFFERS:, DEVICE], near) * self._spread(mask.bits, near)
            _raise(self._released[BUFFERS:, DEVICE], np.minimum(self._released[BUFFERS:, near], fenced), self._everyone)

    def meet(self, site: Instruction, mask: Mask, level: int) -> None:
        """The lanes have waited for each other at a barrier."""
        now, levels = self.events.tick(site), slice(level + 1)
        np.copyto(self._fenced[EXECUTION, levels], now, where=mask.bits)
        _raise(self._released[:, levels], self._fenced[:, levels], mask)
        np.copyto(self._acquired[:, levels], now, where=mask.bits)
        if self._observed.any():
            for times in (self._observed, self._acquired[:, level + 1 :]):
                _raise(times, self._spread(times * mask.bits, level), mask)
        if level == WORKGROUP and mask.count == self._everyone.count:
            self._settled = int(mask.pack(self._released[SHARED, WORKGROUP]).min())

    def first_unordered(self, earlier: Lanes, later: Lanes, memory: int, after_reads: bool) -> int | None:
        """Of these pairs of records, the first whose accesses race."""
        settled = self._settled if memory == SHARED else 0
        candidates = earlier >= max(settled, 1) << TIME_SHIFT
        if not candidates.any():
            return None
        before = earlier >> TIME_SHIFT <= self.start
        candidates &= (((earlier ^ later) & LANE_BITS != 0) | before) & (earlier & later & ATOMIC == 0)
        if not len(pairs := np.flatnonzero(candidates)):
            return None
        earlier, before = earlier[pairs], before[pairs]
        time, lane = earlier >> TIME_SHIFT, earlier & LANE_BITS
        theirs, mine = lane - self._first, (later[pairs] & LANE_BITS) - self._first
        stride, width = self._layout.stride, self._layout.width
        level = (theirs // stride != mine // stride).astype(np.intp) + (theirs // width != mine // width)
        memory = EXECUTION if after_reads else memory
        released = self._released[memory, level, np.clip(theirs, 0, len(self._observed) - 1)]
        left = 0 if self._left is None else self._left[memory].take(lane, mode="clip")
        ordered = (np.where(theirs < 0, left, released) > time) & (self._acquired[memory, level, mine] > time)
        # An atomic needs no release of its own.
        ordered |= (earlier & ATOMIC != 0) & (self._acquired[EXECUTION, level, mine] > time)
        ordered &= ~before
        return None if ordered.all() else int(pairs[ordered.argmin()])

    def _spread(self, times: Lanes, level: int) -> Lanes:
        """For each lane, the latest in its subgroup or workgroup."""
        size = self._layout.width if level == SUBGROUP else self._layout.stride
        return times.reshape(*times.shape[:-1], -1, size).max(-1).repeat(size, -1)


def _memories(semantics: int) -> list[int]:
    return [*(memory for memory, bits in _MEMORY_BITS.items() if semantics & bits), EXECUTION]


def _raise(times: Lanes, to: Lanes, mask: Mask) -> None:
    np.maximum(times, to, out=times, where=mask.full or mask.bits)
