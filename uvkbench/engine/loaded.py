"""A program on a device, ready to run."""

from contextlib import ExitStack
from typing import Self

import numpy as np

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.binding.program import Program
from uvkbench.model.arrays import Array, to_bytes, to_dtype, to_shape
from uvkbench.model.job import Job
from uvkbench.model.kernel import Memory, Scratch


def why_unsupported(device: Device, program: Program, backend: str) -> str | None:
    """Why the program cannot run on that back end, if so."""
    return next(filter(None, (device.why_unsupported(job, backend) for job in reversed(program.jobs))), None)


class Loaded:
    def __init__(self, device: Device, program: Program, backend: str) -> None:
        self.device, self.program, self.backend = device, program, backend
        with ExitStack() as self._owner:
            self.job = self._prepare(program.job)[0]
            self._setup = self._prepare(program.setup)
            # The prelude runs before each run of the job, outside its time.
            self.prelude = self._prepare(program.restore)
            # The epilogue brings results into the outputs' buffers, where they are checked.
            self.epilogue = self._prepare(program.collect)
            self.reset_scratch()
            self._owner = self._owner.pop_all()

    def _prepare(self, job: Job | None) -> list[Prepared]:
        if not job:
            return []
        prepared = self.device.prepare(job, self.program.contents, self.backend)
        self._owner.callback(self.device.release, prepared)
        return [prepared]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._owner.close()

    def reset_scratch(self) -> None:
        for memory, buffer in self.program.memory.items():
            if isinstance(memory, Scratch):
                self.device.fill(self.backend, buffer, memory.fill)
        if self._setup:
            self.device.submit([self._setup])

    def poison(self, word: int) -> None:
        for output in self.program.outputs:
            self.device.fill(self.backend, self.program.memory[output], word)

    def run(self) -> float:
        """Run once. Returns the seconds that the host waited."""
        return self.device.submit([[*self.prelude, self.job, *self.epilogue]])[0].seconds

    def read(self, memory: Memory, count: int | None = None) -> Array:
        """The buffer's contents, or its first `count` elements."""
        if self.epilogue:
            self.device.submit([self.epilogue])
        array = np.empty(to_shape(memory.shape) if count is None else count, to_dtype(memory.dtype))
        self.device.read(self.backend, self.program.memory[memory], to_bytes(array).data)
        return array

    def result(self) -> Array:
        """What the kernel's `result` function makes of the buffers, or else its last output."""
        program = self.program
        return program.kernel.result(self.read) if program.kernel.result else self.read(program.outputs[-1])
