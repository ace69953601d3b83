"""Loads a compiled kernel on a device, runs it and reads its buffers."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Self

import numpy as np

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.binding.work import Slot, Work
from uvkbench.model.arrays import Array, to_bytes
from uvkbench.model.job import Job


def why_unsupported(device: Device, work: Work, backend: str) -> str | None:
    """Why the work cannot run on that back end, if so."""
    return next(filter(None, (device.why_unsupported(job, backend) for job in reversed(work.jobs))), None)


class Loaded:
    """A work's pipelines and buffers on a device. Any job that is submitted with them must use the same `backend`."""

    def __init__(self, device: Device, work: Work, backend: str) -> None:
        self.device, self.work, self.backend = device, work, device.backend_for(work.job, backend)
        with ExitStack() as self._owner:
            self.job = self._prepare(work.job)[0]
            self._setup = self._prepare(work.setup)
            # The prelude runs before each run of the job, outside its time.
            self.prelude = self._prepare(work.restore)
            # The epilogue brings results into the outputs' buffers, where they are checked.
            self.epilogue = self._prepare(work.collect)
            self._steps: list[Prepared] = []
            self.reset_scratch()
            self._owner = self._owner.pop_all()

    def _prepare(self, job: Job | None) -> list[Prepared]:
        if not job:
            return []
        prepared = self.device.prepare(job, self.work.contents, self.backend)
        self._owner.callback(self.device.release, prepared)
        return [prepared]

    def steps(self) -> list[Prepared]:
        """Each step of the timed job as a job of its own, made when first asked for."""
        for step in self.work.job.steps[len(self._steps) :]:
            self._steps += self._prepare(replace(self.work.job, steps=(step,)))
        return self._steps

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._owner.close()

    def reset_scratch(self) -> None:
        for slot in self.work.slots:
            if slot.fill is not None:
                self.device.fill(self.backend, slot.buffer, slot.fill)
        if self._setup:
            self.device.submit([self._setup])

    def poison(self, word: int) -> None:
        for slot in self.work.outputs:
            self.device.fill(self.backend, slot.buffer, word)

    def run(self) -> float:
        """Run once. Returns the seconds that the host waited."""
        return self.device.submit([[*self.prelude, self.job, *self.epilogue]])[0].seconds

    def read(self, slot: Slot, count: int | None = None) -> Array:
        """The buffer's contents, or its first `count` elements."""
        if self.epilogue:
            self.device.submit([self.epilogue])
        array = np.empty(slot.shape if count is None else count, slot.dtype)
        self.device.read(self.backend, slot.buffer, to_bytes(array).data)
        return array
