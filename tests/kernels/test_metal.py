"""What MoltenVK would be given: every shader that uvkbench has or rewrites, translated to Metal by spirv-cross."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import harness
import pytest
import real_devices
from metal_source import complaint, faults_in

from uvkbench import Device, Dispatch, Unsupported, random_array
from uvkbench.cli import main
from uvkbench.device.support import why_device_cannot_run
from uvkbench.device.worker import kompute
from uvkbench.engine.binding.compiling import entry_of, files_of, spirv_of
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import fence, find_family, subgroup_ops
from uvkbench.model import paths
from uvkbench.shader import patch
from uvkbench.shader.binary import Binary, Op, text_words
from uvkbench.shader.entry import entry_point
from uvkbench.shader.module import read
from uvkbench.shader.validation import validate

# Metal has no doubles, clocks or cooperative matrices, so MoltenVK lists none.
FEATURES = (
    *("subgroupClustered", "subgroupQuad", "shaderSubgroupExtendedTypes", "shaderInt8", "shaderInt16"),
    *("storageBuffer8BitAccess", "vulkanMemoryModel", "vulkanMemoryModelDeviceScope"),
)
# It is called a CPU so that the sweeps choose their smallest problems.
APPLE = replace(
    real_devices.APPLE, driver="MoltenVK 1.2", device_type="cpu", features=(*real_devices.APPLE.features, *FEATURES)
)
# These shaders use names that could clash with that of the entry point, before or after translation.
GLSL = """#version 450
#extension GL_EXT_debug_printf : require
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Words { uint words[]; };
layout(binding = 1, r32f) uniform image2D picture;
shared uint staged[gl_WorkGroupSize.x];
uint main1(uint main2) { return staged[main2]; }
void START() {
    staged[gl_LocalInvocationIndex] = gl_SubgroupSize;
    barrier();
    debugPrintfEXT("%u", words[0]);
    words[words.length() - 1] = main1(0u);
    imageStore(picture, ivec2(0), imageLoad(picture, ivec2(1)));
}
"""
HLSL = """
StructuredBuffer<uint> x : register(t0);
RWStructuredBuffer<uint> y : register(u0);
[numthreads(4, 1, 1)] void START(uint i : SV_GroupIndex) { y[i] = x[i]; }
"""
SLANG = """
StructuredBuffer<float> x;
RWTexture2D<float4> picture;
[shader("compute")] [numthreads(4, 1, 1)] void START(uint i : SV_GroupIndex) { picture[uint2(i, 0)] = x[i]; }
"""


def complaints_with_twins(spirv, entry="main"):
    """The complaints about a module, and about the two patched copies (twins) that count its lanes and its loops."""
    binding = 1 + max(map(int, read(spirv).decorated("Binding").values()), default=-1)
    twins = [twin(spirv, entry, binding) for twin in (patch.with_lane_count, patch.with_last_loop)]
    return [said for module in (spirv, *twins) if (said := complaint(module, entry))]


def modules(benchmark):
    """Yield each module that Apple would run, with its file's name and the text axes of its case."""
    sweep, seen = benchmark.function.uvk_sweep, set()
    for case in (*sweep.cases("quick", {}, APPLE), *sweep.cases("full", {}, APPLE)):
        # Sizes are specialisation constants, so only the axes of text choose a module.
        if (kind := tuple(value for value in case.values() if isinstance(value, str))) in seen:
            continue
        seen.add(kind)
        shape = (case["rows"], case["n"]) if (case.get("rows") or 1) > 1 else case.get("n") or 1
        arguments = {**case, "gpu_input": random_array(shape, case.get("dtype") or "f32"), "gpu_capabilities": APPLE}
        with suppress(Unsupported):
            work = Program(harness.kernel_of(benchmark, arguments), capabilities=APPLE).work
            if not why_device_cannot_run(work.job, APPLE):
                for shader, launch in zip(work.shaders, work.job.launches, strict=True):
                    yield launch.spirv, (shader.name, kind)


@pytest.mark.parametrize("path", sorted(paths.BENCHMARKS.glob("bench_*.py")), ids=lambda path: path.stem)
def test_every_case_that_apple_would_run_translates(path):
    [benchmark] = harness.benchmarks_in(path)
    found = dict(modules(benchmark))
    assert found
    for spirv, where in found.items():
        assert not complaints_with_twins(spirv), where


@pytest.mark.parametrize("path", sorted(paths.PROBES.glob("*.comp")), ids=lambda path: path.stem)
def test_every_probe_translates_with_each_of_its_switches(path):
    text = "".join(file.read_text() for file in files_of(Dispatch(path)))
    switches = set(re.findall(r"# *(?:el)?if(?:n?def| +!?defined)?[ (!]+(\w+)", text))
    for defines in ({}, *({name: 1} for name in switches - set(re.findall(r"# *define +(\w+)", text)))):
        spirv = spirv_of(Dispatch(path, defines=defines), for_metal=True)
        if lacking := entry_point(spirv).features - set(APPLE.features):
            assert lacking <= {"shaderDeviceClock", "shaderFloat64"}
        else:
            assert not complaints_with_twins(spirv), defines


def test_the_shader_of_a_new_benchmark_and_komputes_empty_one_translate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "mine"]) == 0
    assert not complaints_with_twins(spirv_of(Dispatch(Path("mine.comp").resolve()), for_metal=True))
    assert not complaint(kompute._EMPTY_SHADER)


def without_names(spirv):
    binary = Binary(spirv)
    binary.instructions = [found for found in binary.instructions if found[0] != Op.NAME]
    return binary.to_bytes()


@pytest.mark.parametrize("start", ["main", "kernel", "Begin"])
@pytest.mark.parametrize("language", ["comp", "hlsl", "slang"])
def test_every_rewrite_of_a_users_shader_translates(tmp_path, request, language, start):
    """Compiling itself rewrites each language.

    It separates HLSL's registers, renames GLSL's entry point, and drops a name and a capability of Slang's.
    """
    if language == "slang":
        request.getfixturevalue("slangc")
    path = tmp_path / f"mine.{language}"
    path.write_text({"comp": GLSL, "hlsl": HLSL, "slang": SLANG}[language].replace("START", start))
    dispatch = Dispatch(path, entry=start, compiler_flags=["-O0"] * (language == "slang"))
    spirv = patch.without_printf(spirv_of(dispatch, for_metal=True))
    module, entry = read(spirv), entry_of(dispatch, spirv)
    rewrites = {
        spirv,
        without_names(spirv),
        patch.with_lengths(spirv, {found.result: 7 for found in module.find("ArrayLength")}),
        patch.without_image_formats(spirv, [found.result for found in module.find("TypeImage")]),
    }
    assert not [said for rewrite in rewrites for said in complaints_with_twins(rewrite, entry)]


def test_a_function_that_serves_two_entry_points_can_be_patched():
    binary = Binary(spirv_of(Dispatch(paths.PROBES / "width.comp")))
    [point] = binary.find(Op.ENTRY_POINT)
    binary.insert_before((Op.EXECUTION_MODE,), *point[:3], *text_words("other"))
    for twin in (patch.with_lane_count, patch.with_last_loop):
        validate(spirv := twin(binary.to_bytes(), "main", 0))
        assert not complaint(spirv)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("void f()\n{\n}\nvoid f()\n{\n}\nkernel void k()\n{\n}", "f() is defined twice"),
        ("void k(uint a)\n{\n}\nkernel void k()\n{\n}", "k names the kernel and something else"),
        ("struct k\n{\n};\nkernel void k()\n{\n}", "k names the kernel and something else"),
        ("kernel void k()\n{\n    k();\n}", "the kernel k is called"),
        ("void f()\n{\n    t = 1;\n}\nkernel void k()\n{\n    threadgroup uint t;\n}", "f is not given t"),
        ("kernel void k(device A& a [[buffer(31)]])\n{\n}", "there is no buffer 31"),
        ("kernel void k(device A& a [[buffer(0)]], device A& b [[buffer(0)]])\n{\n}", "buffer 0 is taken twice"),
    ],
)
def test_what_metal_would_refuse_is_seen(source, fault):
    assert list(faults_in(source)) == [fault]


@pytest.mark.parametrize("op", ["add", "mul", "min", "max", "and", "or", "xor"])
@pytest.mark.parametrize("form", ["reduce", "inclusive", "exclusive"])
def test_subgroup_ops_loses_exactly_what_metal_lacks(op, form):
    [launch] = Program(subgroup_ops.kernel(op=op, form=form)).job.launches
    if form == "reduce" or op in ("add", "mul"):
        assert not complaint(launch.spirv)
        subgroup_ops.kernel(op=op, form=form, capabilities=APPLE)
    else:
        assert "Metal doesn't support" in complaint(launch.spirv)
        with pytest.raises(Unsupported, match="Metal has no"):
            subgroup_ops.kernel(op=op, form=form, capabilities=APPLE)


@pytest.mark.parametrize("family", ["argmax", "reduce", "topk"])
def test_the_barriers_that_metal_gets_are_free_of_races(driver, family):
    target = driver("emulator:32").target
    x, axes = random_array(3000), {"variant": "subgroup" if family == "topk" else "grid", "local_size": 64, "loads": 1}
    with Device(replace(target, capabilities=replace(target.capabilities, driver="MoltenVK"))) as posing:
        harness.verify(posing, kernel := find_family(family)(x, **axes))
    assert Program(kernel, capabilities=APPLE).job.launches[-1].spirv != Program(kernel).job.launches[-1].spirv


def test_orders_that_metal_would_drop_are_not_timed():
    fence.kernel(op="atomic", order="relaxed", capabilities=APPLE)
    with pytest.raises(Unsupported, match="atomics are relaxed"):
        fence.kernel(op="atomic", order="release", capabilities=APPLE)
