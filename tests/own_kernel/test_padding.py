"""A narrow write just past the end of an output is wrong, and a whole word that covers its padding is not."""

import numpy as np
import pytest
from harness import check, verify
from own_shaders import write_shader

from uvkbench import Copy, Dispatch, Fill, Kernel, Output, Scratch, WrongResult

SHADER = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 8) in;
#ifdef BY_ADDRESS
layout(buffer_reference) buffer Out { TYPE y[]; };
layout(push_constant) uniform P { Out to; };
#else
layout(binding = 0) buffer Out { TYPE y[]; } to;
#endif
void main() { if (gl_LocalInvocationIndex < COUNT) to.y[gl_LocalInvocationIndex] = TYPE(VALUE); }
"""


def ones(folder, dtype, size, type_, count, value=1, way="bound"):
    y = Output(
        size, dtype, reference=lambda: np.ones(size), initial=np.zeros(size, dtype) if way == "in place" else None
    )
    defines = {"TYPE": type_, "COUNT": count, "VALUE": value}
    shader = write_shader(folder, SHADER)
    if way == "address":
        return Kernel(Dispatch(shader, [], push={"to": y}, defines=defines | {"BY_ADDRESS": 1}))
    before = {"filled": [Fill(y, 0x02020202)], "copied": [Copy(Scratch(size, dtype), y)]}.get(way, [])
    return Kernel(*before, Dispatch(shader, [y], defines=defines))


@pytest.mark.parametrize("name", ["lavapipe8", "emulator:8"])
@pytest.mark.parametrize("way", ["bound", "address", "in place", "filled"])
@pytest.mark.parametrize(("dtype", "type_", "size"), [("float16", "float16_t", 7), ("uint8", "uint8_t", 5)])
def test_one_element_too_many(tmp_path, driver, name, way, dtype, type_, size):
    verify(driver(name), ones(tmp_path, dtype, size, type_, size, way=way))
    end = size * np.dtype(dtype).itemsize
    with pytest.raises(WrongResult, match=f"past the end of its output, which has {end} bytes: first at byte {end}"):
        verify(driver(name), ones(tmp_path, dtype, size, type_, size + 1, way=way))


@pytest.mark.parametrize(
    "arguments",
    [
        ("float16", 7, "uint", 4, "0x3C003C00u"),
        ("float16", 7, "uint", 4, "0x3C003C00u", "address"),
        ("float16", 7, "f16vec2", 4),
        ("uint8", 5, "u8vec2", 3),
        ("uint8", 5, "uint8_t", "to.y.length()"),
        ("uint8", 5, "uint8_t", 5, 1, "copied"),
    ],
)
def test_what_may_write_the_padding(tmp_path, lavapipe, arguments):
    assert check(lavapipe, ones(tmp_path, *arguments)).checked_runs
