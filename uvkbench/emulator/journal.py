"""What runs on the emulator have found, and what they depended on that another device may do differently."""

from collections import defaultdict
from typing import NamedTuple

from uvkbench.model.faults import Fault, Key, Kind, Place
from uvkbench.shader.evaluation.causes import Cause

# An instruction by its place and number, and a kind of undefined value that it gives.
Known = tuple[Place, int, Kind]


class Suspect(NamedTuple):
    """A line that may be to blame for a wrong output."""

    place: Place
    pass_name: str
    shader: str


class Journal:
    """With `stops`, the first fault is raised. Otherwise each is kept once for its line and pass, and the run goes on.

    known: causes that are reported already. Their values hide no other cause with which they meet.
    """

    def __init__(self, stops: bool = False, known: frozenset[Known] = frozenset()) -> None:
        self._stops, self.known = stops, known
        self.faults: dict[Key, Fault] = {}
        self.causes: set[Known] = set()
        # For a race, by its key in `faults`, the line of the earlier access.
        self.earlier: dict[Key, Place] = {}
        # By the kind of fault that each could be blamed for, with a weight that says how likely that is.
        self.suspects: dict[Kind, dict[Suspect, float]] = defaultdict(dict)
        # Whether the subgroup size mattered, apart from subgroup operations.
        self.saw_width = False
        # The steps of all dispatches, weighted by their lanes.
        self.work = 0.0

    def add(self, fault: Fault, cause: Cause | None = None, earlier: Place | None = None) -> None:
        if self._stops:
            raise fault
        if self.faults.setdefault(fault.key, fault) is fault and earlier and fault.kind is Kind.RACE:
            self.earlier[fault.key] = earlier
        if cause:
            self.causes.add((cause.site.place, cause.site.number, cause.kind))

    def suspect(self, kind: Kind, suspect: Suspect, weight: float) -> None:
        self.suspects[kind][suspect] = max(weight, self.suspects[kind].get(suspect, weight))
