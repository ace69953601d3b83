"""Describes a captured dispatch's images, samplers and texel buffers in the public API, or says why it cannot."""

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from uvkbench.device.capture.spool import Resource
from uvkbench.device.formats import texel_bytes
from uvkbench.engine.binding import images
from uvkbench.engine.binding.launch import ADDRESS_MODES
from uvkbench.engine.policies.capture.replica import Held, NotCaptured, Replica, Use
from uvkbench.model.arrays import Array, to_dtype
from uvkbench.model.errors import ShaderError

_KINDS = {"SFLOAT": "f", "SINT": "i", "SNORM": "i"}
_ADDRESS_NAMES = {mode: name for name, mode in ADDRESS_MODES.items()}


def add_images(replica: Replica, uses: Sequence[Use], buffers: Sequence[Use]) -> None:
    """`uses` are of images, samplers and texel buffers, and `buffers` of storage buffers."""
    shown = [use for use in uses if use.first.texels]
    _require_apart(shown, buffers)
    levels: dict[Hashable, Held] = {}
    within: dict[Held, str] = {}
    # What is written comes first, so that its levels become Outputs.
    for use in sorted(shown, key=lambda use: not use.writers):
        for level in _levels(use):
            if (key := _key(use, level)) not in levels:
                levels[key] = _hold(replica, use, level)
            levels[key].is_read |= use.is_read
    for use in sorted(uses, key=lambda use: -len(_levels(use))):
        settings = _sampler_arguments(use, shown) if any("SAMPLER" in one.kind for one in use.aliases) else []
        held = [levels[_key(use, level)] for level in _levels(use)] if use.first.texels else []
        if not held:
            source = f"Sampler({', '.join(settings)})"
        elif held[1:]:
            source = replica.variables.take(use.name)
            replica.textures[source] = (
                f"Texture([{', '.join([', '.join(one.variable for one in held) + ']', *settings])})"
            )
            within |= {one: f"{source}.level({number})" for number, one in enumerate(held) if one.after is not None}
        else:
            plain = f"Texture({', '.join([held[0].variable, *settings])})" if settings else held[0].variable
            source = within.get(held[0], plain)
        replica.bind(use, source)


def misdeclared(uses: Iterable[Use]) -> dict[str, str]:
    """Maps each image format that the shader declares to the one that the program bound, where the two differ."""
    pairs = ((use.first.texels.format, use.resource.format) for use in uses if use.first.texels)
    return {
        declared: bound
        for declared, bound in pairs
        if declared != "Unknown" and images.declared_format(declared).name != _as_a_shader_sees(bound)
    }


def _as_a_shader_sees(format_: str) -> str:
    return re.sub(r"^(?:B8G8R8A8|A8B8G8R8)(_[A-Z]+)(?:_PACK32)?$", r"R8G8B8A8\1", format_)


def _is_buffer(use: Use) -> bool:
    return "BUFFER" in use.first.kind


def _levels(use: Use) -> range:
    """A shader sees only the first level of a storage image."""
    return range(1) if _is_buffer(use) else use.resource.levels[: 1 if use.first.kind == "STORAGE_IMAGE" else None]


def _key(use: Use, level: int) -> Hashable:
    one = use.resource
    return one.holder, one.format, _is_buffer(use) and one.span, one.view, one.layers, level


def _require_apart(shown: Sequence[Use], buffers: Sequence[Use]) -> None:
    """Refuse written memory that two descriptors show with different formats, views or ranges."""

    def meet(first: range, second: range) -> bool:
        return max(first.start, second.start) < min(first.stop, second.stop)

    for one, other in itertools.product(shown, [*shown, *buffers]):
        ours, theirs = one.resource, other.resource
        if (one.writers or other.writers) and (ours.holder, _is_buffer(one)) == (theirs.holder, _is_buffer(other)):
            in_image = meet(ours.layers, theirs.layers) and meet(_levels(one), _levels(other))
            if (meet(ours.span, theirs.span) if _is_buffer(one) else in_image) and _key(one, 0) != _key(other, 0):
                raise NotCaptured(f"{one.label} and {other.label} are two different views of memory that is written")


def _hold(replica: Replica, use: Use, level: int) -> Held:
    resource = use.resource
    if resource.is_swizzled:
        raise NotCaptured(f"{use.label} is a view that swizzles its channels")
    after = _texels(use, level, resource.after) if use.writers and resource.after is not None else None
    several, remark = len(_levels(use)) > 1, f"{use.label}: {resource.format}"
    remark += f", level {level}" * several + ", with red put first" * resource.format.startswith("B8")
    held = replica.hold(
        use.name + f" level {level}" * several, remark, _texels(use, level, resource.before), after, use.is_read
    )
    held.is_normalised = resource.format.endswith("NORM")
    return held


def _sides(resource: Resource, level: int) -> dict[str, int]:
    halved = (max(side >> level - resource.levels.start, 1) for side in resource.extent)
    return dict(zip(("width", "height", "depth"), halved, strict=True)) | {"layers": len(resource.layers)}


def _texels(use: Use, level: int, data: Array) -> Array:
    resource, texels, size = use.resource, use.first.texels, texel_bytes(use.resource.format)
    assert texels
    name = _as_a_shader_sees(resource.format)
    channels, _, number = name.partition("_")
    count = 1 if "PACK" in name else len(re.findall(r"\d+", channels))
    with suppress(ShaderError, TypeError, ValueError, ZeroDivisionError):
        sides = {"texels": len(data) // size} if _is_buffer(use) else _sides(resource, level)
        start = size * sum(math.prod(_sides(resource, one).values()) for one in range(resource.levels.start, level))
        shape = [sides[side] for side in images.SIDES[texels.view]] + [count] * (count > 1)
        dtype = to_dtype(f"{_KINDS.get(number, 'u')}{8 * size // count}")
        array = data[start : start + size * math.prod(sides.values())].view(dtype).reshape(shape)
        if images.format_of(texels, array, use.label).name == name:
            return np.ascontiguousarray(array[..., [2, 1, 0, 3]]) if resource.format.startswith("B8") else array
    raise NotCaptured(f"{use.label} has the format {resource.format}, which uvkbench cannot give that binding")


def _sampler_arguments(use: Use, shown: Sequence[Use]) -> list[str]:
    """The arguments of a `Sampler`. A separate one may be used with any sampled image, so it must suit them all."""
    if not (given := use.resource.sampling):
        raise NotCaptured(f"{use.label} has no sampler")
    met = [use] if use.first.texels else [one for one in shown if one.first.kind == "SAMPLED_IMAGE"]
    axes = max((int(one.resource.view[0]) for one in met if not one.resource.view.startswith("CUBE")), default=0)
    top = max((len(one.resource.levels) - 1 for one in met), default=0)
    address, (least, most) = given.address[0] if axes else "CLAMP_TO_EDGE", given.level_range
    lacks = {
        "compares, reduces, converts, is anisotropic or has a bias": given.is_unusual,
        "has two filters": given.minify != given.magnify or bool(top and given.between_levels != given.magnify),
        "has a cubic filter": given.magnify not in ("NEAREST", "LINEAR"),
        "clamps the mip level": bool(top and (least > 0 or most < top)),
        "has another address mode for each axis": len(set(given.address[:axes])) > 1,
        f"has the address mode {address}": address not in _ADDRESS_NAMES,
        "has an opaque border": address == "CLAMP_TO_BORDER" and "TRANSPARENT" not in given.border,
    }
    if lack := next((words for words, holds in lacks.items() if holds), None):
        raise NotCaptured(f"the sampler of {use.label} {lack}, which uvkbench's Sampler cannot describe")
    arguments = [f'filter="{given.magnify.lower()}"', f'address="{_ADDRESS_NAMES[address]}"']
    return arguments + ["normalized=False"] * given.unnormalized
