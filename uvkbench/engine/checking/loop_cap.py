"""A wrong result may be the driver's doing: lavapipe ends long loops without a word, and robustness has degrees."""

from collections.abc import Iterator
from contextlib import contextmanager

from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.binding.work import Work
from uvkbench.model.errors import WrongResult
from uvkbench.shader.module import read


@contextmanager
def explained(device: Device, work: Work, occasion: str = "") -> Iterator[None]:
    """Put the occasion before the reason of a wrong result, and the hint after it."""
    try:
        yield
    except WrongResult as error:
        raise error.worded(occasion, _hint(device, work) + _robustness_hint(device, work)) from None


def _robustness_hint(device: Device, work: Work) -> str:
    if not work.job.is_robust or device.is_emulated or "robustBufferAccess2" in device.capabilities.features:
        return ""
    return ". This device lacks robustBufferAccess2, so an access past a buffer's end may land anywhere in that buffer"


def _hint(device: Device, work: Work) -> str:
    """A sentence to follow the reason, or "". A dispatch that states its trips is refused if they are too many."""
    launches = zip(work.shaders, work.job.launches, strict=True)
    unbounded = (launch.spirv for shader, launch in launches if not shader.most_trips)
    loops = any(read(spirv).find("LoopMerge") for spirv in unbounded)
    if not (loops and device.capabilities.is_software and (limit := probes.loop_facts(device).trip_limit)):
        return ""
    return (
        f". This driver ends an invocation's loops after {limit:,} iterations in all: "
        "if the shader needs more, use a smaller problem, a larger workgroup or a GPU"
    )
