"""From what Vulkan says of a device to the fields of `Capabilities`, for a driver and for a profile alike.

It needs no Vulkan loader.
"""

from collections.abc import Callable, Mapping
from typing import Any

_DESCRIPTORS = ("UniformBuffers", "Samplers", "SampledImages", "StorageImages")
_FURTHER_LIMITS = (
    *("maxBoundDescriptorSets", "maxUniformBufferRange", "maxTexelBufferElements", "maxImageArrayLayers"),
    *("maxStorageBufferRange", "maxPerStageResources", "maxMemoryAllocationCount"),
    *("timestampComputeAndGraphics", "minStorageBufferOffsetAlignment"),
    *(f"maxImageDimension{kind}" for kind in ("1D", "3D", "Cube")),
    *(f"maxPerStageDescriptor{kind}" for kind in _DESCRIPTORS),
    *(f"maxDescriptorSet{kind}" for kind in (*_DESCRIPTORS, "StorageBuffers")),
)
_NUMBERS = {8: "UNORM SNORM UINT SINT", 16: "UNORM SNORM UINT SINT SFLOAT", 32: "UINT SINT SFLOAT"}
FORMATS = (
    *(
        "".join(f"{channel}{bits}" for channel in channels) + f"_{number}"
        for channels in ("R", "RG", "RGBA")
        for bits, numbers in _NUMBERS.items()
        for number in numbers.split()
    ),
    *("R64_UINT", "R64_SINT", "B10G11R11_UFLOAT_PACK32", "A2B10G10R10_UNORM_PACK32", "A2B10G10R10_UINT_PACK32"),
)
_OF_IMAGES = ("SAMPLED_IMAGE", "SAMPLED_IMAGE_FILTER_LINEAR", "STORAGE_IMAGE")
_OF_BUFFERS = ("UNIFORM_TEXEL_BUFFER", "STORAGE_TEXEL_BUFFER")


def limit_fields(limit: Callable[[str], Any], allocation: int) -> dict[str, Any]:
    """`limit` gives a member of VkPhysicalDeviceLimits, and `allocation` is maxMemoryAllocationSize."""
    return {
        "max_invocations": limit("maxComputeWorkGroupInvocations"),
        "max_local_size": tuple(limit("maxComputeWorkGroupSize")),
        "max_groups": tuple(limit("maxComputeWorkGroupCount")),
        "max_shared_bytes": limit("maxComputeSharedMemorySize"),
        "max_buffer_bytes": min(limit("maxStorageBufferRange"), allocation),
        "max_push_bytes": limit("maxPushConstantsSize"),
        "max_bindings": limit("maxPerStageDescriptorStorageBuffers"),
        "max_image_size": limit("maxImageDimension2D"),
        "limits": tuple((name, limit(name)) for name in _FURTHER_LIMITS),
    }


def independence_features(levels: Mapping[str, str]) -> set[str]:
    """Feature names for the levels of VkShaderFloatControlsIndependence, which are 32_BIT_ONLY, ALL and NONE."""
    ends = {"32_BIT_ONLY": ("32Bit",), "ALL": ("32Bit", "All")}
    return {name + end for name, level in levels.items() for end in ends.get(level, ())}


def missing_format_features(has: Callable[[str, str, str], bool]) -> tuple[tuple[str, str], ...]:
    """Each feature that some formats lack, with their names.

    `has` takes a format, a member of VkFormatProperties and a feature.
    """

    def lacking(feature: str) -> str:
        member = "bufferFeatures" if feature in _OF_BUFFERS else "optimalTilingFeatures"
        return " ".join(name for name in FORMATS if not has(name, member, feature))

    return tuple((feature, names) for feature in (*_OF_IMAGES, *_OF_BUFFERS) if (names := lacking(feature)))
