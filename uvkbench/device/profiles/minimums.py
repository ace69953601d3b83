"""What Vulkan requires of every device, after the specification's tables of limits, features and formats."""

from collections.abc import Collection
from typing import Any

from uvkbench.device.worker.feature_names import STRUCTURES

Version = tuple[int, int]

# What each version adds or raises.
_OF_VERSION: dict[Version, dict[str, Any]] = {
    (1, 0): {
        **dict.fromkeys(("maxImageDimension1D", "maxImageDimension2D", "maxImageDimensionCube"), 4096),
        "maxImageDimension3D": 256,
        "maxImageArrayLayers": 256,
        "maxTexelBufferElements": 65536,
        "maxUniformBufferRange": 16384,
        "maxStorageBufferRange": 1 << 27,
        "minStorageBufferOffsetAlignment": 256,
        "maxMemoryAllocationSize": 1 << 30,
        "maxPushConstantsSize": 128,
        "maxMemoryAllocationCount": 4096,
        "maxBoundDescriptorSets": 4,
        "maxPerStageDescriptorSamplers": 16,
        "maxPerStageDescriptorUniformBuffers": 12,
        "maxPerStageDescriptorStorageBuffers": 4,
        "maxPerStageDescriptorSampledImages": 16,
        "maxPerStageDescriptorStorageImages": 4,
        "maxComputeSharedMemorySize": 16384,
        "maxComputeWorkGroupCount": (65535, 65535, 65535),
        "maxComputeWorkGroupInvocations": 128,
        "maxComputeWorkGroupSize": (128, 128, 64),
        "timestampComputeAndGraphics": False,
        "robustBufferAccess": True,
    },
    (1, 1): {"subgroupSupportedStages": frozenset({"COMPUTE"}), "subgroupSupportedOperations": frozenset({"BASIC"})},
    (1, 2): dict.fromkeys(("uniformBufferStandardLayout", "shaderSubgroupExtendedTypes"), True),
    (1, 3): dict.fromkeys(
        (
            *("shaderZeroInitializeWorkgroupMemory", "subgroupSizeControl", "computeFullSubgroups", "maintenance4"),
            *("shaderIntegerDotProduct", "vulkanMemoryModel", "vulkanMemoryModelDeviceScope", "bufferDeviceAddress"),
        ),
        True,
    ),
    (1, 4): {
        **dict.fromkeys(("maxImageDimension1D", "maxImageDimension2D", "maxImageDimensionCube"), 8192),
        "maxImageDimension3D": 512,
        "maxImageArrayLayers": 2048,
        "maxUniformBufferRange": 65536,
        "maxPushConstantsSize": 256,
        "maxBoundDescriptorSets": 7,
        "maxPerStageDescriptorUniformBuffers": 15,
        "maxPerStageResources": 200,
        "maxDescriptorSetUniformBuffers": 90,
        "maxDescriptorSetStorageBuffers": 96,
        "maxDescriptorSetStorageImages": 144,
        "maxComputeWorkGroupInvocations": 256,
        "maxComputeWorkGroupSize": (256, 256, 64),
        **dict.fromkeys(
            (
                *("timestampComputeAndGraphics", "imageCubeArray", "shaderImageGatherExtended", "scalarBlockLayout"),
                *("shaderInt16", "shaderInt8", "storageBuffer16BitAccess", "storageBuffer8BitAccess"),
                *("variablePointers", "variablePointersStorageBuffer", "shaderStorageImageExtendedFormats"),
                *("shaderSubgroupRotate", "shaderSubgroupRotateClustered", "shaderFloatControls2"),
                *("shaderExpectAssume", "shaderSignedZeroInfNanPreserveFloat16"),
                "shaderSignedZeroInfNanPreserveFloat32",
                *(
                    f"shader{kind}ArrayDynamicIndexing"
                    for kind in ("UniformBuffer", "StorageBuffer", "SampledImage", "StorageImage")
                ),
                *(f"shader{kind}TexelBufferArrayDynamicIndexing" for kind in ("Uniform", "Storage")),
            ),
            True,
        ),
    },
}
# For a device with all six stages. Where a file leaves one out, it is no less than what one stage may use.
_OF_A_LAYOUT = {"Samplers": 96, "UniformBuffers": 72, "StorageBuffers": 24, "SampledImages": 96, "StorageImages": 24}
# Input and colour attachments, which count towards the least maxPerStageResources.
_FEWEST_ATTACHMENTS = 4 + 4

_INDEXING = (
    "runtimeDescriptorArray",
    *(f"shader{kind}ArrayDynamicIndexing" for kind in ("SampledImage", "StorageBuffer")),
    *(f"shader{kind}TexelBufferArrayDynamicIndexing" for kind in ("Uniform", "Storage")),
    *(f"shader{kind}ArrayNonUniformIndexing" for kind in ("SampledImage", "StorageBuffer", "UniformTexelBuffer")),
)
# These extensions promise only some one of their features. Every other extension promises its first.
_OF_ANY_FEATURE = ("shader_float16_int8", "atomic_float", "atomic_float2", "cooperative_matrix2", "robustness2")
# The features that each extension or feature implies. An implied feature is listed after what implies it.
_BROUGHT = {
    **{one.extension: one.members.split()[:1] for one in STRUCTURES if not one.extension.endswith(_OF_ANY_FEATURE)},
    "VK_EXT_descriptor_indexing": _INDEXING,
    "descriptorIndexing": _INDEXING,
    "uniformAndStorageBuffer16BitAccess": ("storageBuffer16BitAccess",),
    "uniformAndStorageBuffer8BitAccess": ("storageBuffer8BitAccess",),
    "variablePointers": ("variablePointersStorageBuffer",),
    "subgroupSizeControl": ("computeFullSubgroups",),
    **{f"shader{place}Int64Atomics": ("shaderInt64",) for place in ("Buffer", "Shared", "Image")},
}


def of_version(version: Version) -> dict[str, Any]:
    return {name: value for since, facts in _OF_VERSION.items() if since <= version for name, value in facts.items()}


def completed(stated: dict[str, Any], version: Version) -> dict[str, Any]:
    """The stated facts, and those that they or the version imply. A stated value is kept even if it is too low."""
    facts = of_version(version) | stated
    for cause, features in _BROUGHT.items():
        if facts.get(cause):
            facts = dict.fromkeys(features, True) | facts
    of_a_stage = {kind: facts[f"maxPerStageDescriptor{kind}"] for kind in _OF_A_LAYOUT}
    for kind, least in _OF_A_LAYOUT.items():
        if (name := f"maxDescriptorSet{kind}") not in stated:
            facts[name] = max(facts.get(name, least), of_a_stage[kind])
    resources = sum(of_a_stage.values()) - of_a_stage["Samplers"] + _FEWEST_ATTACHMENTS
    return {"maxPerStageResources": min(resources, 128)} | facts


def format_features(name: str, features: Collection[str]) -> set[str]:
    """What every device with these features can do with one of the formats that a shader can declare."""
    channels, number = name.split("_")[:2]
    if channels == "R64":
        return {"STORAGE_IMAGE"} if "shaderImageInt64Atomics" in features else set()
    found = {"STORAGE_IMAGE"} if "shaderStorageImageExtendedFormats" in features else set()
    if channels.startswith("R16") and number.endswith("NORM"):
        return found
    found |= {"SAMPLED_IMAGE", "UNIFORM_TEXEL_BUFFER"}
    if channels.startswith("R32") or channels in ("R8G8B8A8", "R16G16B16A16"):
        found |= {"STORAGE_IMAGE", "STORAGE_TEXEL_BUFFER"}
    if not channels.startswith("R32") and not number.endswith("INT"):
        found.add("SAMPLED_IMAGE_FILTER_LINEAR")
    return found
