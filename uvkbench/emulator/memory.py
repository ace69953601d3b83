"""Buffers and shared memory, and the checks on each access to them."""

from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.faults import Fault, Kind
from uvkbench.emulator.ordering import ATOMIC, BUFFERS, EXECUTION, LANE_BITS, SHARED, TIME_SHIFT
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask, Undefined, Value, at, origin_of, plain, with_origin

_WRITES, _READS = (0, 1), (2, 3)


class Memory:
    """Bytes. If `watched`, each cell of them has records of two of its writers and two of its readers.

    If `blank`, none may be read before it is written.
    """

    def __init__(self, data: Lanes, watched: bool, blank: bool = False) -> None:
        self.data, self.watched, self.blank = data, watched, blank
        # A cell is as large as the smallest scalar that has been accessed.
        self._cell = 0
        self.records: Lanes = None
        # Shared memory may hold a value from an inactive lane, so long as nothing comes to depend on it.
        self.origins: Lanes = None

    def typed(self, dtype: Any) -> Lanes:
        return self.data[: len(self.data) - len(self.data) % dtype.itemsize].view(dtype)

    def cells(self, offsets: Lanes, size: int) -> list[Lanes]:
        """The cells that scalars at these offsets cover: their first ones, their second ones and so on."""
        if not self._cell:
            self._cell, self.records = size, np.zeros((4, len(self.data) // size + 1), np.int64)
        elif size < self._cell:
            self._cell, self.records = size, self.records.repeat(self._cell // size, axis=1)
        first = offsets >> self._cell.bit_length() - 1
        return [first, *(first + further for further in range(1, size // self._cell))]


class Region:
    """A memory as a shader knows it. Of shared memory, each workgroup of the batch has `size` bytes, `stride` apart."""

    def __init__(self, name: str, memory: Memory, size: int, stride: int = 0) -> None:
        self.name, self.memory, self.size, self.stride = name, memory, size, stride
        self.kind = SHARED if stride else BUFFERS


class Access:
    """The lanes of a mask, each at one scalar of a region. Raises Fault if any is out of range."""

    def __init__(
        self, batch: Batch, site: Instruction, mask: Mask, region: Region, offset: Lanes, dtype: Any, verb: str
    ) -> None:
        self._batch, self._site, self._mask, self._region, self._verb = batch, site, mask, region, verb
        self._memory, self._size = region.memory, dtype.itemsize
        self.array = region.memory.typed(dtype)
        # One that all lanes share stays one number, if nothing has to be noted for each of them.
        self._offsets = offsets = mask.pack(offset) if offset.ndim or region.memory.watched else offset
        # A negative offset is a large one here.
        farthest = offsets.view(np.uint64).max() if offsets.ndim else int(offsets) % (1 << 64)
        if int(farthest) + self._size > region.size:
            lane = mask.first((offset < 0) | (offset + self._size > region.size)) or 0
            text = f"{verb} byte {at(offset, lane):,} of {region.name}, which has {region.size:,}"
            raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(lane)} {text}")
        if region.stride and len(batch.lanes) > batch.layout.stride:
            self._offsets = offsets + mask.pack(batch.workgroup) * region.stride
        self.index = self._offsets >> self._size.bit_length() - 1

    def read(self, is_part: bool = False) -> Value:
        """A part of a vector or a structure is loaded with the rest, so it may be unwritten if it is never used."""
        self.note(reads=not is_part, writes=False)
        if not self.index.ndim:
            return self.array[self.index]
        value = self._mask.unpack(self.array.take(self.index))
        if is_part and self._memory.blank:
            writers = [
                self._memory.records[_WRITES[0]].take(one) for one in self._memory.cells(self._offsets, self._size)
            ]
            if (unwritten := np.minimum.reduce(writers) == 0).any():
                value = with_origin(value, self._batch.unwritten(self._site, self._mask, unwritten, self._text))
        if self._memory.origins is None:
            return value
        return with_origin(value, self._mask.unpack(self._memory.origins[self._offsets]))

    def write(self, value: Value) -> None:
        memory, mask = self._memory, self._mask
        if self._region.kind != SHARED:
            value = self._batch.defined(value, self._site, f"writes to {self._region.name}", mask)
        elif type(value) is Undefined and memory.origins is None:
            memory.origins = np.zeros(len(memory.data), np.int64)
        if memory.origins is not None:
            memory.origins[self._offsets] = mask.pack(origin_of(value))
        packed = mask.pack(plain(value))
        index, bits = np.broadcast_to(self.index, packed.shape), f"u{self._size}"
        # Two writes of one value leave it there in either order, so they are not counted as a race.
        self.note(reads=False, writes=True, changes=self.array.take(index).view(bits) != packed.view(bits))
        self.array[index] = packed
        if plain(value).ndim and (lost := self.array.take(index).view(bits) != packed.view(bits)).any():
            loser = int(lost.argmax())
            winner = int(np.flatnonzero(index == index[loser])[-1])
            other = f"{self._batch.describe(mask.index[winner])} writes another value there at the same time"
            self._batch.report(Kind.RACE, self._site, f"{self._text(loser)}, and {other}")

    def note_atomic(self, *, reads: bool, writes: bool) -> None:
        """An atomic cannot pass an undefined value on, so it must not find one."""
        self.note(reads=reads, writes=writes, atomic=True)
        if (origins := self._memory.origins) is not None:
            if reads:
                found = with_origin(np.int64(0), self._mask.unpack(origins[self._offsets]))
                self._batch.defined(found, self._site, "makes an atomic read of", self._mask)
            origins[self._offsets] = 0

    def note(self, *, reads: bool, writes: bool, atomic: bool = False, changes: Lanes = None) -> None:
        """Check the access against earlier ones, and record it. With `reads`, it needs what the memory held."""
        memory, ordering = self._memory, self._batch.ordering
        if not memory.watched:
            return
        mine = self._mask.pack(self._batch.lanes) | (ordering.events.tick(self._site) << TIME_SHIFT | ATOMIC * atomic)
        for cells in memory.cells(self._offsets, self._size):
            for slot in (*_WRITES, *_READS) if writes else _WRITES:
                earlier = memory.records[slot].take(cells)
                if slot == _WRITES[0] and reads and memory.blank and not earlier.all():
                    text = f"{self._text(int(earlier.argmin()))}, which nothing has written"
                    self._batch.report(Kind.UNINITIALISED, self._site, text)
                if changes is not None and slot in _WRITES:
                    earlier *= changes
                if (position := ordering.first_unordered(earlier, mine, self._region.kind, slot in _READS)) is not None:
                    self._race(position, int(earlier[position]), "read" if slot in _READS else "wrote")
            last, other = _WRITES if writes else _READS
            self._remember(memory.records[last], memory.records[other], cells, mine)

    def _remember(self, last: Lanes, other: Lanes, cells: Lanes, mine: Lanes) -> None:
        """Keep the newest record of each cell, and one from a second lane: a lane never races with itself."""
        ordering, before = self._batch.ordering, last.take(cells)
        recent = np.flatnonzero(ordering.are_recent(before, self._region.kind))
        displaced = other.take(cells[recent]), before[recent]
        last[cells] = mine
        kept = last.take(cells)
        second = np.where(kept != mine, mine, before)
        useful = np.flatnonzero((second != 0) & ((second ^ kept) & LANE_BITS != 0))[::-1]
        other[cells[useful]] = second[useful]
        if not len(recent):
            return
        # A farther lane that nothing has ordered yet matters more, since a subgroup's barrier does not reach it.
        cells, kept = cells[recent], kept[recent]
        for records in displaced:
            far = np.flatnonzero(((records ^ kept) & LANE_BITS >= self._batch.layout.width) & (records != 0))
            if len(far):
                nearer = ordering.level_between(other.take(cells[far]), kept[far])
                far = far[ordering.level_between(records[far], kept[far]) > nearer]
                far = far[~ordering.are_ordered(records[far], kept[far], EXECUTION)]
                other[cells[far]] = records[far]

    def _race(self, position: int, record: int, verb: str) -> None:
        ordering = self._batch.ordering
        site, other = ordering.events.site(record), self._batch.layout.describe(record & LANE_BITS)
        if record >> TIME_SHIFT <= ordering.start:
            other = "an earlier dispatch"
        text = f"{self._text(position)}, which {other} {verb} at {site.place}, and nothing orders the two"
        self._batch.report(Kind.RACE, self._site, text, site)

    def _text(self, position: int) -> str:
        offset, region = int(at(self._offsets, position)), self._region
        who = self._batch.describe(self._mask.index[position])
        return f"{who} {self._verb} byte {offset % region.stride if region.stride else offset:,} of {region.name}"
