"""Shaders compile as their own build compiles them."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from harness import check
from own_shaders import write_shader

from uvkbench import Device, Dispatch, Kernel, Output, ShaderError, evaluate
from uvkbench.engine.binding import compiling
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import widths
from uvkbench.shader import glsl
from uvkbench.shader.binary import Binary, Op
from uvkbench.shader.tools import find_tool, run_tool

OUT = "layout(binding = 0) buffer Out { uint y; };\n"
HLSL = """
#include "gain.h"
struct Camera { float2x3 view; float gain; };
cbuffer Constants : register(b1, space1) { Camera camera; }
StructuredBuffer<float> x : register(t0);
RWStructuredBuffer<float> y : register(u1);
[numthreads(2, 1, 1)]
void Project(uint3 id : SV_DispatchThreadID) {
    y[id.x] = GAIN * camera.gain * mul(camera.view, float3(x[0], x[1], x[2]))[id.x];
}
"""
TWO_ENTRIES = """
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %first "first"
OpEntryPoint GLCompute %second "second one"
OpExecutionMode %first LocalSize 1 1 1
OpExecutionMode %second LocalSize 16 1 1
OpSource HLSL 600
OpDecorate %block BufferBlock
OpMemberDecorate %block 0 Offset 0
OpDecorate %a DescriptorSet 0
OpDecorate %a Binding 0
OpDecorate %b DescriptorSet 0
OpDecorate %b Binding 1
%void = OpTypeVoid
%signature = OpTypeFunction %void
%word = OpTypeInt 32 0
%block = OpTypeStruct %word
%to_block = OpTypePointer Uniform %block
%to_word = OpTypePointer Uniform %word
%a = OpVariable %to_block Uniform
%b = OpVariable %to_block Uniform
%zero = OpConstant %word 0
%first_value = OpConstant %word 1
%second_value = OpConstant %word 2
""" + "".join(
    f"""
%{name} = OpFunction %void None %signature
%{name}_start = OpLabel
%{name}_place = OpAccessChain %to_word %{variable} %zero
OpStore %{name}_place %{name}_value
OpReturn
OpFunctionEnd
"""
    for name, variable in (("first", "a"), ("second", "b"))
)


def word(device, shader, buffers=None, **settings):
    return evaluate(device, Kernel(Dispatch(shader, buffers or [Output(1, "u32")], **settings)))[0]


@pytest.fixture(params=["packaged", "newer"])
def either_glslang(request):
    if request.param == "newer":
        request.getfixturevalue("new_glslang")


def test_includes_need_no_extension_line(tmp_path, lavapipe, either_glslang):
    (tmp_path / "far").mkdir()
    (tmp_path / "near.h").write_text('#include "far.h"\n')
    (tmp_path / "far/far.h").write_text("const uint FAR = 1u;\n")
    shader = tmp_path / "mes données.comp"
    shader.write_text(
        f"\ufeff/* not\n#version 100 */\n#version 450\n#include <near.h>\n{OUT}void main() {{ y = FAR; }}"
    )
    settings = {"include_dirs": ["far"], "folder": tmp_path}
    assert word(lavapipe, shader, **settings) == 1
    (tmp_path / "far/far.h").write_text("const uint FAR = 2u;\n")
    assert word(lavapipe, shader, compiler_flags=["-Ifar"], folder=tmp_path) == 2
    sources = glsl.sources(shader, compiling._build(Dispatch(shader, **settings), False)).paths
    assert [path.name for path in sources] == [shader.name, "near.h", "far.h"]
    for text, place in (("", r"/mes données\.comp:6: 'FAR'"), ("\nuint a = b;", r"/far\.h:2: 'b'")):
        (tmp_path / "far/far.h").write_text(text)
        with pytest.raises(ShaderError, match=place):
            word(lavapipe, shader, **settings)


def test_a_preamble_flags_and_an_entry_point(tmp_path, lavapipe):
    shader = write_shader(tmp_path, OUT + "void main() { y = 1u; }\nvoid other() { y = TWICE(SIZE + MORE); }")
    preamble = "layout(local_size_x_id = 9) in;\n#define SIZE gl_WorkGroupSize.x"
    settings = {"preamble": preamble, "defines": {"TWICE(a)": "2u * (a)"}, "local_size": 3}
    assert word(lavapipe, shader, entry="other", compiler_flags=["-O", "-DMORE=1u"], **settings) == 8
    with pytest.raises(ShaderError, match=r"mine\.comp.*'absent'"):
        word(lavapipe, shader, entry="absent", compiler_flags=["-DMORE=1u"], **settings)
    with pytest.raises(ShaderError, match=r"mine\.comp.*--no-such-flag"):
        word(lavapipe, shader, compiler_flags=["--no-such-flag"])
    with pytest.raises(ShaderError, match=r"the include folder .*absent does not exist"):
        word(lavapipe, shader, include_dirs=["absent"])


def test_hlsl(tmp_path, lavapipe, either_glslang):
    (tmp_path / "gain.h").write_text("#define GAIN 2\n")
    (tmp_path / "mine.hlsl").write_text(HLSL)
    view, x = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([1, 10, 100])
    buffers = {"x": x, "y": Output(2, reference=lambda: 6 * view @ x), "Constants": {"view": view, "gain": 3}}
    check(lavapipe, Kernel(Dispatch(tmp_path / "mine.hlsl", buffers, entry="Project")))
    with pytest.raises(ShaderError, match=r"mine\.hlsl: it has no function named main"):
        word(lavapipe, tmp_path / "mine.hlsl")


def test_slangs_wrappers_take_a_plain_array_or_matrix(tmp_path, lavapipe):
    source = """
    struct _Array_std140_float2 { float data[2]; };
    struct _MatrixStorage_float2x3_ColMajorstd140 { vec2 data[3]; };
    struct _MatrixStorage_float2x3std140 { vec3 data[2]; };
    layout(binding = 1) uniform U {
        _Array_std140_float2 list; _MatrixStorage_float2x3_ColMajorstd140 columns; _MatrixStorage_float2x3std140 rows;
    };
    void main() { y = uint(100.0 * list.data[1] + 10.0 * columns.data[2].x + rows.data[1].x); }
    """
    matrix = [[1, 2, 3], [4, 5, 6]]
    buffers = [Output(1, "u32"), {"list": [7, 8], "columns": matrix, "rows": matrix}]
    assert word(lavapipe, write_shader(tmp_path, OUT + source), buffers) == 834


@pytest.fixture
def two_entries(tmp_path):
    command = [find_tool("spirv-as"), "--target-env", "vulkan1.0", "-o", "-", "-"]
    binary = Binary(subprocess.run(command, input=TWO_ENTRIES.encode(), capture_output=True, check=True).stdout)
    # Slang's number, which SPIRV-Tools from before 2024 reject.
    binary.find(Op.SOURCE)[0][1] = 11
    (tmp_path / "two.spv").write_bytes(binary.to_bytes())
    return tmp_path / "two.spv"


def test_each_entry_point_has_its_own_bindings(lavapipe, two_entries):
    assert word(lavapipe, two_entries, entry="first") == 1
    assert word(lavapipe, two_entries, {1: Output(1, "u32")}, entry="second one", local_size=16) == 2
    with pytest.raises(ShaderError, match=r"no compute entry point named main \(it has first, second one\)"):
        word(lavapipe, two_entries)


@pytest.mark.parametrize("vulkan", ["1.1", "1.3", None])
def test_lanes_are_counted_in_a_module_whose_file_is_gone(tmp_path, lavapipe, two_entries, vulkan):
    source = "#extension GL_KHR_shader_subgroup_basic : require\nlayout(local_size_x = 16) in;\n"
    shader = write_shader(tmp_path, source + OUT + "void main() { y = gl_SubgroupSize; }") if vulkan else two_entries
    settings = {"vulkan": vulkan} if vulkan else {"entry": "second one"}
    program = Program(Kernel(Dispatch(shader, [Output(1, "u32")] * 2, **settings)))
    shader.unlink()
    choosing = replace(lavapipe.capabilities, subgroup_size_range=(4, 32))
    with Device(replace(lavapipe.target, capabilities=choosing)) as device:
        assert widths.subgroup_width(device, program.work, "vulkan") == (8, 8)


def test_debug_information_is_read_past(tmp_path):
    shader = write_shader(tmp_path, OUT + '// "a = \\" %1\nvoid main() { y = 1u; }')
    [launch] = Program(Kernel(Dispatch(shader, [Output(1, "u32")])), debug=True).job.launches
    assert b"OpLine" in run_tool("spirv-dis", launch.spirv) and launch.spirv != glsl.compile_glsl(shader)
