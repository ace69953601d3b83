"""What a device can do with each image format that a shader can declare."""

from typing import Any

import vulkan as vk

_NUMBERS = {8: "UNORM SNORM UINT SINT", 16: "UNORM SNORM UINT SINT SFLOAT", 32: "UINT SINT SFLOAT"}
_FORMATS = (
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


def missing_format_features(physical_device: Any) -> tuple[tuple[str, str], ...]:
    """Each feature that some formats lack, with their names."""
    found = {
        name: vk.vkGetPhysicalDeviceFormatProperties(physical_device, getattr(vk, f"VK_FORMAT_{name}"))
        for name in _FORMATS
    }

    def lacking(feature: str) -> str:
        field = "bufferFeatures" if feature in _OF_BUFFERS else "optimalTilingFeatures"
        bit = getattr(vk, f"VK_FORMAT_FEATURE_{feature}_BIT")
        return " ".join(name for name, properties in found.items() if not getattr(properties, field) & bit)

    return tuple((feature, names) for feature in (*_OF_IMAGES, *_OF_BUFFERS) if (names := lacking(feature)))
