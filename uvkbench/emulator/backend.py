"""The emulator as a back end: it takes the same buffers and jobs that a Vulkan device's worker does."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from uvkbench.emulator import dispatch
from uvkbench.emulator.bindings import Storage
from uvkbench.emulator.journal import Journal
from uvkbench.emulator.memory import Memory
from uvkbench.emulator.ordering import Events
from uvkbench.emulator.schedule import Apart
from uvkbench.emulator.settings import Settings
from uvkbench.emulator.stalls import Stall
from uvkbench.model.errors import Unsupported
from uvkbench.model.faults import Fault, Kind
from uvkbench.model.job import ROBUST, Buffer, CopyBuffer, CopyImage, FillBuffer, Job, Launch, Step
from uvkbench.shader.evaluation.values import JUNK, Lanes

# The steps after which workgroups in lock step that poll a buffer are taken to be waiting for each other.
_PATIENCE = 50_000


class Emulator:
    """Runs jobs, and reports 0 seconds for each, since it measures nothing.

    Faults go to the settings' journal. With no journal, `submit` and `read` raise the first fault.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._journal = settings.journal or Journal(stops=True)
        self._numbers = itertools.count(1)
        self._storage: dict[Buffer, Storage] = {}
        self._jobs: dict[int, Job] = {}

    def allocate(self, buffer: Buffer) -> None:
        memory = Memory(_words(buffer.size + buffer.guard, JUNK))
        self._storage[buffer] = Storage(next(self._numbers), memory, memory.copy() if buffer.image else None)

    def free(self, buffer: Buffer) -> None:
        del self._storage[buffer]

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        for memory in self._memories(buffer):
            memory.put(offset, np.frombuffer(data, np.uint8))

    def fill(self, buffer: Buffer, word: int) -> None:
        self._storage[buffer].memory.put(0, _words(buffer.size + buffer.guard, word))

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        return memoryview(self._storage[buffer].memory.taken(offset, size, self._journal))

    def prepare(self, handle: int, job: Job) -> float:
        for launch in job.launches:
            dispatch.prepare(launch, self.settings)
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
        self._storage.clear()
        self._jobs.clear()

    def _memories(self, buffer: Buffer) -> list[Memory]:
        _, memory, image = self._storage[buffer]
        return [memory, image] if image else [memory]

    def _transfer(self, step: CopyBuffer | FillBuffer | CopyImage) -> None:
        _, memory, texels = self._storage[step.target]
        if isinstance(step, FillBuffer):
            memory.put(0, _words(step.target.size, step.word))
        elif isinstance(step, CopyBuffer):
            memory.copy_from(self._storage[step.source].memory, 0, 0, step.source.size)
        elif texels and (image := step.target.image):
            level, other = step.level
            start, size = image.offset(level), image.offset(level + 1) - image.offset(level)
            if step.into_image:
                texels.copy_from(self._storage[other].memory, 0, start, size)
            else:
                self._storage[other].memory.copy_from(texels, start, 0, size)

    def _launch(self, job: Job, launches: list[Launch]) -> None:
        """Run launches that no barrier separates.

        In lock step, a lane that waits for another keeps that one from running. The launches are then started again
        with each workgroup alone, and if need be with each subgroup alone.
        """
        bodies = [(one, dispatch.prepare(one, self.settings).main.body) for one in launches]
        polls = any(body.waits - {"Workgroup"} and (one.indirect or one.groups != (1, 1, 1)) for one, body in bodies)
        limit = self.settings.step_limit
        written = {memory for launch in launches for buffer in launch.writes for memory in self._memories(buffer)}
        before = [(memory, memory.copy()) for memory in written]
        for apart, steps in ((Apart.NOTHING, min(limit, _PATIENCE) if polls else limit), (Apart.WORKGROUPS, limit)):
            try:
                return self._run(job, launches, replace(self.settings, step_limit=steps), apart)
            except Fault as fault:
                is_waiting = isinstance(fault, Stall) or (fault.kind is Kind.ENDLESS and polls and not apart)
                if not is_waiting:
                    raise
            for memory, contents in before:
                memory.copy_from(contents, 0, 0, len(contents.data))
        return self._run(job, launches, self.settings, Apart.SUBGROUPS)

    def _run(self, job: Job, launches: list[Launch], settings: Settings, apart: Apart) -> None:
        """No barrier orders these launches against each other, so they share their records of accesses."""
        written, events = {buffer for launch in launches for buffer in launch.writes}, Events()
        storage = {buffer: self._storage[buffer] for buffer in job.buffers}
        for buffer in storage:
            for memory in self._memories(buffer):
                memory.watch(buffer in written)
        for launch in launches:
            dispatch.run(launch, storage, events, settings, self._journal, robust=ROBUST in job.features, apart=apart)


def _words(size: int, word: int) -> Lanes:
    return np.full(size // 4, word, np.uint32).view(np.uint8)


def _between_barriers(steps: Sequence[Step]) -> Iterator[list[Step]]:
    together: list[Step] = []
    for step in steps:
        if together and not (isinstance(step, Launch) and not step.barrier and isinstance(together[0], Launch)):
            yield together
            together = []
        together.append(step)
    if together:
        yield together
