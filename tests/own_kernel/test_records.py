"""NumPy records are refused where they certainly lie otherwise than the shader's structures, and only there."""

import numpy as np
import pytest
from own_shaders import write_shader

from uvkbench import Dispatch, Kernel, Output, ShaderError
from uvkbench.engine.binding.program import Program

SHADER = """
struct Inner { vec2 u; float v; };
struct S { MEMBERS };
layout(binding = 0) buffer In { S s[]; };
layout(binding = 1) buffer Out { S first; };
void main() { first = s[1]; }
"""
WIDE, SHORT = "float a; vec4 b;", "vec3 a; float b; float c;"
INNER = [("u", "f4", 2), ("v", "f4")]


def floats(*names):
    return [(name, "f4") for name in names]


def bind(folder, members, records):
    shader = write_shader(folder, SHADER.replace("MEMBERS", members))
    return Program(Kernel(Dispatch(shader, [records, Output(64)])))


@pytest.mark.parametrize(
    ("members", "fields", "message"),
    [
        (WIDE, [("a", "f4"), ("b", "f4", 4)], "member b is at byte 16, but its array has it at byte 4"),
        (WIDE, [("a", "f4"), ("b", "f4", 4), ("pad", "f4", 3)], "member b is at byte 16, but .* at byte 4"),
        (WIDE, floats(*"pxyzw"), "member b has a value at byte 16, but .* at byte 4"),
        ("float a; float b;", floats("b", "a"), "member a is at byte 0, but .* at byte 4"),
        ("float a; float b;", [("a", "f8"), ("b", "f8")], "member b is at byte 4, but .* at byte 8"),
        (SHORT, [("a", "f4", 3), *floats("b", "c")], "each S takes 32 bytes, but each record .* takes 20"),
        (SHORT, floats(*"pqrstu"), "each S takes 32 bytes, but each record .* takes 24"),
        ("mat3 a;", [("a", "f4", (3, 3)), ("pad", "V12")], "member a has a value at byte 16, but .* at byte 12"),
        ("Inner a[2];", [("a", INNER, 2), ("pad", "V8")], r"member a\[1\] is at byte 16, but .* at byte 12"),
    ],
)
def test_a_certain_mismatch_names_the_member(tmp_path, members, fields, message):
    with pytest.raises(ShaderError, match=rf"mine\.comp: binding 0 \(In\): {message} \(it declares .* a at byte 0"):
        bind(tmp_path, members, np.zeros(4, fields))


def test_an_output_is_held_to_the_layout_too(tmp_path):
    with pytest.raises(ShaderError, match=r"\(it declares f32 a at byte 0, f32×4 b at byte 16, 32 bytes in all\)"):
        bind(tmp_path, WIDE, Output(4, [("a", "f4"), ("b", "f4", 4)]))


@pytest.mark.parametrize(
    ("members", "count", "fields"),
    [
        (WIDE, 4, [("a", "f4"), ("pad", "f4", 3), ("b", "f4", 4)]),
        (WIDE, 4, [("a", "f4"), ("pad", "V12"), *floats(*"xyzw")]),
        (WIDE, 4, {"names": ["a", "b"], "formats": ["f4", "3f4"], "offsets": [0, 16], "itemsize": 32}),
        (WIDE, 4, {"names": ["b"], "formats": ["4f4"], "offsets": [16], "itemsize": 32}),
        (WIDE, 4, [("low", "u4", 2), ("high", "u4", 2)]),
        (WIDE, 4, [("two", "f4", 16)]),
        ("vec3 rgb; float b;", 4, floats("r", "g", "b", "alpha")),
        ("float a; vec2 pad;", 4, [("a", "f4"), ("pad", "f4", 3)]),
        ("float a; float b; float c;", 6, [("low", "u4"), ("high", "u4")]),
        ("float a; vec2 b; float pad;", 4, [("a", "f4"), ("pad", "f4"), ("b", "f4", 2), ("end", "f4", 2)]),
        ("mat3 a;", 4, [("a", "f4", (3, 4))]),
        ("Inner a[2];", 4, [("a", [*INNER, ("pad", "u4")], 2)]),
        (SHORT, 1, [("a", "f4", 3), *floats("b", "c")]),
        (WIDE, 1, [("s", [("a", "f4"), ("pad", "V12"), ("b", "f4", 4)], 3)]),
    ],
)
def test_other_spellings_of_the_layout_are_taken(tmp_path, members, count, fields):
    records = np.zeros(count, fields)
    assert bind(tmp_path, members, records).job.buffers[0].size == records.nbytes
