"""The ways in which a program gives a shader its code, constants and descriptors."""

from struct import pack

import numpy as np
from plain_shader import DECLARATIONS
from vulkan_calls import NULL, constant, ffi, returned, struct
from vulkan_host import COMPUTE, STAGE, STORAGE, UNIFORM, N, checked, floats, scenario, spirv, words, write, writes


def specialisation(*constants):
    """From (id, bytes)."""
    entries, data = [], b""
    for number, value in constants:
        entries.append({"constantID": number, "offset": len(data), "size": len(value)})
        data += value
    return {"pMapEntries": entries, "dataSize": len(data), "pData": data}


@scenario()
def plain(gpu):
    source = (
        DECLARATIONS
        + """
    void main() {
        if (I >= n) return;
        float value = GAIN * scale * x[I] + float(shift * STEP) + pair.x * pair.y + weights[pick];
        y[I] = NEGATE ? -value : value;
    }"""
    )
    constants = specialisation((7, pack("i", 2)), (0, pack("I", 32)), (1, pack("f", 1.5)), (2, pack("I", 1)))
    stage = {"pSpecializationInfo": constants}
    pipeline = gpu.pipeline("plain", source, [STORAGE, STORAGE, UNIFORM], push=24, stage=stage)
    x, y = gpu.buffer(floats(1, 1000)), gpu.zeros(1000)
    settings = gpu.buffer(np.frombuffer(pack("4fI12x", 10, 20, 30, 40, 2), np.uint8), UNIFORM)
    gpu.run(pipeline, gpu.sets(pipeline, x, y, settings), [32], pack("Ifi4x2f", 1000, 0.75, -3, 0.5, 5))
    return [checked(y.array, -(1.5 * 0.75 * x.array - 6 + 2.5 + 30))]


@scenario()
def run_on(gpu):
    source = """
    IN(0, uint, a)
    layout(binding = 2) readonly buffer Many { uint values[]; } many[3];
    OUT(5, uint, y)
    layout(set = 1, binding = 1) readonly buffer B { uint b[]; };
    layout(set = 1, binding = 2) readonly buffer C { uint c[]; };
    void main() {
        y[I] = a[I] + 2 * many[0].values[I] + 3 * many[1].values[I] + 5 * many[2].values[I] + 7 * b[I] + 11 * c[I];
    }"""
    first = {5: STORAGE, 0: STORAGE, 2: (STORAGE, {"descriptorCount": 3})}
    pipeline = gpu.pipeline("run_on", source, first, {1: STORAGE, 2: STORAGE})
    inputs, y = [gpu.buffer(words(seed)) for seed in range(6)], gpu.zeros(N, np.uint32)
    sets = [gpu.descriptor_set(layout) for layout in pipeline.layout.sets]
    spare = gpu.descriptor_set(gpu.set_layout([(STORAGE, {"descriptorCount": 3})]), [y, *inputs[4:]])
    copy = {"srcSet": spare, "srcArrayElement": 1, "dstSet": sets[1], "dstBinding": 1, "descriptorCount": 2}
    gpu.update([write(sets[0], 0, STORAGE, [*inputs[:4], y])], [copy])
    # A copy is of the descriptors as they were.
    gpu.update([write(spare, 0, STORAGE, inputs[:3])])
    gpu.run(pipeline, sets)
    return [checked(y.array, sum(k * one.array for k, one in zip([1, 2, 3, 5, 7, 11], inputs, strict=True)))]


def template_and_data(gpu, entries, **info):
    """Entries are (binding, type, offset, stride, ranges). The bytes between the descriptors are junk."""
    data, described = bytearray(b"\xee" * 512), []
    for binding, kind, offset, stride, ranges in entries:
        where = {"dstBinding": binding, "offset": offset, "stride": stride}
        described.append({**where, "descriptorType": f"DESCRIPTOR_TYPE_{kind}", "descriptorCount": len(ranges)})
        for index, one in enumerate(ranges):
            descriptor, at = ffi.buffer(struct("DescriptorBufferInfo", **one))[:], offset + index * stride
            data[at : at + len(descriptor)] = descriptor
    return gpu.create("DescriptorUpdateTemplate", pDescriptorUpdateEntries=described, **info), bytes(data)


@scenario()
def template(gpu):
    source = """
    layout(binding = 0) readonly buffer Pair { float values[]; } pair[2];
    layout(binding = 1) uniform Settings { vec4 weights; };
    OUT(3, float, y)
    void main() { y[I] = weights.y * pair[0].values[I] - weights.w * pair[1].values[I]; }"""
    pipeline = gpu.pipeline("template", source, {0: (STORAGE, {"descriptorCount": 2}), 1: UNIFORM, 3: STORAGE})
    a, b, y = gpu.buffer(floats(1)), gpu.buffer(floats(2, N + 64)), gpu.zeros()
    weights = gpu.buffer(floats(3, 4), UNIFORM)
    entries = [
        (3, STORAGE, 8, 0, [y.range()]),
        (0, STORAGE, 104, 56, [a.range(), b.range(256)]),
        (1, UNIFORM, 136, 72, [weights.range()]),
    ]
    handle, data = template_and_data(gpu, entries, descriptorSetLayout=pipeline.layout.sets[0].handle)
    sets = gpu.sets(pipeline)
    gpu.vk.UpdateDescriptorSetWithTemplate(gpu.device, sets[0], handle, data)
    gpu.run(pipeline, sets)
    return [checked(y.array, weights.array[1] * a.array - weights.array[3] * b.array[64:])]


@scenario("VK_KHR_push_descriptor")
def push_descriptors(gpu):
    source = "IN(0, uint, a) IN(1, uint, b) OUT(2, uint, y) void main() { y[I] = %d * a[I] + b[I]; }"
    pushed = gpu.set_layout([STORAGE] * 3, flags="DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR")
    first = gpu.pipeline("push_descriptors", source % 3, pushed)
    second = gpu.pipeline("push_descriptors_template", source % 5, pushed)
    a, b, y, z = (gpu.buffer(words(seed)) for seed in range(4))
    handle, data = template_and_data(
        gpu,
        [(at, STORAGE, 16 + 40 * at, 40, [one.range()]) for at, one in enumerate([y, a, z])],
        templateType="DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR",
        descriptorSetLayout=pushed.handle,
        pipelineBindPoint=COMPUTE,
        pipelineLayout=second.layout.handle,
    )
    with gpu.running() as commands:
        gpu.bind(commands, first)
        # The second push keeps what it does not replace.
        for changes in writes(NULL, pushed, [a, a, y]), writes(NULL, pushed, [None, b, None]):
            gpu.vk.CmdPushDescriptorSetKHR(commands, COMPUTE, first.layout.handle, 0, len(changes), changes)
        gpu.dispatch(commands)
        gpu.bind(commands, second)
        gpu.vk.CmdPushDescriptorSetWithTemplateKHR(commands, handle, second.layout.handle, 0, data)
        gpu.dispatch(commands)
    return [checked(y.array, 3 * a.array + b.array), checked(z.array, 5 * y.array + a.array)]


@scenario()
def dynamic_offsets(gpu):
    source = """
    layout(binding = 0) uniform Scale { float scale; };
    IN(1, float, fixed_place) IN(2, float, x)
    layout(set = 1, binding = 0) writeonly buffer Y { float y[]; };
    layout(set = 1, binding = 3) uniform Shift { float shift; };
    void main() { y[I] = scale * x[I] + shift + fixed_place[I]; }"""
    storage, uniform = f"{STORAGE}_DYNAMIC", f"{UNIFORM}_DYNAMIC"
    # Offsets go by binding number, not by the order in the layout.
    pipeline = gpu.pipeline("dynamic_offsets", source, {2: storage, 1: STORAGE, 0: uniform}, {0: storage, 3: uniform})
    settings, fixed = gpu.buffer(floats(1), UNIFORM), gpu.buffer(floats(2))
    x, y = gpu.buffer(floats(3, 4 * N)), gpu.zeros(3 * N)
    sets = [
        gpu.descriptor_set(pipeline.layout.sets[0], x.range(256, 4 * N), fixed, settings.range(0, 16)),
        gpu.descriptor_set(pipeline.layout.sets[1], y.range(0, 4 * N), settings.range(256, 16)),
    ]
    gpu.run(pipeline, sets, offsets=[256, 2048, 1024, 512])
    expected = np.zeros(3 * N)
    expected[N : 2 * N] = settings.array[64] * x.array[576 : 576 + N] + settings.array[192] + fixed.array
    return [checked(y.array, expected)]


@scenario("Vulkan13Features.maintenance4")
def destroyed(gpu):
    source = "IN(0, uint, x) OUT(2, uint, y) void main() { y[I] = x[I] ^ 0x5a5a; }"
    # Mesa 22's lavapipe touches the freed buffer of a stale descriptor, unless that is for another stage.
    fragile = ffi.string(gpu.properties(12).driverInfo).startswith(b"Mesa 22.")
    bindings = [STORAGE, (STORAGE, {"stageFlags": "SHADER_STAGE_VERTEX" if fragile else STAGE}), STORAGE]
    pipeline = gpu.pipeline("destroyed", source, bindings)
    gpu.destroy(pipeline.module, pipeline.layout.sets[0].handle, pipeline.layout.handle)
    # Its new handles may well be the old ones.
    pipeline = pipeline._replace(layout=gpu.layout(bindings))
    x, stale, y = (gpu.buffer(words(seed)) for seed in range(3))
    sets = gpu.sets(pipeline, x, stale, y)
    gpu.destroy(pipeline.layout.sets[0].handle, stale.handle, stale.memory)
    with gpu.recording() as commands:
        gpu.bind(commands, pipeline, sets)
        gpu.dispatch(commands)
    gpu.destroy(pipeline.layout.handle)
    gpu.submit(commands)
    return [checked(y.array, x.array ^ 0x5A5A)]


@scenario(
    "Vulkan12Features.descriptorBindingStorageBufferUpdateAfterBind",
    "Vulkan12Features.descriptorBindingPartiallyBound",
    "Vulkan12Features.runtimeDescriptorArray",
    "Features.shaderStorageBufferArrayDynamicIndexing",
)
def bindless(gpu):
    source = """
    #extension GL_EXT_nonuniform_qualifier : require
    layout(push_constant) uniform Push { uint source, target; };
    layout(binding = 0) buffer Heap { uint values[]; } heap[];
    void main() { heap[target].values[I] = 9 * heap[source].values[I]; }"""
    flags = "DESCRIPTOR_BINDING_UPDATE_AFTER_BIND|DESCRIPTOR_BINDING_PARTIALLY_BOUND"
    layout = gpu.set_layout(
        [(STORAGE, {"descriptorCount": 8})],
        flags="DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL",
        pNext=struct("DescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=[flags]),
    )
    pipeline = gpu.pipeline("bindless", source, layout, push=8)
    decoy, x, y = (gpu.buffer(words(seed)) for seed in range(3))
    heap = gpu.descriptor_set(layout, pool_flags="DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND")
    gpu.update([write(heap, 0, STORAGE, decoy, element=5), write(heap, 0, STORAGE, y, element=2)])
    with gpu.recording() as commands:
        gpu.bind(commands, pipeline, [heap], pack("2I", 5, 2))
        gpu.dispatch(commands)
    gpu.update([write(heap, 0, STORAGE, x, element=5)])
    gpu.submit(commands)
    return [checked(y.array, 9 * x.array)]


@scenario("Vulkan13Features.subgroupSizeControl", "Vulkan13Features.computeFullSubgroups")
def subgroup_size(gpu):
    source = """
    #extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 128) in;
    IN(0, uint, x) OUT(1, uvec2, y)
    void main() {
        uint at = 128 * gl_WorkGroupID.x + gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
        y[at] = uvec2(subgroupAdd(x[at]), gl_SubgroupSize);
    }"""
    limits = gpu.properties(13)
    if not limits.requiredSubgroupSizeStages & constant(STAGE):
        return None
    size = limits.minSubgroupSize
    required = struct("PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=size)
    full = {"flags": "PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS", "pNext": required}
    pipeline = gpu.pipeline("subgroup_size", source, [STORAGE] * 2, stage=full)
    x, y = gpu.buffer(words(1)), gpu.zeros((N, 2), np.uint32)
    gpu.run(pipeline, gpu.sets(pipeline, x, y), [N // 128])
    return [checked(y.array[:, 0], x.array.reshape(-1, size).sum(1).repeat(size)), checked(y.array[:, 1], size)]


@scenario("VK_EXT_shader_object", "ShaderObjectFeaturesEXT.shaderObject")
def shader_object(gpu):
    code = spirv("""
    layout(constant_id = 0) const uint FACTOR = 1;
    layout(push_constant) uniform Push { uint shift; };
    IN(0, uint, x) OUT(1, uint, y)
    void main() { y[I] = FACTOR * x[I] + shift; }""")
    layout = gpu.layout([STORAGE] * 2, push=4)
    info = {
        "stage": STAGE,
        "codeType": "SHADER_CODE_TYPE_SPIRV_EXT",
        "codeSize": len(code),
        "pCode": code,
        "pName": "main",
        "pSetLayouts": [layout.sets[0].handle],
        "pPushConstantRanges": [{"stageFlags": STAGE, "size": 4}],
        "pSpecializationInfo": specialisation((0, pack("I", 13))),
    }
    shader = gpu.own(gpu.vk.DestroyShaderEXT, returned("ShaderEXT", gpu.vk.CreateShadersEXT, gpu.device, 1, info, NULL))
    gpu.name("SHADER_EXT", shader, "shader_object")
    x, y = gpu.buffer(words(1)), gpu.zeros(N, np.uint32)
    sets = [gpu.descriptor_set(layout.sets[0], x, y)]
    with gpu.running() as commands:
        gpu.vk.CmdBindShadersEXT(commands, 1, [STAGE], [shader])
        gpu.vk.CmdBindDescriptorSets(commands, COMPUTE, layout.handle, 0, 1, sets, 0, NULL)
        gpu.vk.CmdPushConstants(commands, layout.handle, STAGE, 0, 4, pack("I", 17))
        gpu.dispatch(commands)
    return [checked(y.array, 13 * x.array + 17)]


@scenario(
    "VK_KHR_maintenance5",
    "VK_KHR_maintenance6",
    "Maintenance5FeaturesKHR.maintenance5",
    "Maintenance6FeaturesKHR.maintenance6",
)
def maintenance(gpu):
    source = """
    layout(push_constant) uniform Push { uint factor, shift; };
    IN(0, uint, x) OUT(1, uint, y)
    void main() { y[I] = factor * (x[I] + shift); }"""
    pipeline = gpu.pipeline("maintenance", source, [STORAGE] * 2, push=8, inline=True)
    # cffi cannot read the 64-bit flags. This one has the value of its older twin.
    usage = struct("BufferUsageFlags2CreateInfoKHR", usage="BUFFER_USAGE_STORAGE_BUFFER")
    x, y = (gpu.buffer(words(seed), usage="", chain=usage) for seed in range(2))
    common = {"layout": pipeline.layout.handle, "stageFlags": STAGE}
    with gpu.running() as commands:
        gpu.bind(commands, pipeline)
        gpu.vk.CmdBindDescriptorSets2KHR(commands, {**common, "pDescriptorSets": gpu.sets(pipeline, x, y)})
        for offset, value in (4, 21), (0, 6):
            gpu.vk.CmdPushConstants2KHR(commands, {**common, "offset": offset, "size": 4, "pValues": pack("I", value)})
        gpu.dispatch(commands)
    return [checked(y.array, 6 * (x.array + 21))]


@scenario()
def spare(gpu):
    """The binding has a descriptor more than the shader declares, and that one's memory is gone."""
    source = "layout(binding = 0) buffer B { uint values[]; } x[1]; void main() { x[0].values[I] += 1; }"
    pipeline = gpu.pipeline("spare", source, [(STORAGE, {"descriptorCount": 2})])
    x, unused = gpu.buffer(words(1)), gpu.zeros(1 << 22)
    sets = gpu.sets(pipeline, [x, unused])
    gpu.destroy(unused.memory)
    gpu.run(pipeline, sets)
    return [checked(x.array, words(1) + 1)]
