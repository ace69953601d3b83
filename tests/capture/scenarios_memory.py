"""The ways in which a program lays its data out in buffers, and outputs that do not repeat."""

from struct import pack

import numpy as np
from vulkan_host import STORAGE, Buffer, N, checked, floats, scenario, words


@scenario()
def ranges(gpu):
    source = "IN(0, float, a) IN(1, float, b) OUT(2, float, y) void main() { y[I] = a[I] * b[I] + float(a.length()); }"
    pipeline = gpu.pipeline("ranges", source, [STORAGE] * 3)
    expected = floats(1, (8, N))
    arena = gpu.buffer(expected)
    gpu.run(pipeline, gpu.sets(pipeline, *(arena.range(4 * N * row, 4 * N) for row in (6, 1, 3))))
    expected[3] = expected[6] * expected[1] + N
    return [checked(arena.array, expected)]


@scenario()
def overlap(gpu):
    source = """
    IN(0, float, x) OUT(1, float, y) OUT(2, uint, z)
    void main() { y[I] = x[I] / 3.0; z[I] = floatBitsToUint(x[I]) >> 9; }"""
    pipeline = gpu.pipeline("overlap", source, [STORAGE] * 3)
    start = floats(1, (6, N))
    arena = gpu.buffer(start)
    gpu.run(pipeline, gpu.sets(pipeline, *(arena.range(4 * N * row) for row in (1, 2, 4))))
    results = [
        checked(arena.array[2], start[1] / 3),
        checked(arena.array[4].view(np.uint32), start[1].view(np.uint32) >> 9),
        checked(arena.array[[0, 1, 3, 5]], start[[0, 1, 3, 5]], atol=0),
    ]

    source = """
    layout(binding = 0) volatile buffer Whole { uint whole[]; };
    layout(binding = 1) volatile readonly buffer Tail { uint tail[]; };
    OUT(2, uint, y)
    void main() {
        whole[64 + I] = 2 * whole[64 + I] + 1;
        memoryBarrierBuffer();
        y[I] = tail[I] + 5;
    }"""
    pipeline = gpu.pipeline("overlap_read_back", source, [STORAGE] * 3)
    expected = words(2, 64 + N)
    arena, y = gpu.buffer(expected), gpu.zeros(N, np.uint32)
    gpu.run(pipeline, gpu.sets(pipeline, arena, arena.range(256), y))
    expected[64:] = 2 * expected[64:] + 1
    return [*results, checked(arena.array, expected), checked(y.array, expected[64:] + 5)]


@scenario()
def in_place(gpu):
    source = "IN(0, float, x) OUT(1, float, y) void main() { y[I] = x[I] * x[I] - 0.5; }"
    pipeline = gpu.pipeline("in_place", source, [STORAGE] * 2)
    expected = floats(1, (3, N))
    arena = gpu.buffer(expected)
    gpu.run(pipeline, gpu.sets(pipeline, *[arena.range(4 * N, 4 * N)] * 2))
    expected[1] = expected[1] ** 2 - 0.5
    return [checked(arena.array, expected)]


@scenario()
def aliased(gpu):
    source = """
    layout(binding = 0) volatile buffer First { uint first[]; };
    layout(binding = 1) volatile readonly buffer Second { uint second[]; };
    OUT(2, uint, y)
    void main() {
        first[256 + I] += first[I];
        memoryBarrierBuffer();
        y[I] = 3 * second[I];
    }"""
    pipeline = gpu.pipeline("aliased", source, [STORAGE] * 3)
    start = words(1, (2, N))
    first, y = gpu.buffer(start), gpu.zeros(N, np.uint32)
    second = Buffer(gpu.create("Buffer", size=4 * N, usage=f"BUFFER_USAGE_{STORAGE}"), first.memory, first.array[1])
    gpu.vk.BindBufferMemory(gpu.device, second.handle, first.memory, 4 * N)
    gpu.run(pipeline, gpu.sets(pipeline, first, second, y))
    return [checked(first.array, start.cumsum(0)), checked(y.array, 3 * start.sum(0))]


@scenario()
def partial(gpu):
    source = "IN(0, float, x) OUT(1, float, y) void main() { y[2 * I] = -x[I]; }"
    pipeline = gpu.pipeline("partial", source, [STORAGE] * 2)
    expected = floats(2, 2 * N)
    x, y = gpu.buffer(floats(1)), gpu.buffer(expected)
    gpu.run(pipeline, gpu.sets(pipeline, x, y))
    expected[::2] = -x.array
    return [checked(y.array, expected)]


@scenario()
def records(gpu):
    source = """
    struct Particle { vec3 place; uint id; vec2 speed; float mass; };
    IN(0, Particle, before) OUT(1, Particle, after)
    layout(binding = 2) buffer Summary { uint count; float step; vec4 moments[]; };
    void main() {
        Particle one = before[I];
        after[I] = Particle(one.place + step * vec3(one.speed, 0), one.id + 1, one.speed, 2 * one.mass);
        moments[I] = vec4(one.mass * one.place, one.mass);
        atomicAdd(count, 1);
    }"""
    pipeline = gpu.pipeline("records", source, [STORAGE] * 3)
    particle = np.dtype([("place", "f4", 3), ("id", "u4"), ("speed", "f4", 2), ("mass", "f4"), ("padding", "u4")])
    header = np.dtype([("count", "u4"), ("step", "f4"), ("padding", "u4", 2), ("moments", "f4", (N, 4))])
    start = floats(1, 8 * N).view(particle)
    start["id"] = words(2)
    before, after = gpu.buffer(start), gpu.buffer(floats(3, 8 * N).view(particle))
    summary = gpu.buffer(np.array([(7, 0.25, (11, 12), 0)], header))
    gpu.run(pipeline, gpu.sets(pipeline, before, after, summary))
    return [
        checked(after.array["place"], start["place"] + 0.25 * np.c_[start["speed"], np.zeros(N)]),
        checked(after.array["id"], start["id"] + 1),
        checked(after.array["speed"], start["speed"]),
        checked(after.array["mass"], 2 * start["mass"]),
        checked(summary.array["count"], 7 + N),
        checked(summary.array["moments"][0], start["mass"][:, None] * np.c_[start["place"], np.ones(N)]),
    ]


@scenario("Vulkan12Features.bufferDeviceAddress")
def address(gpu):
    source = """
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference) readonly buffer Words { uint values[]; };
    layout(push_constant) uniform Push { Words x; };
    OUT(0, uint, y)
    void main() { y[I] = x.values[I] + I; }"""
    pipeline = gpu.pipeline("address", source, [STORAGE], push=8)
    x, y = gpu.buffer(words(1), "SHADER_DEVICE_ADDRESS"), gpu.zeros(N, np.uint32)
    where = gpu.vk.GetBufferDeviceAddress(gpu.device, {"buffer": x.handle})
    gpu.run(pipeline, gpu.sets(pipeline, y), push=pack("Q", where))
    return [checked(y.array, x.array + np.arange(N))]


@scenario()
def append(gpu):
    source = """
    IN(0, uint, x) INOUT(1, uint, count) OUT(2, uint, kept)
    void main() { if (x[I] % 3 == 0) kept[atomicAdd(count[0], 1)] = x[I]; }"""
    pipeline = gpu.pipeline("append", source, [STORAGE] * 3)
    # Enough workgroups for a software driver's threads to interleave.
    n = 1 << 16
    x, count, kept = gpu.buffer(words(1, n)), gpu.zeros(1, np.uint32), gpu.zeros(n, np.uint32)
    gpu.run(pipeline, gpu.sets(pipeline, x, count, kept), [n // 64])
    return [checked(np.sort(kept.array[: count.array[0]]), np.sort(x.array[x.array % 3 == 0]))]


@scenario("VK_KHR_shader_clock", "ShaderClockFeaturesKHR.shaderSubgroupClock")
def clock(gpu):
    source = """
    #extension GL_ARB_shader_clock : require
    IN(0, uint, x) OUT(1, uint, y) OUT(2, uvec2, readings)
    void main() { y[I] = x[I] + 2; readings[I] = clock2x32ARB(); }"""
    pipeline = gpu.pipeline("clock", source, [STORAGE] * 3)
    x, y, readings = gpu.buffer(words(1)), gpu.zeros(N, np.uint32), gpu.zeros(N, np.uint64)
    gpu.run(pipeline, gpu.sets(pipeline, x, y, readings))
    return [checked(y.array, x.array + 2), checked(readings.array != 0, True)]
