"""Inputs with equal contents are still different memory, or a kernel would read too little and seem too fast."""

import numpy as np
import pytest
from own_shaders import write_shader

from uvkbench import Dispatch, Input, Kernel, Output, measure, random_floats
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import matmul, rms_norm

N = 256
SUM = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float a[256]; };
layout(binding = 1) readonly buffer B { float b[256]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
void main() { y[gl_GlobalInvocationID.x] = a[gl_GlobalInvocationID.x] + b[gl_GlobalInvocationID.x]; }
"""


def ones():
    return np.ones(N, np.float32)


def footprint(*steps):
    return sum(buffer.size for buffer in Program(Kernel(*steps)).job.buffers) // (4 * N)


@pytest.fixture
def summing(tmp_path):
    shader = write_shader(tmp_path, SUM)
    return lambda a, b, **output: Dispatch(shader, [a, b, Output(N, **output)], groups=N // 64)


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (ones(), ones()),
        lambda: (random_floats(N), random_floats(N)),
        lambda: (Input(ones(), host_visible=True), Input(ones(), host_visible=True)),
        lambda: tuple(np.ones((2, N), np.float32)),
        lambda: (ones().astype(">f4"), ones().astype(">f4")),
        lambda: ({"a": ones()}, {"b": ones()}),
    ],
    ids=["arrays", "one seed", "host memory", "rows of one array", "other byte order", "blocks"],
)
def test_equal_inputs_get_a_buffer_each(summing, pair):
    assert footprint(summing(*pair())) == 3


@pytest.mark.parametrize("make", [ones, lambda: random_floats(N), lambda: ones().astype(">f4")])
def test_one_array_is_one_buffer_however_it_is_named(summing, make):
    x = make()
    assert footprint(summing(x, x)) == footprint(summing(Input(x), x[:])) == 2


def test_passes_share_only_the_arrays_that_both_name(summing):
    a, b, c = ones(), ones(), ones()
    assert footprint(summing(a, b), summing(b, a)) == 4
    assert footprint(summing(a, b), summing(b, c)) == 5


def test_equal_images_get_memory_each(tmp_path):
    source = """
    layout(binding = 0) uniform sampler2D a;
    layout(binding = 1) uniform sampler2D b;
    layout(binding = 2) buffer Y { float y[]; };
    void main() { y[0] = texelFetch(a, ivec2(0), 0).x + texelFetch(b, ivec2(0), 0).x; }"""
    images = [ones().reshape(16, 16) for _ in range(2)]
    assert footprint(Dispatch(write_shader(tmp_path, source), [*images, Output(N)])) == 3


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
@pytest.mark.parametrize("make", [lambda: 3.25 * ones(), lambda: random_floats(N, seed=3271)], ids=["made", "drawn"])
def test_a_sweep_uploads_each_once(lavapipe, summing, monkeypatch, backend, make):
    uploads, write = [], lavapipe.write

    def noting(backend, buffer, data, start=0):
        uploads.extend([buffer] * (bytes(data) == make().tobytes()))
        write(backend, buffer, data, start)

    monkeypatch.setattr(lavapipe, "write", noting)
    for _ in range(3):
        kernel = Kernel(summing(make(), make(), reference=2 * make()))
        result = measure(lavapipe, kernel, backend=backend, budget=0.001)
        assert (result.status, result["footprint_bytes"]) == ("ok", 12 * N)
    assert len(uploads) == len(set(uploads)) == 2


@pytest.mark.parametrize(("family", "shape"), [(matmul, (8, 8)), (matmul, (7, 7)), (rms_norm, 8), (rms_norm, 7)])
def test_a_family_keeps_equal_operands_apart_when_it_pads_them(family, shape):
    kernel = family.kernel(np.ones(shape, np.float32), np.ones(shape, np.float32))
    assert len(Program(kernel).job.buffers) == 3
