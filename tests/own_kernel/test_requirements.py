"""What a shader needs of a device is counted as the Vulkan specification counts it."""

from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st
from own_shaders import ADD, write_shader

from uvkbench import Dispatch, Kernel, Output, Unsupported, evaluate, measure, random_floats
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program

OUT = "layout(binding = 0) buffer Out { uint y[]; };\n"
INTRINSICS = "#extension GL_EXT_spirv_intrinsics : require\n"
# Capability and execution mode.
FLOAT_CONTROLS = {"RoundingModeRTE": (4467, 4462), "RoundingModeRTZ": (4468, 4463), "DenormPreserve": (4464, 4459)}


def kernel(folder, source, **settings):
    return Kernel(Dispatch(write_shader(folder, source), [Output(4, "u32")], **settings))


def controlled(folder, *modes):
    lines = [
        'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [{}], {}, {bits});\n'.format(
            *FLOAT_CONTROLS[name], bits=bits
        )
        for name, bits in modes
    ]
    return kernel(folder, INTRINSICS + "".join(lines) + OUT + "void main() { y[0] = 7u; }")


@pytest.mark.parametrize(("name", "runs"), [("RoundingModeRTE", True), ("DenormPreserve", False)])
def test_a_float_control_runs_or_is_refused_by_name(tmp_path, lavapipe, name, runs):
    if runs:
        assert evaluate(lavapipe, controlled(tmp_path, (name, 32)))[0] == 7
    else:
        with pytest.raises(Unsupported, match=f"does not support shader{name}Float32$"):
            evaluate(lavapipe, controlled(tmp_path, (name, 32)))


@pytest.mark.parametrize("vulkan", ["1.1", "1.2"])
def test_a_rounding_mode_is_measured_wherever_the_device_has_it(tmp_path, device, vulkan):
    mode = 'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4467], 4462, 32);\n'
    x = random_floats(100)
    y = Output(100, reference=lambda: x + 1)
    shader = write_shader(tmp_path, INTRINSICS + mode + ADD)
    result = measure(device, Kernel(Dispatch(shader, [x, y], local_size=100, push=[100], vulkan=vulkan)), budget=0.001)
    if "shaderRoundingModeRTEFloat32" in device.capabilities.features:
        assert result.status == "ok", result.reason
    else:
        assert result.status == "unsupported" and "shaderRoundingModeRTEFloat32" in result.reason


@pytest.mark.parametrize(("bits", "needed"), [(32, "32Bit"), (64, "All")])
def test_two_rounding_modes_need_independence(tmp_path, bits, needed):
    program = Program(controlled(tmp_path, ("RoundingModeRTE", 16), ("RoundingModeRTZ", bits)))
    assert f"roundingModeIndependence{needed}" in program.job.features


@pytest.mark.parametrize(
    ("source", "feature"),
    [
        (
            "#extension GL_EXT_subgroup_uniform_control_flow : require\n"
            + OUT
            + "void main() [[subgroup_uniform_control_flow]] { y[0] = 7u; }",
            "shaderSubgroupUniformControlFlow",
        ),
        (
            INTRINSICS
            + 'spirv_execution_mode(extensions = ["SPV_KHR_maximal_reconvergence"], 6023);\n'
            + OUT
            + "void main() { y[0] = 7u; }",
            "shaderMaximalReconvergence",
        ),
        (
            "#extension GL_KHR_memory_scope_semantics : require\n#pragma use_vulkan_memory_model\n"
            + OUT
            + "void main() { atomicStore(y[0], 7u, gl_ScopeDevice, 0, 0); }",
            "vulkanMemoryModelDeviceScope",
        ),
        (
            "#extension GL_EXT_null_initializer : require\nshared uint s = {};"
            + OUT
            + "void main() { y[0] = s + 7u; }",
            "shaderZeroInitializeWorkgroupMemory",
        ),
        (
            "#extension GL_EXT_shader_atomic_float2 : require\nshared float s;"
            + OUT
            + "void main() { s = 1.0; atomicMax(s, 7.0); y[0] = uint(s); }",
            "shaderSharedFloat32AtomicMinMax",
        ),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_a_feature_is_enabled_where_it_is_asked_for(tmp_path, driver, source, feature):
    device, asking = driver("new_lavapipe"), kernel(tmp_path, source)
    without = replace(device.capabilities, features=tuple(set(device.capabilities.features) - {feature}))
    assert why_device_cannot_run(Program(asking).job, without) == f"the device does not support {feature}"
    # No driver without a GPU has this one.
    if feature != "shaderSubgroupUniformControlFlow":
        assert evaluate(device, asking)[0] == 7


@pytest.mark.parametrize(
    ("declaration", "read", "size"),
    [
        ("shared vec3 s[10];", "s[y[1]].x", 160),
        ("shared mat3 s[2];", "s[y[1]][0].x", 96),
        ("shared mat3x2 s[2];", "s[y[1]][0].x", 48),
        ("struct S { float a; dvec2 b; bool c; }; shared S s[2];", "s[y[1]].a", 96),
        ("struct S { vec3 a; float b; }; shared S s[3];", "s[y[1]].b", 48),
    ],
)
def test_shared_memory_is_counted_with_its_padding(tmp_path, declaration, read, size):
    program = Program(kernel(tmp_path, f"{OUT}{declaration} void main() {{ y[0] = uint({read}); }}"))
    assert program.job.launches[0].shared_bytes == size


def test_padding_can_pass_the_limit(tmp_path, lavapipe):
    source = OUT + "shared uvec3 s[LENGTH]; void main() { s[y[1] & 1023u] = uvec3(7u); y[0] = s[y[1] & 1023u].z; }"
    assert evaluate(lavapipe, kernel(tmp_path, source, defines={"LENGTH": 2048}))[0] == 7
    result = measure(lavapipe, kernel(tmp_path, source, defines={"LENGTH": 2049}))
    assert result.status == "unsupported"
    assert "needs 32,784 bytes of shared memory; the device's limit is 32,768" in result.reason


FOLDED = """
layout(constant_id = 0) const int A = 1;
layout(constant_id = 1) const uint B = 1u;
const int SIGNED = A / 3 + (A >> 1) - (~A & 5);
const uint LENGTH = (uint(SIGNED) + (B << 2) % 7u + (B > 9u && A < 0 ? B / 5u : B ^ 3u)) % 99u + 1u;
shared uint s[LENGTH];
void main() { s[0] = LENGTH; y[0] = s[y[1] & 0u]; }
"""


@settings(max_examples=10)
@given(a=st.integers(-(2**31), 2**31 - 1), b=st.integers(0, 2**32 - 1))
def test_a_length_is_worked_out_as_the_driver_does(tmp_path, lavapipe, a, b):
    folded = kernel(tmp_path, OUT + FOLDED, constants={"A": a, "B": b})
    assert Program(folded).job.launches[0].shared_bytes == 4 * evaluate(lavapipe, folded)[0]
