"""Small kernels that are checked beside the timed one, on inputs chosen to expose its faults."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cachetools

from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.holding import holding
from uvkbench.engine.loaded import why_unsupported
from uvkbench.model.kernel import Scratch


class Bound(NamedTuple):
    """A program with what its outputs must hold. It needs nothing more of the code that built its kernel."""

    program: Program
    expectations: Sequence[Expectation]


@probes.per_worker
def _passed(device: Device) -> cachetools.LRUCache[Hashable, bool]:
    return cachetools.LRUCache(256)


def check_edge_case(device: Device, edge_case: Bound, backend: str) -> None:
    """Edge cases seldom depend on the problem's size, so one that has passed on this worker is not run again."""
    program, expectations = edge_case
    if why_unsupported(device, program, backend):
        backend = "vulkan"
    fills = tuple(memory.fill for memory in program.memory if isinstance(memory, Scratch))
    key = backend, tuple(program.jobs), fills, tuple(expectation.identity for expectation in expectations)
    if not _passed(device).get(key):
        run_and_check(device, edge_case, backend)
        _passed(device)[key] = True


def run_and_check(device: Device, bound: Bound, backend: str) -> None:
    admit(device, bound.program, backend)
    try:
        holding(device).use(bound.program, backend, bound.expectations).once()
    finally:
        holding(device).drop(bound.program, backend)
