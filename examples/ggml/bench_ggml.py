"""Three of ggml's shaders, as they ship. Set GGML_DIR to your checkout of ggml, or to the ggml folder of llama.cpp."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from uvkbench import Dispatch, Kernel, Output, Unsupported, by_device, per_problem, random_array, random_floats, sweep

SIZES = {
    "n": [4096],
    "rows": by_device(software=16, desktop=4096),
    "local_size": [32, 64, 128, 256],
    "subgroup_size": lambda device: device.subgroup_sizes or [None],
}


def ggml(name, buffers, push, defines, **launch):
    """A kernel of one shader, compiled as ggml's own build does. Push constants that are left out are zero."""
    shader = Path(os.environ.get("GGML_DIR", "ggml"), "src/ggml-vulkan/vulkan-shaders", name).absolute()
    if not shader.is_file():
        raise Unsupported(f"there is no {shader}: set GGML_DIR to your checkout of ggml")
    defines = {"FLOAT_TYPE": "float", "FLOAT_TYPEV2": "vec2", "B_TYPE": "float", "D_TYPE": "float", **defines}
    return Kernel(Dispatch(shader, buffers, push=defaultdict(int, push), defines=defines, vulkan="1.2", **launch))


@per_problem
def softmax(x):
    weights = np.exp(x.astype(np.float64))
    return weights / weights.sum(axis=1, keepdims=True)


@per_problem
def q8_0(rows, n):
    """Blocks of 32 signed bytes with one scale, and the matrix that they stand for."""
    blocks = np.empty((rows, n // 32), [("d", "f2"), ("qs", "i1", 32)])
    blocks["d"], blocks["qs"] = random_floats(blocks.shape) / 64, random_array((*blocks.shape, 32), "i8")
    return blocks, (blocks["d"][..., None].astype(np.float64) * blocks["qs"]).reshape(rows, n)


@sweep(**SIZES)
def test_ggml_argmax(gpu_benchmark, rows, n, local_size):
    x = random_floats((rows, n))
    buffers = {"A": x, "D": Output(rows, "i32", reference=lambda: x.argmax(axis=1))}
    defines = {"A_TYPE": "float", "D_TYPE": "int"}
    gpu_benchmark(ggml("argmax.comp", buffers, {"KX": n, "KY": rows}, defines, groups=rows, local_size=local_size))


@sweep(**SIZES)
def test_ggml_soft_max(gpu_benchmark, rows, n, local_size):
    x = random_floats((rows, n))
    # There is no mask and there are no sinks, but their bindings must hold something.
    buffers = {"X": x, "Y": x, "Z": x, "D": Output((rows, n), reference=lambda: softmax(x), rtol=1e-4)}
    push = {"KX": n, "ne00": n, "ne01": rows, "ne02": 1, "scale": 1, "nrows_x": rows}
    gpu_benchmark(ggml("soft_max.comp", buffers, push, {"A_TYPE": "float"}, groups=rows, local_size=local_size))


@sweep(**SIZES, variant=["shared", "subgroup"])
def test_ggml_mul_mat_vec_q8_0(gpu_benchmark, rows, n, local_size, variant):
    (blocks, matrix), x = q8_0(rows, n), random_floats(n, seed=1)
    y = Output(rows, reference=lambda: matrix @ x, atol=1e-3)
    push = {"ncols": n, "stride_a": n, "stride_b": n, "stride_d": rows}
    defines = {"DATA_A_Q8_0": 1, "B_TYPEV2": "vec2", "B_TYPEV4": "vec4", "USE_SUBGROUP_ADD": int(variant == "subgroup")}
    buffers = {"A": blocks, "B": x, "D": y, "Fuse0": x, "Fuse1": x}
    gpu_benchmark(ggml("mul_mat_vec.comp", buffers, push, defines, groups=rows, local_size=local_size))
