"""A wrong result may be the driver's doing: lavapipe ends long loops without a word."""

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.binding.program import Program

# The first word of OpLoopMerge with no loop parameter, and with one.
_LOOP_MERGES = (0x000400F6, 0x000500F6)


def loop_cap_hint(device: Device, program: Program) -> str:
    """A sentence to follow the reason, or "". A dispatch that states its trips is refused if they are too many."""
    launches = zip(program.kernel.dispatches, program.job.launches, strict=True)
    unbounded = (launch.spirv for dispatch, launch in launches if not dispatch.loop_iterations)
    loops = any(np.isin(np.frombuffer(spirv, np.uint32), _LOOP_MERGES).any() for spirv in unbounded)
    if not (loops and device.capabilities.is_software and (limit := probes.loop_facts(device).trip_limit)):
        return ""
    return (
        f". This driver ends an invocation's loops after {limit:,} iterations in all: "
        "if the shader needs more, use a smaller problem, a larger workgroup or a GPU"
    )
