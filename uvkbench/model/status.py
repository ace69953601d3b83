"""How a case can come out, and the cautions that its time can carry. The values are the text of `results.csv`."""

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
    """Each is equal to its text, and has a `meaning` and `advice`. Only `OK` has a time."""

    OK = "ok", "The case passed its checks and was timed.", "Read its flags before you rely on the time."
    UNSUPPORTED = (
        "unsupported",
        "The device, the back end or the compiler cannot run the case.",
        "Choose a configuration within the limit that the reason names.",
    )
    WRONG = "wrong", "The output differs from the reference.", "Mend the shader, or the reference and its tolerance."
    ERROR = (
        "error",
        "The case could not be built, or the driver failed.",
        "Mend what the reason names. UVKBENCH_WORKER_LOG=FILE keeps what the driver prints.",
    )


class Flag(_Explained):
    """A caution about a time. Each is equal to its text, and has a `meaning` and `advice`."""

    NOISY = (
        "noisy",
        "The interval was still wider than 1% when the case's time ran out.",
        "Raise --max-time, or quiet the machine.",
    )
    LOW_CLOCK = "low-clock", "The GPU was below its full clock.", "Let it cool, check its power limit, and run again."
    UNKNOWN_CLOCK = (
        "unknown-clock",
        "The driver failed at the work that holds and reads the GPU's clock, so that may have been the idle one.",
        "See why with `uvkbench doctor`, and trust only ratios within one problem.",
    )
    THROTTLED = "throttled", "The phone said that it was hot.", "Let it cool, and run again."
    SHARED_GPU = "shared-gpu", "Another process was using the GPU.", "Stop that process, and run again."
    NOT_HOT = (
        "not-hot",
        "The driver empties the GPU's cache between runs, so `cache=hot` is closer to `cold` than on other drivers.",
        "To compare this device with another, use --axis cache=cold on both.",
    )
    SUBGROUP_MISMATCH = (
        "subgroup-mismatch",
        "The reported and the measured subgroup size differ.",
        "Trust the measured size, and do not size work by gl_SubgroupSize.",
    )
    SPILLS = (
        "spills",
        "The driver's compiler keeps some of an invocation's values in memory, for lack of registers.",
        "Hold fewer values at once, or try a smaller workgroup or another subgroup size.",
    )
    DEBUG_PRINTF = (
        "debug-printf",
        "A shader still calls debugPrintfEXT or printf. A timed run prints nothing, but the calls may change its time.",
        "Read what it prints with `uvkbench check`, and remove the debugPrintfEXT calls before you rely on the time.",
    )
    UNVERIFIED = (
        "unverified",
        "The kernel has no reference to check against.",
        "Give every Output a reference or a check.",
    )
    LOOSE_TOLERANCE = (
        "loose-tolerance",
        "A kernel that did nothing, or wrote only zeros, would pass the check.",
        "Tighten the tolerance or the `check` function, or use inputs that the kernel must change by more.",
    )
    STRAY_RUN = (
        "stray-run",
        "A checked run gave other bytes than all the rest, and did not recur to be held to the tolerance.",
        "Look for a race with `uvkbench check`. Float atomics can do this harmlessly.",
    )
    SCREENED = (
        "screened",
        "A tuning ruled the case out on three turns, without its edge cases.",
        "Measure it in full with `uvkbench run`.",
    )
    BELOW_FLOOR = (
        "below-floor",
        "The time is no different from an empty dispatch's, so it is an upper bound at best.",
        "Use a larger problem, or the timestamp timer.",
    )
    HOST_TIMED = (
        "host-timed",
        "The device's timestamps were unusable, so the host timed the case.",
        "Compare it only with cases that take far longer than an empty dispatch.",
    )


# A case with one of these has not been shown to be right, so it is never named best.
UNPROVEN = frozenset({Flag.UNVERIFIED, Flag.LOOSE_TOLERANCE, Flag.SCREENED})
