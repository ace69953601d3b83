"""The emulator behind the interface of a back end."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from uvkbench.emulator import dispatch
from uvkbench.emulator.bindings import Storage
from uvkbench.emulator.datatypes import JUNK
from uvkbench.emulator.faults import Fault, Kind
from uvkbench.emulator.memory import Memory
from uvkbench.emulator.ordering import Events
from uvkbench.emulator.settings import Order, Settings
from uvkbench.emulator.values import Lanes
from uvkbench.model.errors import Unsupported
from uvkbench.model.job import Buffer, CopyBuffer, CopyImage, FillBuffer, Job, Launch, Step

# The steps after which workgroups in lock step that poll a buffer are taken to be waiting for each other.
_PATIENCE = 50_000


class Emulator:
    """`submit` raises Fault at the first that a shader commits. Its seconds are always 0."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._numbers = itertools.count(1)
        self._addresses: dict[Buffer, int] = {}
        self._data: dict[Buffer, Lanes] = {}
        self._images: dict[Buffer, Lanes] = {}
        self._jobs: dict[int, Job] = {}

    def allocate(self, buffer: Buffer) -> None:
        self._addresses[buffer] = next(self._numbers)
        self._data[buffer] = np.full((buffer.size + buffer.guard) // 4, JUNK, np.uint32).view(np.uint8)
        if buffer.image:
            self._images[buffer] = self._data[buffer].copy()

    def free(self, buffer: Buffer) -> None:
        del self._addresses[buffer], self._data[buffer]
        self._images.pop(buffer, None)

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        for target in self._copies(buffer):
            target[offset : offset + len(data)] = np.frombuffer(data, np.uint8)

    def fill(self, buffer: Buffer, word: int) -> None:
        self._data[buffer].view(np.uint32)[:] = word

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        return memoryview(self._data[buffer][offset : offset + size])

    def prepare(self, handle: int, job: Job) -> float:
        for launch in job.launches:
            dispatch.prepare(launch)
        self._jobs[handle] = job
        return 0.0

    def release(self, handle: int) -> None:
        del self._jobs[handle]

    def submit(self, plan: Sequence[int], timestamps: bool) -> tuple[float, list[list[tuple[int, int]]]]:
        if timestamps:
            raise Unsupported("the emulator has no timestamps")
        for job in map(self._jobs.__getitem__, plan):
            for steps in _between_barriers(job.steps):
                if isinstance(steps[0], Launch):
                    self._launch(job, [step for step in steps if isinstance(step, Launch)])
                else:
                    self._transfer(steps[0])
        return 0.0, [[] for _ in plan]

    def close(self) -> None:
        for state in (self._addresses, self._data, self._images, self._jobs):
            state.clear()

    def _copies(self, buffer: Buffer) -> list[Lanes]:
        return [store[buffer] for store in (self._data, self._images) if buffer in store]

    def _transfer(self, step: CopyBuffer | FillBuffer | CopyImage) -> None:
        data = self._data[step.target]
        if isinstance(step, FillBuffer):
            data[: step.target.size].view(np.uint32)[:] = step.word
        elif isinstance(step, CopyBuffer):
            data[: step.source.size] = self._data[step.source][: step.source.size]
        elif image := step.target.image:
            level, other = step.level
            texels = self._images[step.target][image.offset(level) : image.offset(level + 1)]
            if step.into_image:
                texels[:] = self._data[other][: len(texels)]
            else:
                self._data[other][: len(texels)] = texels

    def _launch(self, job: Job, launches: list[Launch]) -> None:
        settings = self.settings
        if settings.order is Order.TOGETHER and any(map(dispatch.may_wait, launches)):
            # In lock step, a workgroup that waits for another keeps that one from going on.
            before = [(data, data.copy()) for one in launches for buffer in one.writes for data in self._copies(buffer)]
            try:
                return self._run(job, launches, replace(settings, step_limit=min(settings.step_limit, _PATIENCE)))
            except Fault as fault:
                if fault.kind is not Kind.ENDLESS:
                    raise
            for data, contents in before:
                data[:] = contents
            settings = replace(settings, order=Order.FORWARD)
        return self._run(job, launches, settings)

    def _run(self, job: Job, launches: list[Launch], settings: Settings) -> None:
        """Nothing orders these against each other, so they share their records of accesses."""
        written, events = {buffer for launch in launches for buffer in launch.writes}, Events()
        storage = {
            buffer: Storage(
                self._addresses[buffer],
                Memory(self._data[buffer], buffer in written),
                Memory(self._images[buffer], buffer in written) if buffer.image else None,
            )
            for buffer in job.buffers
        }
        for launch in launches:
            dispatch.run(launch, storage, events, settings)


def _between_barriers(steps: Sequence[Step]) -> Iterator[list[Step]]:
    together: list[Step] = []
    for step in steps:
        if together and not (isinstance(step, Launch) and not step.barrier and isinstance(together[0], Launch)):
            yield together
            together = []
        together.append(step)
    if together:
        yield together
