"""One read, write or atomic by the active lanes, checked for range, races, visibility and undefined values."""

import functools
from typing import Any

import numpy as np

from uvkbench.emulator import conflicts
from uvkbench.emulator.advice import ADVICE
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import READS, WRITES, Region
from uvkbench.emulator.ordering import ATOMIC, DEVICE, EXECUTION, LANE_BITS, SHARED, TIME_SHIFT, WORKGROUP
from uvkbench.model.errors import ShaderError
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.causes import SILENT
from uvkbench.shader.evaluation.values import (
    Function,
    Lanes,
    Undefined,
    Value,
    anywhere,
    at,
    highest,
    merge,
    origin_of,
    plain,
    where,
    with_origin,
)
from uvkbench.shader.module import Instruction


def out_of_range(
    batch: Batch, site: Instruction, lane: int, text: str, advice: str = ADVICE[Kind.OUT_OF_RANGE]
) -> Lanes:
    """Report the fault, and return the origin of the zeros that the lane reads: 0 if a comment allows the fault."""
    return SILENT * batch.report(Kind.OUT_OF_RANGE, site, f"{batch.describe(lane)} {text}. {advice}")


class Access:
    """An access by each lane of a mask to one scalar of a region.

    A lane that is out of range reads 0 and writes nothing.
    """

    def __init__(
        self, batch: Batch, site: Instruction, mask: Mask, region: Region, offset: Lanes, dtype: Any, verb: str
    ) -> None:
        self._batch, self._site, self._mask, self._region, self._verb = batch, site, mask, region, verb
        self._memory, self._dtype, self._size = region.memory, dtype, dtype.itemsize
        # The lanes that are out of range, if any, and what they read.
        self._outside: tuple[Lanes, Value] | None = None
        self._is_empty = False
        # An offset that all lanes share stays one number, unless each lane's access has to be recorded.
        offsets = mask.pack(offset) if offset.ndim or region.memory.watched else offset
        # A negative offset is a large one here.
        farthest = highest(offsets.view(np.uint64)) if offsets.ndim else int(offsets) % (1 << 64)
        if int(farthest) + self._size > region.size:
            self._leave_out(offset)
            offsets = self._mask.pack(offset)
        if region.stride and len(batch.lanes) > batch.layout.stride:
            offsets = offsets + self._mask.pack(batch.workgroup) * region.stride
        if region.start:
            if region.start % self._size:
                raise ShaderError(
                    f"{region.name} starts at byte {region.start:,}, and holds values of {self._size} bytes: "
                    f"start its Part at a multiple of {self._size} bytes"
                )
            offsets = offsets + region.start
        self._offsets, self._index = offsets, offsets >> self._size.bit_length() - 1
        self._array = region.memory.typed(dtype)

    def read(self) -> Value:
        if self._is_empty:
            return self._completed(None)
        origins = self._origins()
        self._note(reads=True, writes=False)
        if not self._index.ndim:
            return self._completed(with_origin(self._array[self._index], origins))
        value = self._mask.unpack(self._array.take(self._index))
        return self._completed(with_origin(value, self._mask.unpack(origins)) if origins.ndim else value)

    def write(self, value: Value) -> None:
        if self._is_empty:
            return
        mask, array, bits = self._mask, self._array, f"u{self._size}"
        packed = mask.pack(plain(value))
        index = self._index_of_each_lane()
        self._set_origins(origin_of(value))
        # Two writes of one value leave it there in either order, so they are not counted as a race.
        changes = array.take(index).view(bits) != packed.view(bits)
        self._note(reads=False, writes=True, changes=changes)
        self._batch.run.changes += anywhere(changes)
        array[index] = packed
        if plain(value).ndim and anywhere(lost := array.take(index).view(bits) != packed.view(bits)):
            loser = int(lost.argmax())
            winner = int(np.flatnonzero(index == index[loser])[-1])
            other = f"{self._batch.describe(mask.index[winner])} writes another value there at the same time"
            advice = "A GPU may keep either value. Let only one invocation write there, or use an atomic"
            self._batch.report(Kind.RACE, self._site, f"{self._text(loser)}, and {other}. {advice}")

    def update(self, function: Function, operands: list[Value], *, reads: bool, writes: bool, replaces: bool) -> Value:
        """Run an atomic. `function` takes the array, then the indices and operands in the order of the lanes' turns."""
        if self._is_empty:
            return self._completed(None)
        mask, held = self._mask, self._origins()
        self._note(reads=reads, writes=writes, atomic=True)
        index = self._index_of_each_lane()
        order = self._batch.ordering.in_turn(mask)
        found, before = np.empty(mask.count, self._dtype), self._array.take(index).tobytes()
        found[order] = function(self._array, index[order], *(mask.pack(plain(one))[order] for one in operands))
        self._batch.run.changes += self._array.take(index).tobytes() != before
        origins = (mask.pack(one.origin) for one in operands if type(one) is Undefined)
        given = functools.reduce(np.maximum, origins, np.int64(0))
        if not anywhere(held) and not anywhere(given):
            return self._completed(mask.unpack(found))
        # In some order of the turns, each lane finds what any other at its address gave.
        addresses, address = np.unique(index, return_inverse=True)
        mixed = np.zeros(len(addresses), np.int64)
        np.maximum.at(mixed, address, given)
        seen = np.maximum(mixed[address], held)
        if writes:
            self._set_origins(mask.unpack(mixed[address] if replaces else seen))
        return self._completed(with_origin(mask.unpack(found), mask.unpack(seen)))

    def _index_of_each_lane(self) -> Lanes:
        return self._index if self._index.ndim else np.full(self._mask.count, self._index)

    def _leave_out(self, offset: Lanes) -> None:
        region, outside, origin = self._region, (offset < 0) | (offset + self._size > self._region.size), np.int64(0)
        if not (region.can_be_robust and self._batch.run.robust):
            lane = self._mask.first(outside) or 0
            text = f"{self._verb} byte {at(offset, lane):,} of {region.name}, which has {region.size:,} bytes"
            origin = out_of_range(self._batch, self._site, lane, text)
        inside = self._mask.split(outside)[1]
        self._outside = outside, with_origin(self._dtype.type(0), origin)
        self._mask, self._is_empty = inside or self._mask, not inside

    def _completed(self, value: Value) -> Value:
        if not self._outside:
            return value
        return self._outside[1] if self._is_empty else merge(*self._outside, value)

    def _origins(self) -> Lanes:
        """The origin of the value that the memory holds for each active lane, which is 0 where it is defined."""
        memory, region = self._memory, self._region
        origins = memory.origins_at(self._offsets, self._size)
        if not memory.blank:
            return origins
        cells = memory.cells(self._offsets, self._size)
        writers = [memory.records[WRITES[0]].take(one) for one in cells]
        if all(np.count_nonzero(one) == one.size for one in writers):
            return origins
        text = f"this line reads byte {{}} of {region.name}, which nothing has written"
        unwritten, cause = np.minimum.reduce(writers) == 0, self._batch.run.shader.cause
        found = cause(self._site, Kind.UNINITIALISED, text).origin(unwritten, self._offsets % region.stride)
        return where(unwritten, found, origins)

    def _set_origins(self, origin: Lanes) -> None:
        memory, region = self._memory, self._region
        if region.kind != SHARED and anywhere(origin):
            use = f"writes to {region.name}"
            origin = self._batch.kept_in_buffer(origin, self._site, use, self._mask, memory.causes)
        memory.set_origins(self._offsets, self._size, self._mask.pack(origin) if origin.ndim else origin)

    def _note(self, *, reads: bool, writes: bool, atomic: bool = False, changes: Lanes = None) -> None:
        """Check the access against earlier ones, and record it. `reads` is whether it uses what the memory held."""
        memory, ordering, kind = self._memory, self._batch.ordering, self._region.kind
        if not memory.watched:
            return
        reach = self._batch.run.shader.reaches.get((self._site, writes), DEVICE)
        needed = WORKGROUP if kind == SHARED else DEVICE
        is_narrow = atomic and reach < needed
        time = ordering.events.tick(self._site, reach, is_narrow)
        mine = self._mask.pack(self._batch.lanes) | (time << TIME_SHIFT | ATOMIC * atomic)
        oldest = ordering.oldest_that_can_race(kind)
        may_not_show = min(memory.least_reach, reach if reads else DEVICE) < needed
        for cells in memory.cells(self._offsets, self._size):
            # Often a barrier has followed all of a memory's writes or reads, and their records need no look.
            slots = WRITES if memory.latest[WRITES] >= oldest or may_not_show else ()
            for slot in (*slots, *READS) if writes and memory.latest[READS] >= oldest else slots:
                earlier = memory.records[slot].take(cells)
                if changes is not None and slot in WRITES:
                    earlier *= changes
                for position in ordering.unordered(earlier, mine, kind, slot in READS):
                    self._race(position, earlier[position], mine[position], slot in WRITES)
                if slot == WRITES[0] and may_not_show:
                    for position, is_available in ordering.unseen(earlier, mine, kind, reads):
                        self._not_visible(position, earlier[position], mine[position], is_available)
            last, other = WRITES if writes else READS
            memory.latest[last, other] = time
            self._remember(memory.records[last], memory.records[other], cells, mine)
            if is_narrow and writes:
                # The lanes of this one instruction may be outside each other's scope.
                kept = memory.records[last].take(cells)
                for position in ordering.unordered(kept, mine, kind, after_reads=False):
                    self._race(position, kept[position], mine[position], wrote=True)
        if writes:
            memory.least_reach = min(memory.least_reach, reach)

    def _remember(self, last: Lanes, other: Lanes, cells: Lanes, mine: Lanes) -> None:
        """Keep the newest record of each cell, and one from a second lane: a lane never races with itself."""
        before = last.take(cells)
        last[cells] = mine
        kept = last.take(cells)
        second = np.where(kept != mine, mine, before)
        useful = np.logical_and(second, (second ^ kept) & LANE_BITS).nonzero()[0][::-1]
        if not len(useful):
            return
        recent = useful[self._batch.ordering.are_recent(before[useful], self._region.kind)]
        displaced = other.take(cells[recent])
        other[cells[useful]] = second[useful]
        if len(recent):
            self._prefer_farther(other, cells[recent], kept[recent], (displaced, before[recent]))

    def _prefer_farther(self, other: Lanes, cells: Lanes, newest: Lanes, displaced: tuple[Lanes, Lanes]) -> None:
        """Put back a displaced record from a farther lane if nothing has ordered it yet.

        That one matters more, since a barrier of the subgroup or workgroup does not reach it.
        """
        ordering, width = self._batch.ordering, self._batch.layout.width
        # Shared memory has no lane outside the workgroup.
        farthest = WORKGROUP if self._region.kind == SHARED else DEVICE
        nearer = ordering.level_between(other.take(cells), newest)
        if not len(open_ := (nearer < farthest).nonzero()[0]):
            return
        for records in displaced:
            far = open_[np.logical_and(held := records[open_], (held ^ newest[open_]) & LANE_BITS >= width)]
            if len(far):
                level = np.minimum(ordering.level_between(records[far], newest[far]), farthest)
                far = far[level > ordering.level_between(other.take(cells[far]), newest[far])]
            if len(far):
                far = far[~ordering.are_ordered(records[far], newest[far], EXECUTION)]
                other[cells[far]] = records[far]

    def _race(self, position: int, earlier: Lanes, mine: Lanes, wrote: bool) -> None:
        batch, why = self._batch, conflicts.race(self._batch, self._region, earlier, mine, wrote)
        batch.report(Kind.RACE, self._site, f"{self._text(position)}, {why}", batch.ordering.events.site(earlier))
        # Where a comment allows the race, the order decides what is read.
        batch.run.spares(Kind.SCHEDULE, self._site)

    def _not_visible(self, position: int, write: Lanes, mine: Lanes, is_available: bool) -> None:
        batch, why = self._batch, conflicts.unseen(self._batch, self._region, write, mine, is_available)
        batch.report(Kind.NOT_VISIBLE, self._site, f"{self._text(position)}, {why}", batch.ordering.events.site(write))

    def _text(self, position: int) -> str:
        offset, region = int(at(self._offsets, position)) - self._region.start, self._region
        who = self._batch.describe(self._mask.index[position])
        return f"{who} {self._verb} byte {offset % region.stride if region.stride else offset:,} of {region.name}"
