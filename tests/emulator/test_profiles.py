"""The emulator with the limits, features and subgroup sizes of a Vulkan profile."""

import json
from dataclasses import replace

import emulation
import harness
import numpy as np
import pytest

import uvkbench
from uvkbench import Dispatch, Kernel, Output, Unsupported, UsageError, random_array
from uvkbench.device.emulated import at_each_size
from uvkbench.model.errors import BeyondDevice

COMPUTE = ["VK_SHADER_STAGE_COMPUTE_BIT"]
OPERATIONS = [f"VK_SUBGROUP_FEATURE_{name}_BIT" for name in ("BASIC", "BALLOT", "SHUFFLE_RELATIVE")]
# It reports 32 lanes, may run 8 to 32, and can be asked for any of those.
VARYING = {
    "properties": {
        "VkPhysicalDeviceSubgroupProperties": {"subgroupSize": 32},
        "VkPhysicalDeviceSubgroupSizeControlPropertiesEXT": {
            "minSubgroupSize": 8,
            "maxSubgroupSize": 32,
            "maxComputeWorkgroupSubgroups": 4,
            "requiredSubgroupSizeStages": COMPUTE,
        },
    }
}


def limits(**values):
    return {"properties": {"VkPhysicalDeviceProperties": {"limits": values}}}


def features(structure="VkPhysicalDeviceFeatures", **values):
    return {"features": {structure: values}}


def document(*entries, version="1.1.0", name="VP_TEST", **further):
    """An entry is a block of capabilities, or a list of alternatives."""
    blocks = {}

    def named(entry):
        if isinstance(entry, list):
            return list(map(named, entry))
        blocks[key := f"{name}_{len(blocks)}"] = entry
        return key

    profile = {"api-version": version, "capabilities": list(map(named, entries)), **further}
    return {"capabilities": blocks, "profiles": {name: profile}}


@pytest.fixture
def profile(tmp_path):
    def write(*entries, file="gpu.json", **options):
        (tmp_path / file).write_text(json.dumps(document(*entries, **options)))
        return f"emulator:profile={tmp_path / file}"

    return write


def capabilities(selector):
    return uvkbench.open_device(selector).capabilities


def widths(selector):
    return [int(one.split(":")[1]) for one in at_each_size(selector)]


def kernel(folder, declarations="", body="y[0] = 7;", extension="", buffers=(), **launch):
    enabled = f"#extension {extension} : require\n" if extension else ""
    (path := folder / "s.comp").write_text(
        f"{emulation.HEAD}{enabled}layout(local_size_x_id = 0, local_size_y_id = 1) in;\n"
        f"layout(binding = 0) buffer Y {{ uint y[]; }};\n{declarations}\n"
        f"void main() {{ if (gl_LocalInvocationIndex == 0) {{ {body} }} }}\n"
    )
    return Kernel(Dispatch(path, [Output(1, "u32"), *buffers], **{"groups": 1, "local_size": (8, 1), **launch}))


def test_what_is_left_out_is_at_the_minimum_of_the_version(profile):
    old, middle, new = (capabilities(profile(version=f"1.{minor}.0")) for minor in (0, 3, 4))
    assert (old.max_invocations, old.max_shared_bytes, old.max_push_bytes, old.max_bindings) == (128, 16384, 128, 4)
    assert (middle.max_invocations, new.max_invocations, new.max_push_bytes) == (128, 256, 256)
    assert old.features == ("robustBufferAccess",)
    assert {"subgroupBasic", "vulkanMemoryModel", "shaderSubgroupExtendedTypes"} <= set(middle.features)
    assert {"shaderInt8", "shaderInt16"} <= set(new.features) - set(middle.features)
    assert not {"subgroupArithmetic", "shaderFloat16"} & set(new.features)


def test_a_stated_value_stands_even_below_the_minimum(profile):
    lacking = features("VkPhysicalDeviceVulkan13Features", maintenance4=False)
    device = capabilities(profile(limits(maxComputeWorkGroupInvocations=64), lacking, version="1.3.0"))
    assert device.max_invocations == 64
    assert "maintenance4" not in device.features


@pytest.mark.parametrize(
    ("block", "has", "lacks"),
    [
        (features("VkPhysicalDeviceVulkan12Features", shaderFloat16=True), "shaderFloat16", "shaderInt8"),
        (features("VkPhysicalDeviceFloat16Int8FeaturesKHR", shaderInt8=True), "shaderInt8", "shaderFloat16"),
        ({"extensions": {"VK_KHR_16bit_storage": 1}}, "storageBuffer16BitAccess", "storagePushConstant16"),
        ({"extensions": {"VK_KHR_shader_float16_int8": 1}}, "subgroupBasic", "shaderFloat16"),
        (
            features("VkPhysicalDeviceCooperativeMatrixFeaturesNV", cooperativeMatrix=True),
            "subgroupBasic",
            "cooperativeMatrix",
        ),
        (
            {"properties": {"VkPhysicalDeviceVulkan11Properties": {"subgroupSupportedOperations": OPERATIONS}}},
            "subgroupShuffleRelative",
            "subgroupShuffle",
        ),
        (
            {"properties": {"VkPhysicalDeviceSubgroupProperties": {"supportedOperations": OPERATIONS}}},
            "subgroupBallot",
            "subgroupVote",
        ),
    ],
)
def test_a_feature_is_known_under_each_of_its_structures(profile, block, has, lacks):
    assert {has, lacks} & set(capabilities(profile(block)).features) == {has}


def test_subgroup_operations_of_other_stages_do_not_count(profile):
    subgroups = {"supportedOperations": OPERATIONS, "supportedStages": ["VK_SHADER_STAGE_FRAGMENT_BIT"]}
    device = capabilities(profile({"properties": {"VkPhysicalDeviceSubgroupProperties": subgroups}}))
    assert device.features == ("robustBufferAccess",)


def test_formats_have_what_vulkan_and_the_file_give_them(profile):
    flags = {"VkFormatProperties3": {"optimalTilingFeatures": ["VK_FORMAT_FEATURE_2_STORAGE_IMAGE_BIT"]}}
    missing = dict(capabilities(profile({"formats": {"VK_FORMAT_R8_UNORM": flags}})).missing_format_features)
    assert {"R8_UNORM", "R8_UINT", "R32_SFLOAT"} & set(missing["STORAGE_IMAGE"].split()) == {"R8_UINT"}
    assert {"R16_SFLOAT", "R32_SFLOAT"} & set(missing["SAMPLED_IMAGE_FILTER_LINEAR"].split()) == {"R32_SFLOAT"}


def test_of_alternatives_only_what_all_give_is_counted_on(profile):
    first = limits(maxComputeWorkGroupSize=[512, 256, 64], maxPushConstantsSize=256) | features(shaderInt64=True)
    second = limits(maxComputeWorkGroupSize=[256, 512, 64]) | features(shaderInt64=True, shaderFloat64=True)
    device = capabilities(profile([first, second]))
    assert (device.max_local_size, device.max_push_bytes) == ((256, 256, 64), 128)
    assert set(device.features) == {"robustBufferAccess", "shaderInt64", "subgroupBasic"}


def test_a_required_profile_is_found_beside_the_file(profile, tmp_path):
    selector = profile(limits(maxComputeSharedMemorySize=20000), version="1.4.0", profiles=["VP_BASE"])
    with pytest.raises(UsageError, match="requires the profile VP_BASE"):
        capabilities(selector)
    (tmp_path / "a broken one.json").write_text("{")
    profile(limits(maxComputeSharedMemorySize=32768, maxPushConstantsSize=128), file="base.json", name="VP_BASE")
    device = capabilities(selector)
    assert (device.max_shared_bytes, device.max_push_bytes) == (32768, 256)


def test_one_of_several_profiles_is_named(tmp_path):
    old, new = document(name="VP_2022"), document(limits(maxPushConstantsSize=512), name="VP_2024")
    (path := tmp_path / "a: b#c.json").write_text(json.dumps({key: old[key] | new[key] for key in old}), "utf-16")
    assert capabilities(f"emulator:profile={path}#2024").max_push_bytes == 512
    assert capabilities(f"emulator:8:profile={path}#VP_2022:reverse").name.startswith("emulator:8:reverse:profile=")
    for name in ("", "#VP", "#2030"):
        with pytest.raises(UsageError, match=r"#NAME with one of VP_2022, VP_2024$"):
            capabilities(f"emulator:profile={path}{name}")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("{", "it is not JSON: .* line 1"),
        ("[" * 100_000, "nested too deeply"),
        ([], 'needs the objects "capabilities" and "profiles"'),
        (document(version="new"), "api-version"),
        (document(limits(maxPushConstantsSize="many")), "maxPushConstantsSize must be a whole number"),
        (document(limits(maxPushConstantsSize=-1)), "maxPushConstantsSize must be a whole number"),
        (document(limits(maxComputeWorkGroupSize=[1, 2])), "maxComputeWorkGroupSize must be a list of three"),
        (document(features(shaderInt64="false")), "shaderInt64 must be true or false"),
        (document({"features": []}), "features must be a JSON object"),
        (document({"properties": {"Any": {"subgroupSize": 24}}}), "subgroupSize must be a power of two"),
        (document(capabilities=["absent"]), "no block named 'absent'"),
        (document(profiles=["VP_TEST"]), "VP_TEST requires itself"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, contents, message):
    (path := tmp_path / "bad.json").write_text(contents if isinstance(contents, str) else json.dumps(contents))
    with pytest.raises(UsageError, match=f"bad.json: .*{message}"):
        capabilities(f"emulator:profile={path}")


def test_a_missing_file_is_refused(tmp_path):
    for file in ("", tmp_path, tmp_path / "absent.json"):
        with pytest.raises(UsageError, match="there is no file"):
            capabilities(f"emulator:profile={file}")


def test_the_sizes_to_check_are_those_that_the_device_may_run(profile):
    def stating(**sizes):
        return widths(profile({"properties": {"VkPhysicalDeviceVulkan13Properties": sizes}}))

    every = [4, 8, 16, 32, 64, 128]
    assert stating(subgroupSize=16) == [16]
    assert stating(minSubgroupSize=32, maxSubgroupSize=64) == [32, 64]
    assert stating(subgroupSize=4, minSubgroupSize=4, maxSubgroupSize=4) == [4]
    assert stating() == stating(subgroupSize=4) == stating(minSubgroupSize=64, maxSubgroupSize=32) == every
    assert stating(subgroupSize=1) == [1, *every]
    assert at_each_size("emulator:8") == ["emulator:8"]
    with pytest.raises(UsageError, match="has no subgroups of 64: it has 8, 16, 32"):
        capabilities(profile(VARYING).replace("emulator", "emulator:64"))


def test_a_shader_runs_at_the_size_that_is_named_or_pinned(profile, tmp_path):
    selector, lanes = profile(VARYING, version="1.3.0"), kernel(tmp_path, body="y[0] = gl_SubgroupSize;")
    usual, narrow = uvkbench.open_device(selector), uvkbench.open_device(at_each_size(selector)[0])
    assert uvkbench.evaluate(usual, lanes, subgroup_size=16) == 16
    assert [uvkbench.evaluate(device, lanes) for device in (usual, narrow)] == [32, 8]
    assert narrow.capabilities.subgroup_size == 32
    with pytest.raises(BeyondDevice, match="maxSubgroupSize"):
        uvkbench.evaluate(usual, lanes, subgroup_size=64)
    with pytest.raises(BeyondDevice, match="maxComputeWorkgroupSubgroups"):
        uvkbench.evaluate(usual, kernel(tmp_path, local_size=(64, 1)), subgroup_size=8)


READS = {
    "declarations": "layout(binding = 1) buffer X { uint x[]; };",
    "body": "y[0] = x[0];",
    "buffers": [np.full(64, 7, np.uint32)],
}


@pytest.mark.parametrize(
    ("name", "too_low", "enough", "shader"),
    [
        ("maxComputeWorkGroupInvocations", 255, 256, {"local_size": (16, 16)}),
        ("maxComputeWorkGroupSize", [8, 3, 1], [8, 4, 1], {"local_size": (8, 4)}),
        ("maxComputeWorkGroupCount", [0, 1, 1], [1, 1, 1], {}),
        (
            "maxComputeSharedMemorySize",
            *(19_999, 20_000),
            {"declarations": "shared uint s[5000];", "body": "s[0] = 7; y[0] = s[0];"},
        ),
        ("maxPerStageDescriptorStorageBuffers", 1, 2, READS),
        ("maxDescriptorSetStorageBuffers", 1, 2, READS),
        ("maxPerStageResources", 1, 2, READS),
        ("maxStorageBufferRange", 255, 256, READS),
        ("maxMemoryAllocationSize", "255", "256", READS),
        ("maxBufferSize", 255, 256, READS),
        ("maxMemoryAllocationCount", 1, 2, READS),
    ],
)
def test_a_limit_that_is_passed_is_named(profile, tmp_path, name, too_low, enough, shader):
    small, large = (uvkbench.open_device(profile(limits(**{name: value}))) for value in (too_low, enough))
    assert uvkbench.evaluate(large, kernel(tmp_path, **shader)) == 7
    with pytest.raises(BeyondDevice, match=rf"\({name}\)$"):
        uvkbench.evaluate(small, kernel(tmp_path, **shader))


def test_what_the_emulator_lacks_is_not_held_against_the_device(profile, tmp_path):
    clock = kernel(tmp_path, body="y[0] = clock2x32ARB().x;", extension="GL_ARB_shader_clock")
    with pytest.raises(BeyondDevice, match="the device does not support shaderSubgroupClock"):
        uvkbench.evaluate(uvkbench.open_device(profile()), clock)
    with pytest.raises(Unsupported, match="the emulator lacks shaderSubgroupClock") as refusal:
        uvkbench.evaluate(uvkbench.open_device(profile({"extensions": {"VK_KHR_shader_clock": 1}})), clock)
    assert not isinstance(refusal.value, BeyondDevice)


def test_defaults_run_on_the_least_device(profile):
    device, x = uvkbench.open_device(profile(version="1.0.0")), random_array(2500, "u32")
    for name, expected in {
        "argmax": x.argmax(),
        "reduce": x.sum(dtype=np.uint32),
        "scan": x.cumsum(dtype=np.uint32),
        "copy": x,
    }.items():
        np.testing.assert_array_equal(uvkbench.evaluate(device, name, x), expected, name)


def test_a_default_is_the_one_that_the_gpu_would_get(profile):
    device, a = capabilities(profile()), random_array((64, 64))
    gpu = replace(device, device_type="discrete", profile="")
    assert harness.default_for(device, "matmul", a, a) == harness.default_for(gpu, "matmul", a, a) != {}


BENCHMARK = """import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(quick={axes})
def test_mine(gpu_benchmark, local_size, groups):
    y = Output(1, "u32", reference=lambda: np.array([7], np.uint32))
    gpu_benchmark(Kernel(Dispatch({shader!r}, [y], groups=groups, local_size=(local_size, 1))))
"""


@pytest.mark.parametrize(
    ("axes", "limit"),
    [
        ({}, None),
        ({"local_size": [8, 256]}, "maxComputeWorkGroupInvocations"),
        ({"groups": [70_000]}, "maxComputeWorkGroupCount"),
        ({"subgroup_size": [64]}, "maxSubgroupSize"),
    ],
)
def test_check_fails_what_the_device_could_not_run(profile, tmp_path, axes, limit):
    shader = str(kernel(tmp_path).dispatches[0].path)
    (path := tmp_path / "bench_mine.py").write_text(
        BENCHMARK.format(axes={"local_size": [8], "groups": [1]} | axes, shader=shader)
    )
    done = harness.cli("check", path, "--device", profile(VARYING, version="1.3.0"))
    assert done.returncode == bool(limit), done.stdout + done.stderr
    assert (limit or "passed.") in done.stdout
