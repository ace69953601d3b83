"""What a launch can get wrong about its shader is refused before a driver sees it, by file and by name."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, strategies as st
from own_shaders import ADD, write_shader

import uvkbench
from uvkbench import Dispatch, Kernel, Output, ShaderError, Texture, Unsupported
from uvkbench.engine.binding.program import Program
from uvkbench.shader.glsl import compile_glsl

X = np.arange(8, dtype=np.float32)
OUT = "layout(binding = 0) buffer Out { uint y[]; };\n"
SHARED = (
    OUT
    + """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int DEPTH = 2;
layout(constant_id = 2) const bool PAD = false;
shared vec2 tile[gl_WorkGroupSize.x][DEPTH + (PAD ? 1 : 0)];
shared uint flag;
shared uint unused[4096];
void main() { tile[y[0]][y[1]] = vec2(flag); barrier(); y[0] = uint(tile[0][0].x); }
"""
)


@pytest.mark.parametrize("name", ["constants", "defines"])
def test_a_list_in_place_of_a_dict(tmp_path, name):
    with pytest.raises(ValueError, match=f"{name} takes a dict"):
        Dispatch(write_shader(tmp_path), **{name: [1]})


@pytest.mark.parametrize("timeout", [None, -1, "5", float("nan")])
def test_a_timeout_that_is_no_time(timeout):
    with pytest.raises(ValueError, match="timeout takes seconds"):
        uvkbench.open_device(timeout=timeout)


def test_a_shadow_sampler_is_unsupported_since_no_sampler_compares(lavapipe, tmp_path):
    source = f"""{OUT}layout(binding = 1) uniform sampler2DShadow depths;
    void main() {{ y[0] = uint(textureLod(depths, vec3(0.5), 0)); }}"""
    kernel = Kernel(Dispatch(write_shader(tmp_path, source), [Output(1, "u32"), Texture(X.reshape(2, 4))]))
    with pytest.raises(Unsupported, match="shadow samplers"):
        uvkbench.evaluate(lavapipe, kernel)


def lower(shader, buffers=None, **settings):
    buffers = [X, Output(8)] if buffers is None else buffers
    return Program(Kernel(Dispatch(shader, buffers, **settings)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"buffers": [X]}, r"binding 1 \(Out\) has no buffer"),
        ({"buffers": [X, X.copy()]}, r"binding 1 \(Out\) is written, but holds an input"),
        ({"buffers": [Texture(X.reshape(2, 4)), Output(8)]}, r"binding 0 \(In\) needs a buffer"),
        ({"buffers": [np.zeros(8), Output(8)]}, r"binding 0 \(In\) holds 32-bit floats, but its array is float64"),
        ({"buffers": [X, Output(8, "f64")]}, r"binding 1 \(Out\) holds 32-bit floats"),
        ({"constants": {"OFSET": 2}}, r"no specialisation constant 'OFSET' \(it has OFFSET, id 0\)"),
        ({"constants": {7: 2}}, "no specialisation constant 7"),
        ({"constants": {"OFFSET": "two"}}, "constant OFFSET takes a number"),
        ({"constants": {"OFFSET": 1e60}}, "constant OFFSET is f32, which cannot hold"),
        ({"constants": {0: 0}}, "which is empty"),
        ({"local_size": (8, 8)}, "local_size_y is fixed at 1, so 8 would be ignored"),
        ({"groups": (1, 1, 1, 1)}, "more than three dimensions"),
        ({"push": []}, "push constants take 1 words; the dispatch gives 0"),
        ({"push": [8, 8]}, "push constants take 1 words; the dispatch gives 2"),
        ({"push": [-1]}, "push constant 0 is u32, which cannot hold -1"),
        ({"push": [2.5]}, "push constant 0 is u32, which cannot hold 2.5"),
    ],
)
def test_a_launch_that_disagrees_with_its_shader(tmp_path, settings, message):
    with pytest.raises(ShaderError, match=rf"^mine\.comp: .*{message}"):
        lower(write_shader(tmp_path), **{"push": [8], **settings})


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ("local_size_x_id = 0", "local_size_x = 32", {"local_size": 64}, "local_size_x is fixed at 32, so 64 would be"),
        ("_x_id = 0", "_x_id = 0, local_size_y_id = 0", {"local_size": (8, 4)}, "sides share a constant"),
        ("layout(push_constant) uniform Size { uint n; }", "const uint n = 8", {}, "declares no push constants"),
        ("binding = 1", "set = 1, binding = 1", {}, r"set 1, binding 1 \(Out\) has no buffer.*only set 0"),
        ("readonly buffer In { float x[]; }", "uniform In { float x[8]; }", {}, "takes 116 bytes with its padding"),
        ("+ OFFSET", "+ MISSING", {}, r"10: 'MISSING' : undeclared identifier"),
    ],
)
def test_a_shader_that_cannot_take_its_launch(tmp_path, old, new, settings, message):
    assert old in ADD
    with pytest.raises(ShaderError, match=rf"mine\.comp:.*{message}"):
        lower(write_shader(tmp_path, ADD.replace(old, new)), push=[8], **settings)


def test_a_missing_shader_is_named():
    with pytest.raises(ShaderError, match=r"own_kernel.absent\.comp: no such shader"):
        Dispatch("absent.comp")


@pytest.mark.parametrize(
    ("damage", "settings", "message"),
    [
        (lambda spirv: b"", {}, "not a SPIR-V module"),
        (lambda spirv: b"#version 450\n" * 4, {}, "not a SPIR-V module"),
        (lambda spirv: spirv[: len(spirv) // 8 * 4], {}, "spirv-val rejects it"),
        (lambda spirv: spirv.replace(b"main", b"scan"), {}, "no compute entry point named main"),
        (lambda spirv: spirv, {"defines": {"TILE": 4}}, "compiled already, so TILE cannot be defined"),
    ],
)
def test_a_bad_spv_file(tmp_path, damage, settings, message):
    path = tmp_path / "mine.spv"
    path.write_bytes(damage(compile_glsl(write_shader(tmp_path))))
    with pytest.raises(ShaderError, match=rf"^mine\.spv: .*{message}"):
        lower(path, push=[8], **settings)


def test_an_initial_value_must_fill_its_output(tmp_path):
    with pytest.raises(ValueError, match="32 bytes and its `initial` array 16"):
        lower(write_shader(tmp_path), [X, Output(8, initial=X[:4])], push=[8])


@pytest.mark.parametrize(
    ("extension", "source", "features"),
    [
        (None, "void main() { y[0] = 1u; }", set()),
        (None, "void main() { y[0] = uint(double(y[1]) / 3.0lf); }", {"shaderFloat64"}),
        ("EXT_shader_explicit_arithmetic_types", "void main() { y[0] = uint(float16_t(y[1])); }", {"shaderFloat16"}),
        (
            "KHR_shader_subgroup_arithmetic",
            "void main() { y[0] = subgroupAdd(y[1]); }",
            {"subgroupBasic", "subgroupArithmetic"},
        ),
        (
            "EXT_scalar_block_layout",
            "layout(binding = 1, scalar) buffer In { uvec3 x[]; }; void main() { y[0] = x[1].x; }",
            {"scalarBlockLayout"},
        ),
        (
            "EXT_shader_atomic_float",
            "layout(binding = 1) buffer Sum { float sum; }; void main() { atomicAdd(sum, 1.0); }",
            {"shaderBufferFloat32AtomicAdd"},
        ),
    ],
)
def test_features_come_from_the_shader(tmp_path, extension, source, features):
    enabling = f"#extension GL_{extension} : require\n" if extension else ""
    program = lower(write_shader(tmp_path, enabling + OUT + source), [Output(2, "u32"), Output(8, "u32")])
    assert program.job.features == features


@given(local_size=st.integers(1, 1024), depth=st.integers(1, 64), pad=st.booleans())
def test_shared_memory_follows_the_constants(tmp_path, local_size, depth, pad):
    constants = {"DEPTH": depth, "PAD": pad}
    program = lower(write_shader(tmp_path, SHARED), [Output(2, "u32")], local_size=local_size, constants=constants)
    assert program.job.launches[0].shared_bytes == 8 * local_size * (depth + pad) + 4


@pytest.mark.parametrize("depth", [0, -3])
def test_constants_that_empty_a_shared_array(tmp_path, depth):
    with pytest.raises(ShaderError, match=rf"^mine\.comp: its constants give an array {depth} elements"):
        lower(write_shader(tmp_path, SHARED), [Output(2, "u32")], constants={"DEPTH": depth})


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (OUT + "void main() { y[0] = uint(double(y[1]) / 3.0lf); }", {}, "does not support shaderFloat64"),
        (OUT + "shared uint s[20000]; void main() { y[0] = s[y[1]]; }", {}, "needs 80,000 bytes of shared memory"),
        (SHARED, {"local_size": 128, "constants": {"DEPTH": 64}}, "needs 65,540 bytes of shared memory"),
        (SHARED, {"local_size": 2048}, "a workgroup of 2048 invocations is over"),
    ],
)
def test_what_the_device_lacks_is_blamed_on_the_right_pass(tmp_path, lavapipe, monkeypatch, source, settings, message):
    features = tuple(set(lavapipe.capabilities.features) - {"shaderFloat64"})
    monkeypatch.setattr(lavapipe, "capabilities", dataclasses.replace(lavapipe.capabilities, features=features))
    monkeypatch.setattr(lavapipe, "prepare", lambda *_: pytest.fail("the driver saw it"))
    kernel = Kernel(
        Dispatch(write_shader(tmp_path, name="first.comp"), [X, Output(8)], push=[8]),
        Dispatch(write_shader(tmp_path, source, "second.comp"), [Output(2, "u32")], **settings),
    )
    with pytest.raises(Unsupported, match=rf"^second\.comp: .*{message}"):
        uvkbench.evaluate(lavapipe, kernel)
