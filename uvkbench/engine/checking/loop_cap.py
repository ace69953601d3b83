"""Adds a hint to a wrong result that may be the driver's doing.

lavapipe silently ends long loops, and robust buffer access promises less on some devices than on others.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from uvkbench.device.client import Device
from uvkbench.engine.binding.work import Work
from uvkbench.engine.evaluation import program_for
from uvkbench.engine.running import probes
from uvkbench.engine.timing import speed
from uvkbench.model.errors import WrongResult
from uvkbench.model.kernel import Kernel, Output


@contextmanager
def explained(device: Device, work: Work, occasion: str = "", outputs: Sequence[Output] = ()) -> Iterator[None]:
    """Put the occasion before the reason of a wrong result, and the hints after it.

    Finding a hint may run the work again. `outputs` are given for the sake of references that are kernels.
    """
    try:
        yield
    except WrongResult as error:
        raise error.worded(occasion, _loop_hint(device, work, outputs) + _robustness_hint(device, work)) from None


def _robustness_hint(device: Device, work: Work) -> str:
    if not work.job.is_robust or device.is_emulated or "robustBufferAccess2" in device.capabilities.features:
        return ""
    return ". This device lacks robustBufferAccess2, so an access past a buffer's end may land anywhere in that buffer"


def _loop_hint(device: Device, work: Work, outputs: Sequence[Output]) -> str:
    """Return a sentence to follow the reason if the driver cut short the kernel or its reference, and otherwise ""."""
    # The emulator reports a loop that it ends, and would take seconds over the probe.
    if not device.capabilities.is_software or device.is_emulated:
        return ""
    limit = None
    try:
        references = dict.fromkeys(one.reference for one in outputs if isinstance(one.reference, Kernel))
        works = [("", work), *((" of the reference kernel", program_for(device, one).work) for one in references)]
        if any(probes.passes_with_loops(one) for _, one in works) and (facts := speed.loop_facts(device)):
            limit = facts.trip_limit
        cut = (f"pass {name}{whose}" for whose, one in works for name in probes.passes_cut_short(device, one))
        if not limit or not (first := next(cut, None)):
            return ""
        finding = f"and {first} reaches that:"
    except Exception:
        # Whatever keeps a probe from running must not hide the wrong result.
        if not limit:
            return ""
        finding = "and whether this kernel reaches that could not be measured: if so,"
    return (
        f". This driver ends an invocation's loops after {limit:,} iterations in all, {finding} "
        "use a smaller problem, a larger workgroup or a GPU"
    )
