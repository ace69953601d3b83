"""What the emulator can find wrong with a shader."""

from enum import StrEnum
from typing import NamedTuple

from uvkbench.model.errors import WrongResult


class Kind(StrEnum):
    OUT_OF_RANGE = "out-of-range"
    RACE = "race"
    NOT_VISIBLE = "not-visible"
    UNDEFINED = "undefined"
    UNINITIALISED = "uninitialised"
    INACTIVE_LANE = "inactive-lane"
    NON_UNIFORM = "non-uniform"
    BARRIER = "divergent-barrier"
    ENDLESS = "step-limit"
    # These three show only as a wrong output, so `uvkbench check` finds them and `evaluate` does not.
    PRECISION = "precision"
    FEWER_LANES = "fewer-lanes"
    SCHEDULE = "schedule"


class Place(NamedTuple):
    """A line of a source file. Where a module has no lines, `instruction` says which of its instructions is meant."""

    file: str = ""
    line: int | None = None
    instruction: str = ""

    def __str__(self) -> str:
        return self.instruction or f"{self.file}:{self.line}"


# What tells one fault from another: its kind, its line and its pass.
Key = tuple[Kind, Place, str]


class Fault(WrongResult):
    """A shader did something that Vulkan leaves undefined. `evaluate` raises it on the emulator, at the first fault.

    - `kind`: the kind of fault, such as `"race"` or `"out-of-range"`. docs/check.md lists them.
    - `pass_name`: the name of the dispatch.
    - `shader`: the name of its shader's file.
    - `file`, `line`: the place in the source, which may be in an included file. If the module has no debug information,
      `file` is the shader's file and `line` is `None`.
    - `text`: what happened there, why a GPU may get it wrong, and what to change.
    """

    def __init__(self, kind: Kind, place: Place, text: str, pass_name: str, shader: str) -> None:
        super().__init__(kind, place, text, pass_name, shader)
        self.kind, self.place, self.text, self.pass_name, self.shader = kind, place, text, pass_name, shader
        self.file, self.line = place.file or shader, place.line

    @property
    def key(self) -> Key:
        return self.kind, self.place, self.pass_name

    def __str__(self) -> str:
        return f"{self.place}: {self.kind}: {self.text} (in pass {self.pass_name} of {self.shader})"
