"""How a case can come out, and the warnings that its time can carry. The values are the text of `results.csv`."""

from enum import StrEnum
from typing import Self


class _Explained(StrEnum):
    meaning: str
    advice: str

    def __new__(cls, value: str, meaning: str = "", advice: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.meaning, member.advice = value, meaning, advice
        return member

    def __repr__(self) -> str:
        return repr(self.value)


class Status(_Explained):
    """How a case came out. Only a case that is `ok` has a time.

    A member is equal to its text, so `result.status == "ok"` works. Its `meaning` says what happened, and its `advice`
    says what to do.
    """

    OK = (
        "ok",
        "The case passed its checks and was timed.",
        "Read its flags before you rely on the time.",
    )
    UNSUPPORTED = (
        "unsupported",
        "The device, the back end or the compiler cannot run the case.",
        "The reason names the limit or the missing feature: choose a configuration that does without it.",
    )
    WRONG = (
        "wrong",
        "The kernel's output failed its check.",
        "Fix the shader, or fix the reference or its tolerance if the shader is right.",
    )
    ERROR = (
        "error",
        "The kernel could not be built, or the driver failed while running it.",
        "Fix what the reason names. To see what the driver prints, set UVKBENCH_WORKER_LOG to the name of a file.",
    )


class Flag(_Explained):
    """A warning about a case that was timed.

    A member is equal to its text, so `"noisy" in result.flags` works. Its `meaning` says what happened, and its
    `advice` says what to do.
    """

    NOISY = (
        "noisy",
        "The time limit was reached before the median was known to within 1%.",
        "Raise --max-time, or stop other work on the machine.",
    )
    LOW_CLOCK = (
        "low-clock",
        "The GPU ran below its full clock speed, so the time may be too long.",
        "Let the GPU cool, check its power limit, and run again.",
    )
    UNKNOWN_CLOCK = (
        "unknown-clock",
        "The driver failed to run the shaders that keep the GPU's clock up and measure it, so the GPU may have run at "
        "its idle speed.",
        "Run `uvkbench doctor` to see why, and until then compare only cases of the same problem.",
    )
    THROTTLED = (
        "throttled",
        "The phone reported that it was hot, so it may have slowed its GPU.",
        "Let the phone cool, and run again.",
    )
    SHARED_GPU = (
        "shared-gpu",
        "Another process was using the GPU, so the time may be too long.",
        "Stop that process, and run again.",
    )
    NOT_HOT = (
        "not-hot",
        "This driver empties the GPU's cache between runs, so a time with `cache=hot` is close to one with "
        "`cache=cold`.",
        "To compare this device with another, use --axis cache=cold on both.",
    )
    SUBGROUP_MISMATCH = (
        "subgroup-mismatch",
        "The kernel was measured to run at another subgroup size than the driver reports, or than the case requests.",
        "Trust the column subgroup_size_measured, and do not divide up work by gl_SubgroupSize.",
    )
    SPILLS = (
        "spills",
        "The driver's compiler ran out of registers, and keeps some of an invocation's values in memory.",
        "Hold fewer values at once, or try a smaller workgroup or another subgroup size.",
    )
    DEBUG_PRINTF = (
        "debug-printf",
        "A shader calls debugPrintfEXT or printf. A timed run prints nothing, but the calls may change its time.",
        "Read what it prints with `uvkbench check`, and remove the debugPrintfEXT calls before you rely on the time.",
    )
    UNVERIFIED = (
        "unverified",
        "The kernel has no Output, or one with nothing to check it against, so it may be wrong.",
        "Give every Output a `reference` or a `check` function.",
    )
    LOOSE_TOLERANCE = (
        "loose-tolerance",
        "The check is so loose that a kernel which did nothing, or wrote only zeros, would pass it.",
        "Tighten the tolerance or the `check` function, or use inputs whose right output is outside that tolerance.",
    )
    STRAY_RUN = (
        "stray-run",
        "One run's output differed from all the others. It did not happen again, so that output could not be compared "
        "with the reference.",
        "Look for a data race with `uvkbench check`. If the kernel uses float atomics, this can be harmless.",
    )
    SCREENED = (
        "screened",
        "`uvkbench tune` ruled the case out after three short timings, and may not have checked its edge cases.",
        "To check and time it in full, use `uvkbench run`.",
    )
    BELOW_FLOOR = (
        "below-floor",
        "The kernel did not take measurably longer than an empty dispatch, so its time is at best an upper bound.",
        "Use a larger problem, or --timer timestamp.",
    )
    HOST_TIMED = (
        "host-timed",
        "The device's timestamps were unusable, so the time was taken on the host and includes submitting the work.",
        "Rely on the time only if it is far longer than that of an empty dispatch.",
    )


# A case with one of these has not been shown to be right, so it is never named best.
UNPROVEN = frozenset({Flag.UNVERIFIED, Flag.LOOSE_TOLERANCE, Flag.SCREENED})
