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


def write_shader(folder, source=ADD, name="mine.comp"):
    path = folder / name
    path.write_text(f"#version 450\n{source}")
    return path


def read_rows(folder):
    with (folder / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def adding(shader, x, offset=1.0, local_size=64, **output):
    """A kernel of ADD, which is right for the default offset."""
    y = Output(len(x), **{"reference": lambda: x + 1, **output})
    groups = ceil_div(len(x), local_size)
    return Kernel(Dispatch(shader, [x, y], groups=groups, local_size=local_size, push=[len(x)], constants={1: offset}))
