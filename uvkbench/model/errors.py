"""The failures that uvkbench reports by message, without a traceback."""


class UsageError(ValueError):
    """Bad input, or a missing driver or tool. A command prints it and exits with status 2."""


class IllegalAxis(ValueError):
    """A family cannot take this value of an axis, on any device."""


class ShaderError(ValueError):
    """A shader does not compile, or disagrees with the kernel that launches it."""


class Unsupported(Exception):
    """The device, the back end or the compiler cannot run this case. The message says why."""


class BeyondDevice(Unsupported):
    """The kernel passes a limit of the device or needs a feature that it lacks, whatever program would run it."""


class DeviceError(RuntimeError):
    """The driver failed, hung or crashed."""


class WrongResult(Exception):
    """The device's output differs from the reference."""
