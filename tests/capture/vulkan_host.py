"""What the scenarios of vulkan_program.py share: the first Vulkan device, and short ways to use it."""

import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from vulkan_calls import NULL, WHOLE_SIZE, Calls, constant, ffi, listed, returned, struct

from uvkbench.shader.glsl import compile_glsl

COMPUTE, STAGE = "PIPELINE_BIND_POINT_COMPUTE", "SHADER_STAGE_COMPUTE"
STORAGE, UNIFORM = "STORAGE_BUFFER", "UNIFORM_BUFFER"
PATIENCE_NS = 120 * 10**9
# Four workgroups of the usual size. Offsets are multiples of 256 bytes, which every device allows.
N = 256
PRELUDE = """#version 450
#define I gl_GlobalInvocationID.x
#define IN(b, type, name) layout(binding = b) readonly buffer name##_block { type name[]; };
#define OUT(b, type, name) layout(binding = b) writeonly buffer name##_block { type name[]; };
#define INOUT(b, type, name) layout(binding = b) buffer name##_block { type name[]; };
"""
# The header that brought each extension. An older validation layer passes its handles on wrapped, and crashes.
HEADER_OF = {"VK_EXT_shader_object": 246, "VK_KHR_maintenance5": 260, "VK_KHR_maintenance6": 274}
SCENARIOS = {}


def scenario(*needs):
    """A need is an extension, or a feature such as `Vulkan13Features.maintenance4`."""

    def register(function):
        SCENARIOS[function.__name__] = function, needs
        return function

    return register


def floats(seed, shape=N):
    return np.random.default_rng(seed).uniform(1, 2, shape).astype(np.float32)


def words(seed, shape=N):
    return np.random.default_rng(seed).integers(1, 10_000, shape, np.uint32)


def checked(actual, expected, atol=1e-5):
    """A copy of `actual`, for the digest."""
    actual = np.array(actual)
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=atol)
    else:
        np.testing.assert_array_equal(actual, expected)
    return actual


def spirv(source):
    size = "" if "local_size" in source else "layout(local_size_x = 64) in;\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shader.comp")
        path.write_text(PRELUDE + source + "\n" + size)
        return compile_glsl(path)


def module_info(source):
    code = spirv(source)
    return {"codeSize": len(code), "pCode": code}


class Queue(NamedTuple):
    handle: Any
    family: int
    lock: Any


class Buffer(NamedTuple):
    handle: Any
    memory: Any
    array: np.ndarray

    def range(self, offset=0, size=WHOLE_SIZE):
        return {"buffer": self.handle, "offset": offset, "range": size}


class SetLayout(NamedTuple):
    handle: Any
    bindings: list


class Layout(NamedTuple):
    handle: Any
    sets: list


class Pipeline(NamedTuple):
    handle: Any
    layout: Layout
    module: Any


def write(target, binding, kind, resources, element=0):
    """A VkWriteDescriptorSet of buffers, their ranges, VkDescriptorImageInfos or buffer views."""
    resources = resources if isinstance(resources, list) else [resources]
    member = "pTexelBufferView" if "TEXEL" in kind else "pBufferInfo" if "BUFFER" in kind else "pImageInfo"
    return {
        "dstSet": target,
        "dstBinding": binding,
        "dstArrayElement": element,
        "descriptorCount": len(resources),
        "descriptorType": f"DESCRIPTOR_TYPE_{kind}",
        member: [one.range() if isinstance(one, Buffer) else one for one in resources],
    }


def writes(target, layout, resources):
    """One write for each binding, in order. None skips a binding."""
    return [
        write(target, one["binding"], one["descriptorType"].removeprefix("DESCRIPTOR_TYPE_"), resource)
        for one, resource in zip(layout.bindings, resources, strict=True)
        if resource is not None
    ]


class Gpu:
    def __init__(self):
        self.vk = vk = Calls()
        application = {"pApplicationName": "vulkan_program", "apiVersion": 1 << 22 | 3 << 12}
        info = {"pApplicationInfo": application, "ppEnabledExtensionNames": ["VK_EXT_debug_utils"]}
        vk.instance = returned("Instance", vk.CreateInstance, info, NULL)
        self.physical = listed("PhysicalDevice", vk.EnumeratePhysicalDevices, vk.instance)[0]
        self.objects = []

    def properties(self, version):
        found = struct(f"PhysicalDeviceVulkan{version}Properties")
        self.vk.GetPhysicalDeviceProperties2(self.physical, struct("PhysicalDeviceProperties2", pNext=found))
        return found

    def has(self, need):
        for layer in listed("LayerProperties", self.vk.EnumerateDeviceLayerProperties, self.physical):
            if b"validation" in ffi.string(layer.layerName) and layer.specVersion & 0xFFF < HEADER_OF.get(need, 0):
                return False
        if need.startswith("VK_"):
            found = listed("ExtensionProperties", self.vk.EnumerateDeviceExtensionProperties, self.physical, NULL)
            return any(ffi.string(one.extensionName).decode() == need for one in found)
        group, feature = need.split(".")
        further = NULL if group == "Features" else struct(f"PhysicalDevice{group}")
        self.vk.GetPhysicalDeviceFeatures2(self.physical, core := struct("PhysicalDeviceFeatures2", pNext=further))
        return bool(getattr(further or core.features, feature))

    def open(self, needs):
        """Only what is needed is enabled, so that a layer cannot lean on more."""
        vk, groups, chain = self.vk, {}, NULL
        for group, feature in (need.split(".") for need in needs if "." in need):
            groups.setdefault(group, {})[feature] = 1
        core = groups.pop("Features", {})
        for group, features in groups.items():
            chain = struct(f"PhysicalDevice{group}", pNext=chain, **features)
        families = listed("QueueFamilyProperties", vk.GetPhysicalDeviceQueueFamilyProperties, self.physical)
        counts = {at: one.queueCount for at, one in enumerate(families) if one.queueFlags & constant("QUEUE_COMPUTE")}
        info = {
            "pNext": chain,
            "pQueueCreateInfos": [{"queueFamilyIndex": at, "pQueuePriorities": [1.0] * n} for at, n in counts.items()],
            "ppEnabledExtensionNames": sorted({need for need in needs if need.startswith("VK_")}),
            "pEnabledFeatures": core,
        }
        self.device = vk.device = returned("Device", vk.CreateDevice, self.physical, info, NULL)
        self.queues = [
            Queue(returned("Queue", vk.GetDeviceQueue, self.device, family, index), family, threading.Lock())
            for family, count in counts.items()
            for index in range(count)
        ]
        self.pool = self.create("CommandPool", queueFamilyIndex=self.queues[0].family)

    def close(self):
        for _, handle in self.objects[::-1]:
            self.destroy(handle)
        self.vk.DestroyDevice(self.device, NULL)
        self.vk.DestroyInstance(self.vk.instance, NULL)

    def own(self, destroy, handle):
        self.objects.append((destroy, handle))
        return handle

    def create(self, kind, **info):
        handle = returned(kind, getattr(self.vk, f"Create{kind}"), self.device, info, NULL)
        return self.own(getattr(self.vk, f"Destroy{kind}"), handle)

    def destroy(self, *handles):
        for handle in handles:
            at = next(at for at, (_, other) in enumerate(self.objects) if other is handle)
            self.objects.pop(at)[0](self.device, handle, NULL)

    def name(self, kind, handle, name):
        number = int(ffi.cast("uint64_t", handle))
        info = {"objectType": f"OBJECT_TYPE_{kind}", "objectHandle": number, "pObjectName": name}
        self.vk.SetDebugUtilsObjectNameEXT(self.device, info)

    def allocate(self, needed, flags=0, chain=NULL):
        found = returned("PhysicalDeviceMemoryProperties", self.vk.GetPhysicalDeviceMemoryProperties, self.physical)
        allowed = [at for at in range(found.memoryTypeCount) if needed.memoryTypeBits >> at & 1]
        index = next(at for at in allowed if found.memoryTypes[at].propertyFlags & flags == flags)
        info = {"pNext": chain, "allocationSize": needed.size, "memoryTypeIndex": index}
        return self.own(self.vk.FreeMemory, returned("DeviceMemory", self.vk.AllocateMemory, self.device, info, NULL))

    def buffer(self, contents, usage=STORAGE, chain=NULL):
        """It stays mapped, as its `array`."""
        flags = "|".join(f"BUFFER_USAGE_{one}" for one in usage.split()) or 0
        handle = self.create("Buffer", pNext=chain, size=contents.nbytes, usage=flags)
        needed = returned("MemoryRequirements", self.vk.GetBufferMemoryRequirements, self.device, handle)
        address = struct("MemoryAllocateFlagsInfo", flags="MEMORY_ALLOCATE_DEVICE_ADDRESS")
        visible = constant("MEMORY_PROPERTY_HOST_VISIBLE|MEMORY_PROPERTY_HOST_COHERENT")
        memory = self.allocate(needed, visible, address if "ADDRESS" in usage else NULL)
        self.vk.BindBufferMemory(self.device, handle, memory, 0)
        self.vk.MapMemory(self.device, memory, 0, WHOLE_SIZE, 0, mapped := ffi.new("void**"))
        array = np.frombuffer(ffi.buffer(mapped[0], contents.nbytes), contents.dtype).reshape(contents.shape)
        array[...] = contents
        return Buffer(handle, memory, array)

    def zeros(self, shape=N, dtype=np.float32, usage=STORAGE):
        return self.buffer(np.zeros(shape, dtype), usage)

    def set_layout(self, bindings, **info):
        """A list, or a dict by binding number, of descriptor types or of (type, further members)."""
        entries = []
        for number, entry in bindings.items() if isinstance(bindings, dict) else enumerate(bindings):
            kind, further = entry if isinstance(entry, tuple) else (entry, {})
            usual = {"descriptorType": f"DESCRIPTOR_TYPE_{kind}", "descriptorCount": 1, "stageFlags": STAGE}
            entries.append({"binding": number, **usual, **further})
        return SetLayout(self.create("DescriptorSetLayout", pBindings=entries, **info), entries)

    def layout(self, *sets, push=0):
        sets = [one if isinstance(one, SetLayout) else self.set_layout(one) for one in sets]
        ranges = [{"stageFlags": STAGE, "size": push}] if push else []
        handles = [one.handle for one in sets]
        return Layout(self.create("PipelineLayout", pSetLayouts=handles, pPushConstantRanges=ranges), sets)

    def pipeline(self, name, source, *sets, push=0, flags=0, inline=False, stage=()):
        layout, stage = self.layout(*sets, push=push), dict(stage)
        if inline:
            module, stage["pNext"] = NULL, struct("ShaderModuleCreateInfo", **module_info(source))
        else:
            module = self.create("ShaderModule", **module_info(source))
        stage |= {"stage": STAGE, "module": module, "pName": "main"}
        info = {"flags": flags, "stage": stage, "layout": layout.handle}
        handle = returned("Pipeline", self.vk.CreateComputePipelines, self.device, NULL, 1, info, NULL)
        self.name("PIPELINE", self.own(self.vk.DestroyPipeline, handle), name)
        return Pipeline(handle, layout, module)

    def descriptor_set(self, layout, *resources, pool_flags=0):
        """A pool for each set, so that threads share none."""
        sizes = [{"type": one["descriptorType"], "descriptorCount": one["descriptorCount"]} for one in layout.bindings]
        pool = self.create("DescriptorPool", flags=pool_flags, maxSets=1, pPoolSizes=sizes)
        info = {"descriptorPool": pool, "pSetLayouts": [layout.handle]}
        handle = returned("DescriptorSet", self.vk.AllocateDescriptorSets, self.device, info)
        if resources:
            self.update(writes(handle, layout, resources))
        return handle

    def sets(self, pipeline, *resources):
        """The sets of a pipeline that has only one."""
        return [self.descriptor_set(pipeline.layout.sets[0], *resources)]

    def update(self, changes, copies=()):
        self.vk.UpdateDescriptorSets(self.device, len(changes), changes, len(copies), list(copies))

    def command_buffer(self, pool=None, level="PRIMARY"):
        info = {"commandPool": pool or self.pool, "level": f"COMMAND_BUFFER_LEVEL_{level}", "commandBufferCount": 1}
        return returned("CommandBuffer", self.vk.AllocateCommandBuffers, self.device, info)

    @contextmanager
    def recording(self, commands=None, usage="ONE_TIME_SUBMIT", **info):
        commands = commands or self.command_buffer()
        self.vk.BeginCommandBuffer(commands, {"flags": f"COMMAND_BUFFER_USAGE_{usage}" if usage else 0, **info})
        yield commands
        self.vk.EndCommandBuffer(commands)

    @contextmanager
    def running(self):
        with self.recording() as commands:
            yield commands
        self.submit(commands)

    def submit(self, *commands, queue=None):
        """It waits for a fence, and leaves the queue to other threads meanwhile."""
        queue = queue or self.queues[0]
        fence = returned("Fence", self.vk.CreateFence, self.device, {}, NULL)
        with queue.lock:
            self.vk.QueueSubmit(queue.handle, 1, {"pCommandBuffers": list(commands)}, fence)
        self.vk.WaitForFences(self.device, 1, [fence], 1, PATIENCE_NS)
        self.vk.DestroyFence(self.device, fence, NULL)

    def bind(self, commands, pipeline, sets=(), push=b"", offsets=()):
        layout = pipeline.layout.handle
        self.vk.CmdBindPipeline(commands, COMPUTE, pipeline.handle)
        if sets:
            self.vk.CmdBindDescriptorSets(commands, COMPUTE, layout, 0, len(sets), sets, len(offsets), list(offsets))
        if push:
            self.vk.CmdPushConstants(commands, layout, STAGE, 0, len(push), push)

    def barrier(self, commands):
        """From shaders to shaders, indirect counts and the host."""
        after = "ACCESS_SHADER_READ|ACCESS_SHADER_WRITE|ACCESS_INDIRECT_COMMAND_READ|ACCESS_HOST_READ"
        barrier = {"srcAccessMask": "ACCESS_SHADER_WRITE", "dstAccessMask": after}
        source = "PIPELINE_STAGE_COMPUTE_SHADER"
        target = f"{source}|PIPELINE_STAGE_DRAW_INDIRECT|PIPELINE_STAGE_HOST"
        self.vk.CmdPipelineBarrier(commands, source, target, 0, 1, barrier, 0, NULL, 0, NULL)

    def dispatch(self, commands, x=N // 64, y=1, z=1):
        self.vk.CmdDispatch(commands, x, y, z)
        self.barrier(commands)

    def run(self, pipeline, sets, groups=(N // 64,), push=b"", offsets=()):
        with self.running() as commands:
            self.bind(commands, pipeline, sets, push, offsets)
            self.dispatch(commands, *groups)
