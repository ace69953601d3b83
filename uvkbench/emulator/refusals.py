"""Why the emulator does not run a shader that a device could."""

from uvkbench.model.errors import Unsupported


class TooLarge(Unsupported):
    """The problem would take too long to emulate."""


def lacks(what: str) -> Unsupported:
    return Unsupported(f"the emulator lacks {what}")
