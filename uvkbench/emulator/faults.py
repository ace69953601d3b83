"""What the emulator can find wrong with a shader."""

from enum import StrEnum

from uvkbench.model.errors import Unsupported, WrongResult


class Kind(StrEnum):
    OUT_OF_RANGE = "out-of-range"
    RACE = "race"
    UNINITIALISED = "uninitialised"
    BARRIER = "divergent-barrier"
    INACTIVE_LANE = "inactive-lane"
    ENDLESS = "step-limit"


class Fault(WrongResult):
    """The shader did something that Vulkan leaves undefined. `place` is its source file and line."""

    def __init__(self, kind: Kind, place: str, text: str) -> None:
        super().__init__(f"{place}: {kind}: {text}")
        self.kind, self.place = kind, place


class TooLarge(Unsupported):
    """The problem would take too long to emulate."""


def lacks(what: str) -> Unsupported:
    return Unsupported(f"the emulator lacks {what}")
