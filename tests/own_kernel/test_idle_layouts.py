"""Modules with strides outside buffers, as naga makes from WGSL. Only a newer spirv-val objects to those."""

import numpy as np
import pytest
from own_shaders import write_shader

import uvkbench
from uvkbench import Dispatch, Kernel, Output, ShaderError
from uvkbench.shader.binary import Binary, Op
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.glsl import compile_glsl
from uvkbench.shader.tools import run_tool

pytestmark = pytest.mark.usefixtures("new_glslang")

SOURCE = """#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 4) in;
GLOBAL
layout(binding = 0, LAYOUT) readonly buffer In { uvec3 x[]; };
layout(binding = 1) writeonly buffer Out { uint y[]; };
void main() {
    LOCAL
    kept[gl_LocalInvocationIndex] = x[gl_LocalInvocationIndex].x;
    barrier();
    y[gl_LocalInvocationIndex] = kept[gl_LocalInvocationIndex] + 1u;
}
"""
PLACES = {"shared": ("shared uint kept[4];", ""), "private": ("uint kept[4];", ""), "local": ("", "uint kept[4];")}
TYPE_ARRAY, ARRAY_STRIDE = 28, 6


def with_stride(folder, place, layout="std430"):
    defines = dict(zip(("GLOBAL", "LOCAL"), PLACES[place], strict=True), LAYOUT=layout)
    binary = Binary(compile_glsl(write_shader(folder, SOURCE), defines, "1.2"))
    [array] = binary.find(TYPE_ARRAY)
    binary.decorate(Op.DECORATE, array[1], ARRAY_STRIDE, 4)
    with pytest.raises(ShaderError, match="10684"):
        run_tool("spirv-val", binary.to_bytes(), "--target-env", "vulkan1.2", "--skip-block-layout")
    return binary


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ["lavapipe4", "emulator:4"])
def test_it_runs(driver, tmp_path, name, place):
    (path := tmp_path / "mine.spv").write_bytes(with_stride(tmp_path, place).to_bytes())
    x = np.arange(16, dtype="u4")
    assert uvkbench.evaluate(driver(name), Kernel(Dispatch(path, [x, Output(4, "u32")]))).tolist() == [1, 5, 9, 13]


@pytest.mark.parametrize("place", PLACES)
def test_it_does_not_hide_what_the_buffers_need(tmp_path, place):
    assert EntryPoint(with_stride(tmp_path, place, "scalar").to_bytes(), "main").features == {"scalarBlockLayout"}


def test_it_does_not_hide_a_fault_that_is_sought_later(tmp_path):
    binary = with_stride(tmp_path, "shared")
    # An entry point must list the variables that it uses.
    binary.find(Op.ENTRY_POINT)[0].pop()
    with pytest.raises(ShaderError, match="not listed as an interface"):
        EntryPoint(binary.to_bytes(), "main")
