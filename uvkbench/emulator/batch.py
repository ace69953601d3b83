"""The state of the lanes that run in lock step, and how their faults are reported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uvkbench.emulator.advice import ADVICE
from uvkbench.emulator.context import Context
from uvkbench.emulator.journal import Journal, Suspect
from uvkbench.emulator.layout import Layout
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import Region
from uvkbench.emulator.ordering import Ordering
from uvkbench.emulator.printout import PassOutput
from uvkbench.emulator.settings import Settings
from uvkbench.emulator.texels import View
from uvkbench.model.faults import Fault, Kind, Place
from uvkbench.shader.evaluation.causes import SILENT, Cause, cause_numbers, cause_of
from uvkbench.shader.evaluation.values import Lanes, Undefined, Value, at, scalars, where
from uvkbench.shader.module import Instruction


@dataclass
class Run:
    """What all batches of one dispatch share. `robust` is whether its kernel relies on robust buffer access."""

    shader: Context
    pass_name: str
    shader_name: str
    robust: bool
    settings: Settings
    journal: Journal
    layout: Layout
    ordering: Ordering
    views: Sequence[View]
    # For each cause's number and store, the new cause that an undefined value has once it is in a buffer.
    stored: dict[tuple[int, Instruction], Cause] = field(default_factory=dict)
    # How many accesses have changed memory.
    changes: int = 0
    # Where debugPrintfEXT writes, if anyone is to read it.
    output: PassOutput | None = None

    def fault(self, kind: Kind, place: Place, text: str) -> Fault:
        return Fault(kind, place, text, self.pass_name, self.shader_name)

    def spares(self, kind: Kind, site: Instruction, weight: float = 0) -> bool:
        """Whether this line is to get its harmless behaviour, because a comment or the settings exempt it.

        Otherwise the line is noted as a suspect for a wrong output. A greater `weight` makes it a likelier one.
        """
        suspect = Suspect(site.place, self.pass_name, self.shader_name)
        if kind in site.allowed or suspect in self.settings.spared:
            return True
        self.journal.suspect(kind, suspect, weight)
        return False


@dataclass(slots=True)
class Frame:
    """A call of a function, with the number of lanes that have not returned from it."""

    alive: int


class Outcome(NamedTuple):
    """What some lanes have once the ways of a branch meet: `results` by id, and `contents` by a variable's pointer."""

    lanes: Lanes
    results: dict[int, Value]
    contents: dict[int, Value]


class Batch:
    """Lanes that run in lock step. `values` holds each id's value, and `mask` the lanes that are active.

    Its arrays have all lanes of some workgroups, but it runs only those in `everyone`. Other batches may run the rest.
    """

    def __init__(self, run: Run, lanes: Lanes, everyone: Mask, regions: Mapping[int, Region]) -> None:
        self.run, self.layout, self.ordering = run, run.layout, run.ordering
        self.lanes, self.first, self.regions = lanes, int(lanes[0]), regions
        # Each lane's workgroup, counted from the batch's first.
        self.workgroup = (lanes - self.first) // run.layout.stride
        self.mask = everyone
        self.main = self.frame = Frame(everyone.count)
        # A loop is checked for being endless once `steps` passes `look_at`. `barriers` counts those passed.
        self.steps = self.look_at = self.barriers = 0
        # Set while the lanes only wait for memory to change: the run's `changes` at that time, and the fault to raise
        # if nothing changes.
        self.stall: tuple[int, Fault] | None = None
        self.values: list[Value] = []
        # The origins of the undefined conditions that lanes have branched on, by the branch, until they meet again.
        self.doubts: dict[Instruction, Lanes] = {}
        # What those lanes are then to have. See `selections`.
        self.outcomes: dict[Instruction, Outcome] = {}
        # Whether the lanes are only trying one side of such a branch, and will be put back afterwards.
        self.is_rehearsing = False

    @cached_property
    def invocations(self) -> Lanes:
        """Each lane's number in the dispatch, which no subgroup size or schedule changes."""
        return self.layout.workgroup(self.lanes) * self.layout.invocations + self.layout.local_index(self.lanes)

    def describe(self, lane: int) -> str:
        return self.layout.describe(self.first + int(lane))

    def report(self, kind: Kind, site: Instruction, text: str, other: Instruction | None = None) -> bool:
        """Add a fault to the journal and return True, or return False if a comment on either line allows it."""
        if kind in site.allowed or (other and kind in other.allowed):
            return False
        self.run.journal.add(self.run.fault(kind, site.place, text), earlier=other.place if other else None)
        return True

    def undefined_in(self, lanes: Lanes, kind: Kind, site: Instruction, text: str, detail: Lanes = None) -> Lanes:
        """The origin of a result that is undefined in those active lanes where `lanes` is true."""
        if self.mask.first(lanes) is None:
            return np.int64(0)
        return self.run.shader.cause(site, kind, text).origin(lanes & self.mask.bits, detail)

    def defined(self, value: Value, site: Instruction, use: str, mask: Mask | None = None) -> Lanes:
        """The plain scalar, after reporting a fault if it is undefined in an active lane.

        `use` is the verb of the message, as in "invocation 0 branches on a value".
        """
        if type(value) is not Undefined:
            return value
        for cause, lane in self._causes(value.origin, site, mask or self.mask):
            self.run.journal.add(cause.fault or self._fault(cause, value.origin, site, lane, use), cause)
        return value.value

    def all_defined(self, value: Value, site: Instruction, use: str) -> list[Lanes]:
        return [self.defined(scalar, site, use) for scalar in scalars(value)]

    def kept_in_buffer(self, origin: Lanes, site: Instruction, use: str, mask: Mask, keep: list[Cause]) -> Lanes:
        """Origins for undefined values that are written to a buffer, where they outlive the batch.

        Their faults are worded now, and reported if the host reads them or a shader depends on them.
        """
        kept = where(origin == SILENT, SILENT, np.int64(0))
        for cause, lane in self._causes(origin, site, mask):
            number = cause_numbers(int(cause.start))
            if not (stored := cause if cause.fault else self.run.stored.get((number, site))):
                stored = self.run.stored[number, site] = Cause(cause.site, cause.kind, "")
                stored.fault = self._fault(cause, origin, site, lane, use)
            if stored not in keep:
                keep.append(stored)
            kept = where(cause_numbers(origin) == number, stored.start, kept)
        return kept

    def settled(self, value: Value) -> Value:
        """The value, made plain if it is undefined only in inactive lanes. This only saves time."""
        if type(value) is tuple:
            return tuple(map(self.settled, value))
        return value.value if type(value) is Undefined and self.mask.first(value.origin != 0) is None else value

    def _causes(self, origin: Lanes, site: Instruction, mask: Mask) -> Iterable[tuple[Cause, int]]:
        """The causes that no comment at the site allows, each with the first lane that has it."""
        remaining = origin > SILENT
        while (lane := mask.first(remaining)) is not None:
            if (cause := cause_of(int(at(origin, lane)))) and cause.kind not in site.allowed:
                yield cause, lane
            remaining = remaining & (cause_numbers(origin) != cause_numbers(at(origin, lane)))

    def _fault(self, cause: Cause, origin: Lanes, site: Instruction, lane: int, use: str) -> Fault:
        made = cause.describe(int(at(origin, lane)))
        used = f"{self.describe(lane)} {use} a value computed from that result at {site.place}"
        place = cause.site.line or site.line or cause.site.place
        return self.run.fault(cause.kind, place, f"{made}, and {used}. {ADVICE[cause.kind]}")
