"""The direct Vulkan back end: every feature the device supports, pinned subgroup sizes, images and real barriers."""

import functools
import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker import inspection, library
from uvkbench.device.worker.backend import Stamps, Ticks
from uvkbench.device.worker.descriptors import set_layouts
from uvkbench.device.worker.feature_names import ROBUSTNESS_2
from uvkbench.device.worker.features import FeatureChain
from uvkbench.device.worker.instance import PhysicalDevice
from uvkbench.device.worker.memory import Allocation, owned
from uvkbench.device.worker.pipeline import Pipeline, Sizing, create_layout, create_pipeline
from uvkbench.model.job import CHUNK_BYTES, ROBUST_FEATURES, Buffer, CopyBuffer, FillBuffer, Image, Job, Launch, Step

_USUAL_TIMESTAMPS = 4096
_COMPUTE = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_INDIRECT = vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
_HOST = vk.VK_PIPELINE_STAGE_HOST_BIT
_BOTTOM = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
_READS = {_COMPUTE: vk.VK_ACCESS_SHADER_READ_BIT, _TRANSFER: vk.VK_ACCESS_TRANSFER_READ_BIT}
_WRITES = {_COMPUTE: vk.VK_ACCESS_SHADER_WRITE_BIT, _TRANSFER: vk.VK_ACCESS_TRANSFER_WRITE_BIT}


def _memory_barrier(writes: int, accesses: int) -> Any:
    return vk.ffi.new("VkMemoryBarrier*", (vk.VK_STRUCTURE_TYPE_MEMORY_BARRIER, vk.ffi.NULL, writes, accesses))


# Between runs, outside their time. On NVIDIA a narrower one leaves about 0.9 us of work to the next dispatch.
_ALL_MEMORY = _memory_barrier(
    vk.VK_ACCESS_MEMORY_WRITE_BIT, vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
)


@functools.cache
def _between_steps(after: int, before: int) -> Any:
    """Names no more kinds of access than these stages make, so that the driver empties no cache needlessly."""
    return _memory_barrier(
        sum(_WRITES[stage] for stage in _WRITES if stage & after),
        sum(_READS[stage] | _WRITES[stage] for stage in _READS if stage & before),
    )


class _Prepared:
    def __init__(self, job: Job, pipelines: dict[Launch, Pipeline], owner: ExitStack) -> None:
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


class DirectBackend:
    """Only if it is `robust` does it have robust buffer access, which would cost every pipeline time."""

    def __init__(self, physical: PhysicalDevice, timeout: float, robust: bool) -> None:
        self._physical = physical
        self._timeout = timeout
        self._allocations: dict[Buffer, Allocation] = {}
        self._jobs: dict[int, _Prepared] = {}
        self._query_pools: dict[int, Any] = {}
        self._owner = ExitStack()
        self._features = physical.features() - (set() if robust else ROBUST_FEATURES)
        self._sizing = Sizing(
            physical.pins_subgroup_size(), "computeFullSubgroups" in self._features, physical.varies()
        )
        family = min(physical.queue_families)
        self._device = self._create_device(family)
        self._queue = vk.vkGetDeviceQueue(self._device, family, 0)
        self._pool = self._own("CommandPool", vk.VkCommandPoolCreateInfo(queueFamilyIndex=family))
        commands = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        self._commands = vk.vkAllocateCommandBuffers(self._device, commands)[0]

    # These are made on first use, since a driver that only compiles has none to give.
    @functools.cached_property
    def _fences(self) -> Any:
        return vk.ffi.new("VkFence[]", [self._own("Fence", vk.VkFenceCreateInfo())])

    @functools.cached_property
    def _staging(self) -> Allocation:
        staging = Allocation(self._physical, self._device, Buffer("staging", CHUNK_BYTES, host_visible=True))
        self._owner.callback(staging.close)
        return staging

    @functools.cached_property
    def _mapped(self) -> Any:
        mapped = vk.ffi.new("void**")
        if result := vk.lib.vkMapMemory(self._device, self._staging.memory, 0, CHUNK_BYTES, 0, mapped):
            raise vk.exception_codes[result]
        return mapped[0]

    def allocate(self, buffer: Buffer) -> None:
        self._allocations[buffer] = Allocation(self._physical, self._device, buffer)
        if buffer.image:
            self._execute(lambda: self._allocations[buffer].record_first_layout(self._commands))

    def free(self, buffer: Buffer) -> None:
        self._allocations.pop(buffer).close()

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        library.current.write(self._mapped, data)
        allocation = self._allocations[buffer]
        self._execute(lambda: self._record_copy(self._staging, 0, allocation, offset, len(data)))
        if (image := buffer.image) and offset + len(data) == buffer.size:
            self._execute(lambda: self._record_upload(allocation, image))

    def fill(self, buffer: Buffer, word: int) -> None:
        self._execute(lambda: self._record_fill(buffer, buffer.size + buffer.guard, word))

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        mapped = self._mapped
        self._execute(lambda: self._record_copy(self._allocations[buffer], offset, self._staging, 0, size))
        return library.current.read(mapped, size)

    def prepare(self, handle: int, job: Job) -> float:
        for descriptor in (one for launch in job.launches for one in launch.descriptors):
            for offset, target in descriptor.addresses:
                assert descriptor.buffer
                self.write(descriptor.buffer, offset, memoryview(self._allocations[target].address()))
        with ExitStack() as owner:
            pipelines = {
                launch: Pipeline(owner, self._device, launch, self._allocations, self._sizing)
                for launch in dict.fromkeys(job.launches)
            }
            self._jobs[handle] = _Prepared(job, pipelines, owner.pop_all())
        return sum(pipeline.seconds for pipeline in pipelines.values())

    def release(self, handle: int) -> None:
        self._jobs.pop(handle).owner.close()

    def inspect(self, launch: Launch, as_kompute: bool, with_code: bool) -> dict[str, Any]:
        return inspection.inspect(self._device, launch, Sizing() if as_kompute else self._sizing, with_code)

    def warm(self, launch: Launch) -> None:
        with ExitStack() as owner:
            layout = create_layout(owner, self._device, launch, set_layouts(owner, self._device, launch.descriptors))
            create_pipeline(owner, self._device, launch, layout, self._sizing)

    def submit(self, plan: Sequence[int], timestamps: Stamps) -> tuple[float, list[Ticks]]:
        return self.begin(plan, timestamps)()

    def begin(self, plan: Sequence[int], timestamps: Stamps) -> Callable[[], tuple[float, list[Ticks]]]:
        """`submit`, with its outcome left to a later call, so that an agent can be sent several at once."""
        jobs = [self._jobs[handle] for handle in plan]
        counts = [len(job.steps) + 1 if timestamps == "steps" else 2 for job in jobs if timestamps]
        queries, count = self._queries(sum(counts)) if timestamps else None, sum(counts)
        clock = self._execute(lambda: self._record_plan(jobs, timestamps, queries, count))
        ticks = vk.ffi.new("uint64_t[]", count)
        if timestamps:
            flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
            vk.vkGetQueryPoolResults(self._device, queries, 0, count, 8 * count, ticks, 8, flags)
        ends = list(itertools.pairwise(itertools.accumulate(counts, initial=0)))
        return lambda: (library.current.seconds(*clock), [list(itertools.pairwise(ticks[a:b])) for a, b in ends])

    def close(self) -> None:
        for handle in list(self._jobs):
            self.release(handle)
        for buffer in list(self._allocations):
            self.free(buffer)
        self._owner.close()

    def _own(self, kind: str, info: Any) -> Any:
        return owned(self._owner, self._device, kind, info)

    def _queries(self, count: int) -> Any:
        """A pool with room for so many timestamps."""
        size = max(1 << (count - 1).bit_length(), _USUAL_TIMESTAMPS)
        if size not in self._query_pools:
            info = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=size)
            self._query_pools[size] = self._own("QueryPool", info)
        return self._query_pools[size]

    def _create_device(self, family: int) -> Any:
        # One logical device serves every job, so that inputs are uploaded once. It enables all that a job may ask for.
        unused = set() if "robustBufferAccess2" in self._features else {ROBUSTNESS_2}
        chain = FeatureChain(self._physical.api_version, self._physical.extensions - unused)
        chain.enable(self._features)
        # A portability driver demands that its subset extension be enabled.
        extensions = [*chain.extensions, *({"VK_KHR_portability_subset"} & self._physical.extensions)]
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(pNext=chain.head, pQueueCreateInfos=[queue], ppEnabledExtensionNames=extensions)
        device = vk.vkCreateDevice(self._physical.handle, info, None)
        self._owner.callback(vk.vkDestroyDevice, device, None)
        return device

    def _execute(self, record: Callable[[], None]) -> tuple[Any, Any]:
        """Record, submit and wait. Returns the clock's readings at the submit and at the end of the wait."""
        vk.vkResetCommandPool(self._device, self._pool, 0)
        vk.vkResetFences(self._device, 1, self._fences)
        once = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
        vk.vkBeginCommandBuffer(self._commands, once)
        record()
        self._record_barrier(_COMPUTE | _TRANSFER, _COMPUTE | _TRANSFER | _HOST, _ALL_MEMORY)
        vk.vkEndCommandBuffer(self._commands)
        info = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        pointer, timeout_ns = vk.ffi.addressof(info), int(self._timeout * 1e9)
        start = library.current.now()
        result = vk.lib.vkQueueSubmit(self._queue, 1, pointer, self._fences[0])
        result = result or vk.lib.vkWaitForFences(self._device, 1, self._fences, True, timeout_ns)
        end = library.current.now()
        if result == vk.VK_TIMEOUT:
            raise TimeoutError(f"the device did not finish within {self._timeout:g} s")
        if result:
            raise vk.exception_codes[result]
        return start, end

    def _record_plan(self, jobs: Sequence[_Prepared], timestamps: Stamps, queries: Any, count: int) -> None:
        """A step's stretch starts where the one before it ends, so it includes the barrier between them."""
        commands, numbers = self._commands, itertools.count()
        if timestamps:
            vk.lib.vkCmdResetQueryPool(commands, queries, 0, count)
        bound, unordered = None, 0
        for job in jobs:
            for index, (step, pipeline) in enumerate(job.steps):
                stage = _COMPUTE if pipeline else _TRANSFER
                if unordered and (not index or not isinstance(step, Launch) or step.barrier):
                    if index in job.widely_ordered:
                        self._record_barrier(_COMPUTE | _TRANSFER, _COMPUTE | _INDIRECT, _ALL_MEMORY)
                    else:
                        memory = _between_steps(unordered, stage) if index else _ALL_MEMORY
                        self._record_barrier(unordered, stage, memory)
                    unordered = 0
                unordered |= stage
                if pipeline and pipeline is not bound:
                    pipeline.record_bind(commands)
                    bound = pipeline
                if timestamps and not index:
                    vk.lib.vkCmdWriteTimestamp(commands, _BOTTOM, queries, next(numbers))
                self._record_step(step)
                if timestamps == "steps" or (timestamps and index == len(job.steps) - 1):
                    vk.lib.vkCmdWriteTimestamp(commands, _BOTTOM, queries, next(numbers))

    def _record_step(self, step: Step) -> None:
        if isinstance(step, Launch) and step.indirect:
            vk.lib.vkCmdDispatchIndirect(self._commands, self._allocations[step.indirect[0]].buffer, step.indirect[1])
        elif isinstance(step, Launch):
            vk.lib.vkCmdDispatch(self._commands, *step.groups)
        elif isinstance(step, CopyBuffer):
            self._record_copy(self._allocations[step.source], 0, self._allocations[step.target], 0, step.source.size)
        elif isinstance(step, FillBuffer):
            self._record_fill(step.target, step.target.size, step.word)
        else:
            level, other = step.level[0], self._allocations[step.level[1]]
            self._allocations[step.target].record_image_copy(self._commands, level, other, 0, step.into_image)

    def _record_upload(self, allocation: Allocation, image: Image) -> None:
        for level in range(image.levels):
            allocation.record_image_copy(self._commands, level, allocation, image.offset(level), into_image=True)

    def _record_barrier(self, after: int, before: int, memory: Any) -> None:
        vk.lib.vkCmdPipelineBarrier(self._commands, after, before, 0, 1, memory, 0, vk.ffi.NULL, 0, vk.ffi.NULL)

    def _record_copy(self, source: Allocation, start: int, target: Allocation, offset: int, size: int) -> None:
        region = vk.ffi.new("VkBufferCopy*", (start, offset, size))
        vk.lib.vkCmdCopyBuffer(self._commands, source.buffer, target.buffer, 1, region)

    def _record_fill(self, buffer: Buffer, size: int, word: int) -> None:
        vk.lib.vkCmdFillBuffer(self._commands, self._allocations[buffer].buffer, 0, size, word)
