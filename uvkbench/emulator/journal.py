"""The faults that a run on the emulator has found, and the lines whose result may differ on a GPU."""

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
    """Gathers each fault once for its line and pass, so that the run can go on. With `stops` it raises the first.

    `known` has the causes of undefined values that earlier runs have reported. Where two undefined values meet, only
    one cause lives on, so the known ones give way to any other.
    """

    def __init__(self, stops: bool = False, known: frozenset[Known] = frozenset()) -> None:
        self._stops, self.known = stops, known
        self.faults: dict[Key, Fault] = {}
        self.causes: set[Known] = set()
        # For a race, by its key in `faults`, the line of the earlier access.
        self.earlier: dict[Key, Place] = {}
        # The suspects for each kind of fault, with a weight that says how likely each is to be at fault.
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
