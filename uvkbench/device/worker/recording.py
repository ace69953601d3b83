"""The commands that run prepared jobs, with the barriers and the timestamps between them."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import vulkan as vk

from uvkbench.device.worker.backend import Stamps
from uvkbench.device.worker.memory import Allocation
from uvkbench.device.worker.pipeline import Pipeline
from uvkbench.model.job import Buffer, CopyBuffer, FillBuffer, Job, Launch, Step

_COMPUTE = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_INDIRECT = vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
_HOST = vk.VK_PIPELINE_STAGE_HOST_BIT
_BOTTOM = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
_READS = {_COMPUTE: vk.VK_ACCESS_SHADER_READ_BIT, _TRANSFER: vk.VK_ACCESS_TRANSFER_READ_BIT}
_WRITES = {_COMPUTE: vk.VK_ACCESS_SHADER_WRITE_BIT, _TRANSFER: vk.VK_ACCESS_TRANSFER_WRITE_BIT}


def _memory_barrier(writes: int, accesses: int) -> Any:
    return vk.ffi.new("VkMemoryBarrier*", (vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER, vk.ffi.NULL, writes, accesses))


_ALL_MEMORY = _memory_barrier(
    vk.VK_ACCESS_MEMORY_WRITE_BIT, vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
)


@functools.cache
def _between(after: int, before: int) -> Any:
    """Names no more kinds of access than these stages make, so that the driver empties no cache needlessly."""
    return _memory_barrier(
        sum(_WRITES[stage] for stage in _WRITES if stage & after),
        sum(_READS[stage] | _WRITES[stage] for stage in _READS if stage & before),
    )


class Habits(NamedTuple):
    """What a driver is known to do that Vulkan does not promise."""

    # Work that follows a timestamp waits for it. Any other driver gets a barrier there.
    timestamps_hold_work_back: bool
    # After a narrow barrier the next dispatch pays for some of the one before, so the widest goes between runs.
    defers_barrier_work: bool


class PreparedJob:
    def __init__(self, job: Job, pipelines: Mapping[Launch, Pipeline], owner: ExitStack) -> None:
        self.steps = [(step, pipelines[step] if isinstance(step, Launch) else None) for step in job.steps]
        self.owner = owner
        written = {buffer for launch in job.launches for buffer in launch.writes}
        written |= {step.target for step in job.steps if not isinstance(step, Launch)}
        # The steps that take their group counts or a uniform block from another, which the usual barrier leaves out.
        self.widely_ordered = {
            index
            for index, step in enumerate(job.steps)
            if isinstance(step, Launch)
            and (
                step.indirect or any(one.kind == "UNIFORM_BUFFER" and one.buffer in written for one in step.descriptors)
            )
        }


class Recorder:
    """Fills one command buffer."""

    def __init__(self, commands: Any, allocations: Mapping[Buffer, Allocation], habits: Habits) -> None:
        self.commands, self._allocations, self._habits = commands, allocations, habits

    def begin(self, once: bool) -> None:
        flags = vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT if once else 0
        vk.vkBeginCommandBuffer(self.commands, vk.VkCommandBufferBeginInfo(flags=flags))

    def end(self) -> None:
        # The next submission may be queued already, and must not overtake the last timestamp either.
        after = _COMPUTE | _TRANSFER | (0 if self._habits.timestamps_hold_work_back else _BOTTOM)
        self._barrier(after, _COMPUTE | _TRANSFER | _HOST, _ALL_MEMORY)
        vk.vkEndCommandBuffer(self.commands)

    def plan(self, jobs: Sequence[PreparedJob], timestamps: Stamps = False, queries: Any = None) -> None:
        """Record the jobs. A step's time starts where the one before it ends, so it includes the barrier between."""
        commands, numbers = self.commands, itertools.count()
        bound, unordered = None, 0
        for job in jobs:
            for index, (step, pipeline) in enumerate(job.steps):
                stage = _COMPUTE if pipeline else _TRANSFER
                if unordered and (not index or not isinstance(step, Launch) or step.barrier):
                    if index in job.widely_ordered:
                        self._barrier(_COMPUTE | _TRANSFER, _COMPUTE | _INDIRECT, _ALL_MEMORY)
                    else:
                        is_wide = not index and self._habits.defers_barrier_work
                        self._barrier(unordered, stage, _ALL_MEMORY if is_wide else _between(unordered, stage))
                    unordered = 0
                unordered |= stage
                if pipeline and pipeline is not bound:
                    pipeline.record_bind(commands)
                    bound = pipeline
                if timestamps and not index:
                    vk.lib.vkCmdWriteTimestamp(commands, _BOTTOM, queries, next(numbers))
                if (timestamps == "steps" or (timestamps and not index)) and not self._habits.timestamps_hold_work_back:
                    self._barrier(_BOTTOM, _INDIRECT | _COMPUTE | _TRANSFER, None)
                self._step(step)
                if timestamps == "steps" or (timestamps and index == len(job.steps) - 1):
                    vk.lib.vkCmdWriteTimestamp(commands, _BOTTOM, queries, next(numbers))

    def copy(self, source: Allocation, start: int, target: Allocation, offset: int, size: int) -> None:
        region = vk.ffi.new("VkBufferCopy*", (start, offset, size))
        vk.lib.vkCmdCopyBuffer(self.commands, source.buffer, target.buffer, 1, region)

    def fill(self, buffer: Buffer, size: int, word: int) -> None:
        vk.lib.vkCmdFillBuffer(self.commands, self._allocations[buffer].buffer, 0, size, word)

    def upload_image(self, buffer: Buffer) -> None:
        """Fill the image from the buffer of the same allocation."""
        allocation, image = self._allocations[buffer], buffer.image
        assert image
        for level in range(image.levels):
            allocation.record_image_copy(self.commands, level, allocation, image.offset(level), into_image=True)

    def _step(self, step: Step) -> None:
        if isinstance(step, Launch) and step.indirect:
            vk.lib.vkCmdDispatchIndirect(self.commands, self._allocations[step.indirect[0]].buffer, step.indirect[1])
        elif isinstance(step, Launch):
            vk.lib.vkCmdDispatch(self.commands, *step.groups)
        elif isinstance(step, CopyBuffer):
            self.copy(self._allocations[step.source], 0, self._allocations[step.target], 0, step.source.size)
        elif isinstance(step, FillBuffer):
            self.fill(step.target, step.target.size, step.word)
        else:
            level, other = step.level[0], self._allocations[step.level[1]]
            self._allocations[step.target].record_image_copy(self.commands, level, other, 0, step.into_image)

    def _barrier(self, after: int, before: int, memory: Any) -> None:
        """With no `memory` it only orders the work."""
        count, barriers = (0, vk.ffi.NULL) if memory is None else (1, memory)
        vk.lib.vkCmdPipelineBarrier(self.commands, after, before, 0, count, barriers, 0, vk.ffi.NULL, 0, vk.ffi.NULL)
