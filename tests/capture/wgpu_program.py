"""A wgpu program with labelled WGSL kernels. It checks each result against NumPy, and prints a digest of it."""

import hashlib
from struct import pack

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

SAXPY = """
struct Settings { n: u32, a: f32 }
@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < settings.n { y[id.x] += settings.a * x[id.x]; }
}"""

MATMUL = """
const N = 64u;
const TILE = 8u;
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
var<workgroup> rows: array<array<f32, TILE>, TILE>;
var<workgroup> columns: array<array<f32, TILE>, TILE>;
@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) at: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < N; start += TILE) {
        rows[at.y][at.x] = a[id.y * N + start + at.x];
        columns[at.y][at.x] = b[(start + at.y) * N + id.x];
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) { sum += rows[at.y][k] * columns[k][at.x]; }
        workgroupBarrier();
    }
    c[id.y * N + id.x] = sum;
}"""

REDUCE = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, 64>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u,
        @builtin(num_workgroups) groups: vec3u) {
    var sum = 0.0;
    for (var i = 64u * group.x + lane; i < arrayLength(&x); i += 64u * groups.x) { sum += x[i]; }
    partial[lane] = sum;
    for (var half = 32u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if lane < half { partial[lane] += partial[lane + half]; }
    }
    if lane == 0u { sums[group.x] = partial[0]; }
}"""

HISTOGRAM = """
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&x) { atomicAdd(&bins[x[id.x] % 32u], 1u); }
}"""

PLAN = """
@group(0) @binding(0) var<storage, read> size: u32;
@group(0) @binding(1) var<storage, read_write> groups: array<u32, 3>;
@compute @workgroup_size(1)
fn main() { groups = array((size + 63u) / 64u, 1u, 1u); }"""

SQUARE = """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= x[id.x]; }"""

BLUR = """
@group(0) @binding(0) var sharp: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_storage_2d<rgba8unorm, write>;
@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let last = vec2i(textureDimensions(sharp)) - 1;
    var sum = vec4f();
    for (var i = 0; i < 9; i++) {
        sum += textureLoad(sharp, clamp(vec2i(id.xy) + vec2i(i % 3, i / 3) - 1, vec2i(), last), 0);
    }
    textureStore(blurred, id.xy, sum / 9.0);
}"""

# Without this flag wgpu keeps its labels from the driver.
set_instance_extras(flags=["Debug"])
device = wgpu.gpu.request_adapter_sync().request_device_sync()
random = np.random.default_rng(1)


def buffer(data, usage="STORAGE|COPY_SRC"):
    return device.create_buffer_with_data(data=data, usage=usage)


def read(source, dtype):
    return np.frombuffer(device.queue.read_buffer(source), dtype)


def pipeline(label, code):
    stage = {"module": device.create_shader_module(code=code), "entry_point": "main"}
    return device.create_compute_pipeline(label=label, layout="auto", compute=stage)


def run(*steps):
    """Each step is a pipeline, its resources, and its group counts or the buffer that holds them."""
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    for kernel, resources, groups in steps:
        resources = [{"buffer": one} if isinstance(one, wgpu.GPUBuffer) else one for one in resources]
        entries = [{"binding": at, "resource": one} for at, one in enumerate(resources)]
        compute.set_pipeline(kernel)
        compute.set_bind_group(0, device.create_bind_group(layout=kernel.get_bind_group_layout(0), entries=entries))
        if isinstance(groups, wgpu.GPUBuffer):
            compute.dispatch_workgroups_indirect(groups, 0)
        else:
            compute.dispatch_workgroups(*groups)
    compute.end()
    device.queue.submit([encoder.finish()])


def saxpy():
    n = 10_007
    x, start = random.random((2, n), np.float32)
    y = buffer(start)
    run((pipeline("saxpy", SAXPY), [buffer(pack("If", n, 0.75), "UNIFORM"), buffer(x), y], [-(-n // 64)]))
    return read(y, np.float32), 0.75 * x + start


def matmul():
    a, b = random.random((2, 64, 64), np.float32)
    c = buffer(np.zeros_like(a))
    run((pipeline("matmul", MATMUL), [buffer(a), buffer(b), c], [8, 8]))
    return read(c, np.float32), (a @ b).ravel()


def reduce():
    x = random.random(20_011, np.float32)
    kernel, sums, total = pipeline("reduce", REDUCE), buffer(bytes(4 * 16)), buffer(bytes(4))
    run((kernel, [buffer(x), sums], [16]), (kernel, [sums, total], [1]))
    return read(total, np.float32), x.sum(dtype=np.float64)


def histogram():
    x, bins = random.integers(0, 1000, 5000, np.uint32), buffer(bytes(4 * 32))
    run((pipeline("histogram", HISTOGRAM), [buffer(x), bins], [-(-x.size // 64)]))
    return read(bins, np.uint32), np.bincount(x % 32)


def indirect():
    start = random.integers(2, 200, 1024, np.uint32)
    x, groups = buffer(start), buffer(bytes(12), "STORAGE|INDIRECT")
    plan = pipeline("plan", PLAN), [buffer(pack("I", 600)), groups], [1]
    run(plan, (pipeline("square", SQUARE), [x], groups))
    return read(x, np.uint32), np.r_[start[:640] ** 2, start[640:]]


def blur():
    pixels, size, rows = random.integers(0, 256, (32, 64, 4), np.uint8), (64, 32, 1), {"bytes_per_row": 256}
    sharp = device.create_texture(size=size, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
    blurred = device.create_texture(size=size, format="rgba8unorm", usage="STORAGE_BINDING|COPY_SRC")
    device.queue.write_texture({"texture": sharp}, pixels, rows, size)
    run((pipeline("blur", BLUR), [sharp.create_view(), blurred.create_view()], [8, 4]))
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge")
    means = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1)).mean((3, 4))
    return np.frombuffer(device.queue.read_texture({"texture": blurred}, rows, size), np.uint8), means.ravel()


if __name__ == "__main__":
    for job in saxpy, matmul, reduce, histogram, indirect, blur:
        result, expected = job()
        # A driver may round a mean to either neighbouring byte.
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1 if job is blur else 0)
        print(f"{job.__name__}: {hashlib.sha256(result).hexdigest()[:16]}", flush=True)
