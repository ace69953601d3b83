"""The failures that uvkbench reports by message, without a traceback."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uvkbench.model.wrong_output import WrongOutput


class UsageError(ValueError):
    """Bad input, or a missing driver or tool. A command prints it and exits with status 2."""


class IllegalAxis(ValueError):
    """A family cannot take this value of an axis, on any device."""


class ShaderError(ValueError):
    """A shader does not compile, or disagrees with the kernel that launches it."""


class NeedsArgument(ShaderError):
    """A shader compiles only if its Dispatch has a further argument. `option` gives it to `uvkbench new`."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class Unsupported(Exception):
    """The device, the back end or the compiler cannot run this case. The message says why."""


class BeyondDevice(Unsupported):
    """The kernel passes a limit of the device or needs a feature that it lacks, whatever program would run it."""


class DeviceError(RuntimeError):
    """The driver failed, hung or crashed."""


class WrongResult(Exception):
    """The device's output differs from the reference. `output` has the values, if they were fetched."""

    def __init__(self, *reason: object, output: "WrongOutput | None" = None) -> None:
        super().__init__(*reason)
        self.output = output

    def worded(self, before: str = "", after: str = "") -> "WrongResult":
        """The same failure, with more words around its reason."""
        return WrongResult(f"{before}{self}{after}", output=self.output)
