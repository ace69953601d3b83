"""A bound kernel as plain data. It holds none of the user's functions, so it can outlive their call or be pickled."""

import hashlib
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from uvkbench.engine.binding.padding import Padding
from uvkbench.model.job import Buffer, Job, Launch

_shared_contents: weakref.WeakValueDictionary[str, memoryview] = weakref.WeakValueDictionary()


class Slot(NamedTuple):
    """An Output or a Scratch on the device. `fill` is None for an output."""

    buffer: Buffer
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    nbytes: int
    fill: int | None
    padding: Padding | None
    is_private: bool = False


class Shader(NamedTuple):
    """One dispatch: its file's name, a job of that dispatch alone, and the loop iterations that it declares."""

    name: str
    job: Job
    most_trips: int
    usual_trips: int


@dataclass(frozen=True, eq=False)
class Work:
    """`job` is what is timed. `Program` describes the other three jobs, and `Kernel` the last five fields."""

    job: Job
    setup: Job | None
    restore: Job | None
    collect: Job | None
    contents: Mapping[Buffer, memoryview]
    slots: tuple[Slot, ...]
    shaders: tuple[Shader, ...]
    pass_names: tuple[str, ...]
    subgroup_size: int | None
    digest: str
    bytes_moved: int | None
    operations: int | None
    dependent_steps: int | None
    peak_of: str | None
    clock_readings: Slot | None

    @property
    def jobs(self) -> list[Job]:
        """All that a device must be able to run, with the timed job last."""
        return [job for job in (self.setup, self.restore, self.collect, self.job) if job]

    @property
    def outputs(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.fill is None]

    @cached_property
    def buffers(self) -> frozenset[Buffer]:
        return frozenset(buffer for job in self.jobs for buffer in job.buffers)

    @cached_property
    def copies(self) -> frozenset[tuple[bool, Buffer]]:
        """Each buffer, with whether it is on the logical device for robust access, which has a copy of its own."""
        return frozenset((self.job.is_robust, buffer) for buffer in self.buffers)

    @property
    def uses_subgroups(self) -> bool:
        return any(name.startswith("subgroup") for name in self.job.features)

    @cached_property
    def fingerprint(self) -> str:
        """Twelve hex digits that change with anything that the device is sent, including the inputs' contents."""
        return digest_of(self.jobs, repr([slot.fill for slot in self.slots]).encode())

    def with_contents(self, contents: Mapping[Buffer, memoryview]) -> "Work":
        """The same work with these inputs. Where other work already holds an equal input, that copy is used."""
        shared = {buffer: _shared_contents.setdefault(buffer.key, data) for buffer, data in contents.items()}
        return replace(self, contents=shared)


def held_inputs() -> dict[str, memoryview]:
    """The contents of the inputs that any sealed Work in this process holds, by their buffers' keys."""
    return dict(_shared_contents)


def digest_of(jobs: list[Job], more: bytes) -> str:
    whole = hashlib.sha256(more + b"robust" * any(job.is_robust for job in jobs))
    for step in (step for job in jobs for step in job.steps):
        if isinstance(step, Launch):
            whole.update(step.spirv)
            # The repr below omits these fields. They are hashed only if set, to match the digests in stored results.
            for one in step.descriptors:
                if one.part or (one.sampling and one.sampling.unnormalized):
                    whole.update(repr((one.set, one.binding, one.element, one.part)).encode())
        whole.update(repr(replace(step, spirv=b"") if isinstance(step, Launch) else step).encode())
    return whole.hexdigest()[:12]
