"""The sentences that explain a choice of configuration. `report`, `tune` and the header's comments all use them."""

from uvkbench.analysis.shipped import Basis
from uvkbench.report.answers import NO_AXES
from uvkbench.report.wording import times_as


def pick_cost(slowdown: float, worst_device: str, *, is_noisy: bool) -> str:
    """A clause that says how much slower a portable pick is than each device's own best configuration."""
    worst = f"on its worst device, {worst_device}, it takes {times_as(slowdown)}"
    if is_noisy:
        least = "it has the least time on every device" if slowdown <= 1 else f"{worst} the least time there"
        return f"{least}, but the times are too noisy to be sure"
    if slowdown <= 1:
        return "nothing is faster on any of the devices"
    return "it is within 1% of the best on every device" if slowdown < 1.01 else f"{worst} as long as the best there"


def why_shipped(basis: Basis, configuration: str | None, is_default: bool) -> str:
    """A sentence on which configuration GPUs get and why, or "" if they simply get the fastest or the portable pick."""
    name = configuration or NO_AXES
    if basis == Basis.NEXT_BEST:
        cause = "The fastest configuration failed on some device or at some subgroup size"
        return f"{cause}, so GPUs in general get the next fastest: {name}."
    if basis not in (Basis.NO_GPU, Basis.UNSURE):
        return ""
    if configuration is None:
        return "GPUs in general get no configuration: each one failed on some device, or was not shown to be right."
    cause = "No real GPU was measured" if basis == Basis.NO_GPU else "The times do not show what to choose"
    return f"{cause}, so GPUs get {stand_in(is_default)}: {name}."


def stand_in(is_default: bool) -> str:
    """What GPUs get when the times cannot choose for them."""
    return "the sweep's default" if is_default else "the first configuration that passed, since the default did not"


def own_ranking(gives_up: str) -> str:
    return f"These configurations give up {gives_up}, so they are ranked apart from those that do not."
