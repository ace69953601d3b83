"""The ways in which a program records and submits its dispatches."""

import threading
from concurrent.futures import ThreadPoolExecutor
from struct import pack

import numpy as np
from vulkan_calls import NULL, struct
from vulkan_host import PATIENCE_NS, STORAGE, N, checked, scenario, words


def adder(gpu, name, step):
    """A pipeline that adds `step` in place, its sets, and the buffer, which starts as `words(step)`."""
    pipeline = gpu.pipeline(name, f"INOUT(0, uint, x) void main() {{ x[I] += {step}; }}", [STORAGE])
    x = gpu.buffer(words(step))
    return pipeline, gpu.sets(pipeline, x), x


@scenario()
def indirect(gpu):
    source = """
    layout(local_size_x = 1) in;
    IN(0, uint, size) OUT(1, uint, counts)
    void main() { counts[4] = (size[0] + 63) / 64; counts[5] = 2; counts[6] = 1; }"""
    plan = gpu.pipeline("indirect_plan", source, [STORAGE] * 2)
    source = """
    IN(0, uint, x) OUT(1, uint, y)
    void main() { y[256 * gl_WorkGroupID.y + I] = x[I] * gl_NumWorkGroups.x + gl_WorkGroupID.y; }"""
    pipeline = gpu.pipeline("indirect", source, [STORAGE] * 2)
    size, counts = gpu.buffer(np.uint32([150])), gpu.buffer(np.ones(8, np.uint32), f"{STORAGE} INDIRECT_BUFFER")
    x, y = gpu.buffer(words(1)), gpu.zeros((2, N), np.uint32)
    with gpu.running() as commands:
        gpu.bind(commands, plan, gpu.sets(plan, size, counts))
        gpu.dispatch(commands, 1)
        gpu.bind(commands, pipeline, gpu.sets(pipeline, x, y))
        gpu.vk.CmdDispatchIndirect(commands, counts.handle, 16)
        gpu.barrier(commands)
    return [checked(y.array, (3 * x.array + [[0], [1]]) * (np.arange(N) < 192))]


@scenario()
def resubmitted(gpu):
    pipeline, sets, x = adder(gpu, "resubmitted", 1)
    with gpu.recording(usage=None) as commands:
        gpu.bind(commands, pipeline, sets)
        gpu.dispatch(commands)
    for _ in range(40):
        gpu.submit(commands)
    return [checked(x.array, words(1) + 40)]


@scenario()
def simultaneous(gpu):
    """Six runs: four submissions of one, and one of two."""
    pipeline, sets, x = adder(gpu, "simultaneous", 2)
    with gpu.recording(usage="SIMULTANEOUS_USE") as commands:
        gpu.bind(commands, pipeline, sets)
        gpu.dispatch(commands)
    for count in 1, 1, 2, 1, 1:
        gpu.vk.QueueSubmit(gpu.queues[0].handle, 1, {"pCommandBuffers": [commands] * count}, NULL)
    gpu.vk.QueueWaitIdle(gpu.queues[0].handle)
    return [checked(x.array, words(2) + 6 * 2)]


@scenario()
def secondary(gpu):
    pipeline, sets, x = adder(gpu, "secondary", 3)
    with gpu.recording(gpu.command_buffer(level="SECONDARY"), "SIMULTANEOUS_USE", pInheritanceInfo={}) as inner:
        gpu.bind(inner, pipeline, sets)
        gpu.dispatch(inner)
    for count in 2, 1:
        with gpu.running() as commands:
            for _ in range(count):
                gpu.vk.CmdExecuteCommands(commands, 1, [inner])
                gpu.barrier(commands)
    return [checked(x.array, words(3) + 3 * 3)]


@scenario()
def threads(gpu):
    """`threads_0` to `threads_3` run ten times each."""

    def work(index):
        queue, step = gpu.queues[index % len(gpu.queues)], 10 + index
        pool = gpu.create("CommandPool", queueFamilyIndex=queue.family)
        pipeline, sets, x = adder(gpu, f"threads_{index}", step)
        together.wait(60)
        for _ in range(10):
            with gpu.recording(gpu.command_buffer(pool)) as commands:
                gpu.bind(commands, pipeline, sets)
                gpu.dispatch(commands)
            gpu.submit(commands, queue=queue)
        return checked(x.array, words(step) + 10 * step)

    together = threading.Barrier(4)
    with ThreadPoolExecutor(4) as executor:
        return list(executor.map(work, range(4)))


def on_timeline(gpu, name, step, signalled):
    """Two submissions, of which the first waits for the host's signal and the second for the first."""
    pipeline, sets, x = adder(gpu, name, step)
    kind = struct("SemaphoreTypeCreateInfo", semaphoreType="SEMAPHORE_TYPE_TIMELINE", initialValue=int(signalled))
    timeline = gpu.create("Semaphore", pNext=kind)
    point = {"semaphore": timeline, "stageMask": "PIPELINE_STAGE_ALL_COMMANDS"}
    for value in 1, 2:
        with gpu.recording() as commands:
            gpu.bind(commands, pipeline, sets)
            gpu.dispatch(commands)
        info = {
            "pWaitSemaphoreInfos": [{**point, "value": value}],
            "pCommandBufferInfos": [{"commandBuffer": commands}],
            "pSignalSemaphoreInfos": [{**point, "value": value + 1}],
        }
        gpu.vk.QueueSubmit2(gpu.queues[0].handle, 1, info, NULL)
    if not signalled:
        gpu.vk.SignalSemaphore(gpu.device, {"semaphore": timeline, "value": 1})
    gpu.vk.WaitSemaphores(gpu.device, {"pSemaphores": [timeline], "pValues": [3]}, PATIENCE_NS)
    return [checked(x.array, words(step) + 2 * step)]


@scenario("Vulkan13Features.synchronization2", "Vulkan12Features.timelineSemaphore")
def submit2(gpu):
    return on_timeline(gpu, "submit2", 4, signalled=True)


@scenario("Vulkan13Features.synchronization2", "Vulkan12Features.timelineSemaphore")
def late_signal(gpu):
    """A layer that waits for the work inside vkQueueSubmit2 hangs here."""
    return on_timeline(gpu, "late_signal", 6, signalled=False)


@scenario()
def counter(gpu):
    """The push constant counts from 0 to 199."""
    source = """
    layout(push_constant) uniform Push { uint step; };
    INOUT(0, uint, x)
    void main() { x[I] = 3 * x[I] + step; }"""
    pipeline = gpu.pipeline("counter", source, [STORAGE], push=4)
    expected = words(1)
    sets = gpu.sets(pipeline, x := gpu.buffer(expected))
    pool = gpu.create("CommandPool", queueFamilyIndex=gpu.queues[0].family)
    pair = [gpu.command_buffer(pool) for _ in range(2)]
    for batch in np.arange(200).reshape(10, 2, 10):
        for commands, steps in zip(pair, batch.tolist(), strict=True):
            with gpu.recording(commands):
                for step in steps:
                    gpu.bind(commands, pipeline, sets, pack("I", step))
                    gpu.dispatch(commands)
                    expected = 3 * expected + step
        gpu.submit(*pair)
        gpu.vk.ResetCommandPool(gpu.device, pool, 0)
    return [checked(x.array, expected)]


@scenario()
def launches(gpu):
    """Four groups three times, and two groups five times."""
    pipeline, sets, x = adder(gpu, "launches", 5)
    with gpu.running() as commands:
        gpu.bind(commands, pipeline, sets)
        for groups in 4, 2, 2, 4, 2, 2, 4, 2:
            gpu.dispatch(commands, groups)
    return [checked(x.array, words(5) + 5 * np.repeat([8, 3], N // 2))]


@scenario()
def base(gpu):
    source = "INOUT(0, uint, x) void main() { x[I] += 100 * gl_WorkGroupID.x + 1; }"
    pipeline = gpu.pipeline("base", source, [STORAGE], flags="PIPELINE_CREATE_DISPATCH_BASE")
    x = gpu.buffer(words(1))
    with gpu.running() as commands:
        gpu.bind(commands, pipeline, gpu.sets(pipeline, x))
        gpu.vk.CmdDispatchBase(commands, 1, 0, 0, 2, 1, 1)
        gpu.barrier(commands)
    return [checked(x.array, words(1) + np.repeat([0, 101, 201, 0], 64))]


@scenario()
def abandoned(gpu):
    """Five command buffers that are never submitted come first. It runs three times."""
    pipeline, sets, x = adder(gpu, "abandoned", 6)
    for _ in range(5):
        with gpu.recording(usage=None) as commands:
            gpu.bind(commands, pipeline, sets)
            gpu.dispatch(commands)
    for _ in range(3):
        gpu.run(pipeline, sets)
    return [checked(x.array, words(6) + 3 * 6)]


@scenario()
def sizes(gpu):
    """Every group count from 1 to 40 once, and then 50 and 60 twice each."""
    pipeline = gpu.pipeline("sizes", "INOUT(0, uint, x) void main() { if (I == 0) x[0] += 1; }", [STORAGE])
    with gpu.running() as commands:
        gpu.bind(commands, pipeline, gpu.sets(pipeline, x := gpu.buffer(np.uint32([0]))))
        for groups in *range(1, 41), 50, 60, 50, 60:
            gpu.dispatch(commands, groups)
    return [checked(x.array, 44)]


@scenario()
def labels(gpu):
    """A label begins in one command buffer, and ends in the next."""
    pipeline, sets, x = adder(gpu, "labels", 7)
    with gpu.recording(usage=None) as first:
        gpu.vk.CmdBeginDebugUtilsLabelEXT(first, {"pLabelName": "frame"})
        gpu.bind(first, pipeline, sets)
        gpu.dispatch(first)
    with gpu.recording(usage=None) as second:
        gpu.vk.CmdEndDebugUtilsLabelEXT(second)
    gpu.submit(first, second)
    return [checked(x.array, words(7) + 7)]
