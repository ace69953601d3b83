"""Keeps several programs loaded on one device, so that they can be sampled in any order."""

from collections.abc import Sequence

from uvkbench.device.client import Device
from uvkbench.engine import probes
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.verify import Verifier
from uvkbench.engine.loaded import Loaded

MOST_PROGRAMS = 16


class Holding:
    """Programs share their inputs, and their outputs and scratch where the sizes agree.

    Past the device's memory budget the one unused for longest is unloaded, and loaded again when it is next wanted.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        # Least recently used first.
        self._held: dict[tuple[Program, str], Verifier] = {}
        self._last: Verifier | None = None

    def use(self, program: Program, backend: str, expectations: Sequence[Expectation] = ()) -> Verifier:
        """The program, loaded and ready for its turn, with what checks it."""
        verifier = self._held.pop((program, backend), None)
        if not verifier:
            while self._held and (len(self._held) >= MOST_PROGRAMS or self._over_budget((program, backend))):
                self.drop(*next(iter(self._held)))
            verifier = Verifier(Loaded(self._device, program, backend), expectations)
        elif verifier is not self._last:
            verifier.loaded.reset_scratch()
        self._held[program, backend] = self._last = verifier
        return verifier

    def has(self, program: Program, backend: str) -> bool:
        return (program, backend) in self._held

    def drop(self, program: Program, backend: str) -> None:
        if verifier := self._held.pop((program, backend), None):
            self._last = None
            verifier.close()
            verifier.loaded.close()

    def _over_budget(self, added: tuple[Program, str]) -> bool:
        programs = [*self._held, added]
        buffers = {(backend, buffer) for program, backend in programs for job in program.jobs for buffer in job.buffers}
        return sum(buffer.size for _, buffer in buffers) > self._device.memory_budget


@probes.per_worker
def holding(device: Device) -> Holding:
    return Holding(device)
