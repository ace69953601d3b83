"""Small kernels that are checked beside the timed one, on inputs chosen to expose its faults."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import cachetools

from uvkbench.device.client import Device, per_worker
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Work
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.verify import Known, Verifier, nothing_known
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.loaded import why_unsupported


class Bound(NamedTuple):
    """A program with what its outputs must hold. It is used only while the call that built its kernel is open."""

    program: Program
    expectations: Sequence[Expectation]

    @property
    def is_checked(self) -> bool:
        """Whether it has outputs, and each of them has a reference or a `check` function."""
        return bool(self.expectations) and all(expectation.is_checked for expectation in self.expectations)


class Passed(NamedTuple):
    """Work that was run once and was right, with what it gave. It is plain data."""

    work: Work
    known: Sequence[Known]


@per_worker
def _passed(device: Device) -> cachetools.LRUCache[Hashable, Sequence[Known]]:
    return cachetools.LRUCache(256)


def check_edge_case(device: Device, edge_case: Bound, backend: str) -> Passed:
    """Run and check an edge case, unless it has passed on this worker. Most are the same for every problem size."""
    work, expectations = edge_case.program.sealed(), edge_case.expectations
    if why_unsupported(device, work, backend):
        backend = "vulkan"
    # A `check` function may judge differently in each call, by whatever else it reads.
    if any(expectation.output.check for expectation in expectations):
        return run_and_check(device, work, expectations, backend)
    key = backend, work.fingerprint, tuple(expectation.identity for expectation in expectations)
    if (known := _passed(device).get(key)) is None:
        known = _passed(device)[key] = run_and_check(device, work, expectations, backend).known
    return Passed(work, known)


def run_and_check(device: Device, work: Work, expectations: Sequence[Expectation], backend: str) -> Passed:
    passed = Passed(work, nothing_known(expectations))
    run_again(device, passed, backend, expectations)
    return passed


def run_again(device: Device, passed: Passed, backend: str, expectations: Sequence[Expectation] = ()) -> None:
    admit(device, passed.work, backend)
    with held_briefly(device, passed.work, backend) as loaded, Verifier(loaded, passed.known, expectations) as verifier:
        verifier.once()
