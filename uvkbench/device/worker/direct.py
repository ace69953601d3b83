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
from uvkbench.device.worker.recording import Habits, PreparedJob, Recorder
from uvkbench.device.worker.repeater import Repeater, require_success
from uvkbench.model.job import CHUNK_BYTES, ROBUST_FEATURES, Buffer, Job, Launch

_USUAL_TIMESTAMPS = 4096


class DirectBackend:
    """One logical device. It has robust buffer access only if `robust` is set, since that slows every pipeline.

    The load is filler work that keeps the GPU's clock up. `wait_for_load` returns once none of it is running.
    """

    def __init__(
        self, physical: PhysicalDevice, timeout: float, robust: bool, wait_for_load: Callable[[], None]
    ) -> None:
        self._physical = physical
        self._wait_for_load = wait_for_load
        # The load, if it runs on this logical device.
        self.load: Repeater | None = None
        self._timeout = timeout
        self._allocations: dict[Buffer, Allocation] = {}
        self._jobs: dict[int, PreparedJob] = {}
        self._query_pools: dict[int, Any] = {}
        self._owner = ExitStack()
        self._features = physical.features() - (set() if robust else ROBUST_FEATURES)
        self._sizing = Sizing(
            physical.pins_subgroup_size(), "computeFullSubgroups" in self._features, physical.varies()
        )
        self._habits = Habits(physical.timestamps_hold_work_back, physical.defers_barrier_work)
        self._family = family = min(physical.queue_families)
        self._device = self._create_device(family)
        self._queue = vk.vkGetDeviceQueue(self._device, family, 0)
        self._pool = self._own("CommandPool", vk.VkCommandPoolCreateInfo(queueFamilyIndex=family))
        commands = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        self._recorder = Recorder(
            vk.vkAllocateCommandBuffers(self._device, commands)[0], self._allocations, self._habits
        )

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
            self._execute(lambda: self._allocations[buffer].record_first_layout(self._recorder.commands))

    def free(self, buffer: Buffer) -> None:
        self._allocations.pop(buffer).close()

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        library.current.write(self._mapped, data)
        allocation = self._allocations[buffer]
        self._execute(lambda: self._recorder.copy(self._staging, 0, allocation, offset, len(data)))
        if buffer.image and offset + len(data) == buffer.size:
            self._execute(lambda: self._recorder.upload_image(buffer))

    def fill(self, buffer: Buffer, word: int) -> None:
        self._execute(lambda: self._recorder.fill(buffer, buffer.size + buffer.guard, word))

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        mapped = self._mapped
        self._execute(lambda: self._recorder.copy(self._allocations[buffer], offset, self._staging, 0, size))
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
            self._jobs[handle] = PreparedJob(job, pipelines, owner.pop_all())
        return sum(pipeline.seconds for pipeline in pipelines.values())

    def release(self, handle: int) -> None:
        self._jobs.pop(handle).owner.close()

    def inspect(self, launch: Launch, as_kompute: bool, with_code: bool) -> dict[str, Any]:
        return inspection.inspect(self._device, launch, Sizing() if as_kompute else self._sizing, with_code)

    def warm(self, launch: Launch) -> None:
        with ExitStack() as owner:
            layout = create_layout(owner, self._device, launch, set_layouts(owner, self._device, launch.descriptors))
            create_pipeline(owner, self._device, launch, layout, self._sizing)

    def submit(self, plans: Sequence[Sequence[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        # The load between two plans would empty the caches, and the host's clock would count it.
        is_alone = len(plans) > 1 or not timestamps
        return [outcome() for outcome in [self._begin(plan, timestamps, is_alone) for plan in plans]]

    def _begin(
        self, plan: Sequence[int], timestamps: Stamps, is_alone: bool
    ) -> Callable[[], tuple[float, list[Ticks]]]:
        """Make one submission, and return a function that gives its outcome. An agent can so be sent several at once.

        Unless it `is_alone` on the GPU, it is queued between submissions of the load, which its seconds may include.
        """
        jobs = [self._jobs[handle] for handle in plan]
        counts = [len(job.steps) + 1 if timestamps == "steps" else 2 for job in jobs if timestamps]
        queries, count = self._queries(sum(counts)) if timestamps else None, sum(counts)

        def record() -> None:
            if timestamps:
                vk.lib.vkCmdResetQueryPool(self._recorder.commands, queries, 0, count)
            self._recorder.plan(jobs, timestamps, queries)

        clock = self._execute(record, is_alone)
        ticks = vk.ffi.new("uint64_t[]", count)
        if timestamps:
            flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
            vk.vkGetQueryPoolResults(self._device, queries, 0, count, 8 * count, ticks, 8, flags)
        ends = list(itertools.pairwise(itertools.accumulate(counts, initial=0)))
        return lambda: (library.current.seconds(*clock), [list(itertools.pairwise(ticks[a:b])) for a, b in ends])

    def start_load(self, plan: Sequence[int], copies: int) -> Repeater:
        """Record these jobs as the load. Call `end_load` before any of them is released."""

        def record(commands: Any) -> None:
            recorder = Recorder(commands, self._allocations, self._habits)
            recorder.begin(once=False)
            recorder.plan([self._jobs[handle] for handle in plan])
            recorder.end()

        self.load = Repeater(self._device, self._family, record, copies, self._timeout)
        return self.load

    def end_load(self) -> None:
        load, self.load = self.load, None
        if load:
            load.close()

    def close(self) -> None:
        for handle in list(self._jobs):
            self.release(handle)
        for buffer in list(self._allocations):
            self.free(buffer)
        self._owner.close()

    def _own(self, kind: str, info: Any) -> Any:
        return owned(self._owner, self._device, kind, info)

    def _queries(self, count: int) -> Any:
        """A query pool with room for `count` timestamps."""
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

    def _execute(self, record: Callable[[], None], is_alone: bool = False) -> tuple[Any, Any]:
        """Record, submit and wait. Returns the clock's readings at the submit and at the end of the wait."""
        vk.vkResetCommandPool(self._device, self._pool, 0)
        vk.vkResetFences(self._device, 1, self._fences)
        self._recorder.begin(once=True)
        record()
        self._recorder.end()
        info = vk.VkSubmitInfo(pCommandBuffers=[self._recorder.commands])
        pointer, timeout_ns = vk.ffi.addressof(info), int(self._timeout * 1e9)
        amid = None if is_alone else self.load
        if not amid:
            # Only now, so that the GPU is not idle while the commands are recorded.
            self._wait_for_load()
        start = library.current.now()
        result = vk.lib.vkQueueSubmit(self._queue, 1, pointer, self._fences[0])
        if amid and not result:
            amid.follow()
        library.current.while_running()
        result = result or vk.lib.vkWaitForFences(self._device, 1, self._fences, True, timeout_ns)
        end = library.current.now()
        require_success(result, self._timeout)
        return start, end
