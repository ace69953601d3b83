"""Small shaders as users write them, for the tests of the public API and of `tune`."""

import csv

from uvkbench import Dispatch, Kernel, Output, ceil_div

ADD = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float OFFSET = 1.0;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) writeonly buffer Out { float y[]; };
layout(push_constant) uniform Size { uint n; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] = x[i] + OFFSET;
}
"""
# Of 64 invocations, 14 read and write past the end unless CHECKED, and the last in range reads one float past it.
NEIGHBOURS = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) writeonly buffer Out { float y[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (CHECKED == 0) y[i] = x[i] + x[i + 1];
    else if (i < x.length()) y[i] = x[i] + (i + 1 < x.length() ? x[i + 1] : 0.0);
}
"""
_ROBUST_BENCHMARK = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(access=["robust", "checked"], tunable=["access"])
def test_sums(gpu_benchmark, access):
    x = np.arange(1, 51, dtype="f4")
    y = Output(50, reference=lambda: x + np.append(x[1:], 0))
    step = Dispatch({shader!r}, [x, y], defines={{"CHECKED": int(access == "checked")}})
    gpu_benchmark(Kernel(step, robust_buffer_access=access == "robust"))
"""


def write_shader(folder, source=ADD, name="mine.comp"):
    path = folder / name
    path.write_text(f"#version 450\n{source}")
    return path


def write_robust_benchmark(folder):
    """Its two cases are right, and one of them only with robust buffer access."""
    path = folder / "bench_sums.py"
    path.write_text(_ROBUST_BENCHMARK.format(shader=str(write_shader(folder, NEIGHBOURS))))
    return path


def read_rows(folder):
    with (folder / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def adding(shader, x, offset=1.0, local_size=64, **output):
    """A kernel of ADD, which is right for the default offset."""
    y = Output(len(x), **{"reference": lambda: x + 1, **output})
    groups = ceil_div(len(x), local_size)
    return Kernel(Dispatch(shader, [x, y], groups=groups, local_size=local_size, push=[len(x)], constants={1: offset}))
