"""The state of the workgroups that run in lock step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from uvkbench.emulator.faults import Fault, Kind
from uvkbench.emulator.layout import Layout
from uvkbench.emulator.ordering import LANE_BITS, TIME_SHIFT, Ordering
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask, Undefined, Value, at, scalars

if TYPE_CHECKING:
    from uvkbench.emulator.memory import Region
    from uvkbench.emulator.texels import View

# An origin is a record, with the lane that was asked for in the top bits of the reader's.
_SOURCE_SHIFT, _FARTHEST_SOURCE = 22, 255


@dataclass(slots=True)
class Frame:
    """A call of a function, with the number of lanes that have not returned from it."""

    alive: int


class Batch:
    """`values` holds each id's value, and `mask` the lanes that run the current instruction."""

    def __init__(self, layout: Layout, ordering: Ordering, workgroups: range, step_limit: int) -> None:
        self.layout, self.ordering, self.step_limit = layout, ordering, step_limit
        self.first = workgroups.start * layout.stride
        self.lanes = np.arange(self.first, workgroups.stop * layout.stride)
        # Each lane's workgroup, counted from the batch's first.
        self.workgroup = (self.lanes - self.first) // layout.stride
        exists = layout.exists(self.lanes)
        self.everyone = self.mask = Mask(exists, int(np.count_nonzero(exists)))
        self.main = self.frame = Frame(self.everyone.count)
        self.steps = 0
        self.values: list[Value] = []
        self.regions: Mapping[int, Region] = {}
        self.views: Sequence[View] = ()
        # The origins of the undefined conditions that lanes have branched on, by the branch, until they meet again.
        self.doubts: dict[Instruction, Lanes] = {}
        # By the time of a read of unwritten memory, how to describe a lane's part in it.
        self._unwritten: dict[int, Callable[[int], str]] = {}
        ordering.begin_batch(self.first, self.everyone)

    def describe(self, lane: int) -> str:
        return self.layout.describe(self.first + int(lane))

    def report(self, kind: Kind, site: Instruction, text: str, other: Instruction | None = None) -> None:
        """Raise the fault, unless a comment on either line allows it."""
        if kind not in (site.allowed, other and other.allowed):
            raise Fault(kind, site.place, text)

    def origin(self, site: Instruction, source: Lanes, missing: Lanes) -> Lanes:
        """Marks the lanes that asked for lane `source` of their subgroup and found it missing."""
        if site.allowed == Kind.INACTIVE_LANE:
            return np.int64(0)
        asked = np.clip(source, -1, _FARTHEST_SOURCE) + 1
        record = self.ordering.events.tick(site) << TIME_SHIFT | asked << _SOURCE_SHIFT | self.lanes - self.first
        return record * (missing & self.mask.bits)

    def unwritten(self, site: Instruction, mask: Mask, which: Lanes, text: Callable[[int], str]) -> Lanes:
        """Marks the lanes that have read what nothing has written. `which` and `text` go by position in the mask."""
        time = self.ordering.events.tick(site)
        self._unwritten[time] = lambda lane: text(int(np.searchsorted(mask.index, lane)))
        return mask.unpack((time << TIME_SHIFT | mask.index) * which)

    def defined(self, value: Value, site: Instruction, use: str, mask: Mask | None = None) -> Lanes:
        """The scalar, now that the active lanes depend on it. `use` completes "invocation 0 ... a value"."""
        if type(value) is not Undefined:
            return value
        if (lane := (mask or self.mask).first(value.origin != 0)) is not None:
            self._report_use(int(at(value.origin, lane)), site, lane, use)
        return value.value

    def all_defined(self, value: Value, site: Instruction, use: str) -> list[Lanes]:
        return [self.defined(scalar, site, use) for scalar in scalars(value)]

    def _report_use(self, record: int, site: Instruction, lane: int, use: str) -> None:
        asked, reader = divmod(record & LANE_BITS, 1 << _SOURCE_SHIFT)
        reading, user = self.ordering.events.site(record), self.describe(lane)
        if text := self._unwritten.get(record >> TIME_SHIFT):
            used = f"{user} {use} a value made from it at {site.place}"
            return self.report(Kind.UNINITIALISED, reading, f"{text(reader)}, which nothing has written; {used}", site)
        source = f"lane {asked - 1}" if 0 < asked <= _FARTHEST_SOURCE else "a lane outside the subgroup"
        read = f"{'it' if reader == lane else self.describe(reader)} read at {reading.place} from {source}"
        return self.report(Kind.INACTIVE_LANE, site, f"{user} {use} a value that {read}, which was not active")


# One instruction, ready to run.
Step = Callable[[Batch], None]
