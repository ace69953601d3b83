"""The failures that uvkbench reports by message, without a traceback."""

from typing import TYPE_CHECKING

# Importing it would load NumPy, which `uvkbench --help` and the pytest plugin must not wait for.
if TYPE_CHECKING:
    from uvkbench.model.wrong_output import WrongOutput


class UsageError(ValueError):
    """An argument or a file is bad, or a driver or tool is missing. A command prints it and exits with status 2."""


class IllegalAxis(ValueError):
    """A family cannot take this value of an axis on any device.

    Raise it in a family for a bad argument. If the value is only too much for one device, raise `Unsupported`.
    """


class ShaderError(ValueError):
    """A shader is missing, does not compile, or does not match the `Dispatch` that launches it."""


class NeedsArgument(ShaderError):
    """A shader compiles only if its Dispatch has a further argument. `option` is the same for `uvkbench new`."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__(message)
        self.option = option


class Unsupported(Exception):
    """The device, the back end or the compiler cannot run this case. The message says why.

    Raise it in your own benchmark or family to get a row with the status `unsupported`, and your message as its reason.
    """


class BeyondDevice(Unsupported):
    """The kernel exceeds a limit of the device or needs a feature that it lacks, so no back end could run it."""


class DeviceError(RuntimeError):
    """The driver returned an error, hung or crashed."""


class WrongResult(Exception):
    """A kernel's output differs from its reference, or fails its `check` function. The message says where and how.

    `gpu_benchmark` raises it. `measure` returns a `Result` with the status `wrong` instead.
    """

    def __init__(self, *reason: object, output: "WrongOutput | None" = None) -> None:
        super().__init__(*reason)
        self.output = output

    def worded(self, before: str = "", after: str = "") -> "WrongResult":
        """The same failure, with text added before and after its message."""
        return WrongResult(f"{before}{self}{after}", output=self.output)
