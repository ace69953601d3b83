"""The format and the sides of an image, from what the shader declares and the arrays that it is given."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from uvkbench.model.arrays import Array, to_dtype, to_shape
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Image
from uvkbench.model.kernel import Memory
from uvkbench.shader.interface import Texels

# The sides of an array, before its channels.
SIDES = {
    "1D": ("width",),
    "1D_ARRAY": ("layers", "width"),
    "2D": ("height", "width"),
    "2D_ARRAY": ("layers", "height", "width"),
    "3D": ("depth", "height", "width"),
    "CUBE": ("layers", "height", "width"),
    "CUBE_ARRAY": ("layers", "height", "width"),
    "BUFFER": ("texels",),
}
# From the ending of a SPIR-V format's name to the ending of Vulkan's name and NumPy's kind of number.
_NUMBERS = {"f": ("SFLOAT", "f"), "i": ("SINT", "i"), "ui": ("UINT", "u"), "": ("UNORM", "u"), "Snorm": ("SNORM", "i")}
# The ending of the SPIR-V format, by two letters: the kind of number that the shader reads, and that the array holds.
_ENDINGS = {"ff": "f", "fu": "", "fi": "Snorm", "ii": "i", "uu": "ui"}
_PACKED = {
    "R11fG11fB10f": "B10G11R11_UFLOAT_PACK32",
    "Rgb10A2": "A2B10G10R10_UNORM_PACK32",
    "Rgb10a2ui": "A2B10G10R10_UINT_PACK32",
}
_CHANNELS = {1: "R", 2: "Rg", 4: "Rgba"}


class Format(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    channels: int


def declared_format(name: str) -> Format:
    """The format that has this name in SPIR-V. A texel of a packed format is one u32."""
    if name in _PACKED:
        return Format(_PACKED[name], np.dtype("u4"), 1)
    match = re.fullmatch(r"(R|Rg|Rgba)(\d+)(\D*)", name)
    assert match
    channels, bits, (ending, kind) = match[1].upper(), int(match[2]), _NUMBERS[match[3]]
    components = "".join(f"{channel}{bits}" for channel in channels)
    return Format(f"{components}_{ending}", np.dtype(f"{kind}{bits // 8}"), len(channels))


def _shape_and_type(level: Array | Memory) -> tuple[tuple[int, ...], np.dtype[Any]]:
    return to_shape(level.shape), to_dtype(level.dtype)


def format_of(texels: Texels, level: Array | Memory, label: str) -> Format:
    """The format that the shader declares, which the array must match, or else the one that suits the array."""
    shape, dtype = _shape_and_type(level)
    sides = SIDES[texels.view]
    channels = shape[-1] if len(shape) > len(sides) else 1
    if texels.format != "Unknown":
        found = declared_format(texels.format)
        flat = texels.view == "BUFFER" and len(shape) == 1 and shape[0] % found.channels == 0
        if dtype != found.dtype or len(shape) - len(sides) not in (0, 1) or not (flat or channels == found.channels):
            wanted = " × ".join([*sides, str(found.channels)] if found.channels > 1 else sides)
            raise ShaderError(
                f"{label} is {texels.format.lower()}: it takes {wanted} of {found.dtype}, not {shape} of {dtype}"
            )
        return found
    if len(shape) - len(sides) not in (0, 1) or channels not in _CHANNELS or dtype.itemsize > 4:
        wanted = " × ".join(sides)
        raise ShaderError(f"{label} takes {wanted} × 1, 2 or 4 values of up to 32 bits, not {shape} of {dtype}")
    ending = _ENDINGS.get(texels.kind[0] + dtype.kind)
    if ending is None or (ending in ("", "Snorm") and dtype.itemsize == 4):
        raise ShaderError(f"{label} reads {texels.kind}, which an image of {dtype} cannot give")
    return declared_format(f"{_CHANNELS[channels]}{8 * dtype.itemsize}{ending}")


def image_of(texels: Texels, levels: Sequence[Array | Memory], label: str, storage: bool) -> Image:
    names, format_ = SIDES[texels.view], format_of(texels, levels[0], label)
    sides = dict(zip(names, _shape_and_type(levels[0])[0], strict=False))
    image = Image(
        **{"height": 1, **sides},
        format=format_.name,
        texel_bytes=format_.channels * format_.dtype.itemsize,
        levels=len(levels),
        view=texels.view,
        storage=storage,
        sampled=not storage,
    )
    faces = image.layers == 6 or (texels.view == "CUBE_ARRAY" and image.layers % 6 == 0)
    if texels.view.startswith("CUBE") and not (faces and image.width == image.height):
        raise ShaderError(f"{label} takes 6 square faces for each cube, not {tuple(sides.values())}")
    for index, level in enumerate(levels[1:], 1):
        if math.prod(image.extent(index - 1)) == 1:
            raise ShaderError(f"{label} has room for {index} mip levels, not {len(levels)}")
        halved = sides | dict(zip(("width", "height", "depth"), image.extent(index), strict=True))
        wanted, (shape, dtype) = tuple(halved[name] for name in names), _shape_and_type(level)
        if shape[: len(names)] != wanted or format_of(texels, level, label) != format_:
            raise ShaderError(
                f"mip level {index} of {label} takes {wanted} texels like level 0's, not {shape} of {dtype}"
            )
    return image
