"""Turns a Dispatch into a Launch. An argument that does not match the shader is refused before any driver sees it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from uvkbench.engine.binding import compiling, elements, images, matching, packing
from uvkbench.engine.binding.buffers import Buffers
from uvkbench.model.errors import ShaderError, Unsupported
from uvkbench.model.job import Addresses, Buffer, Descriptor, Launch, Sampling
from uvkbench.model.kernel import Dispatch, Indirect, Input, Memory, MipLevel, Part, Sampler, Texture
from uvkbench.shader import types
from uvkbench.shader.entry import EntryPoint, entry_point
from uvkbench.shader.interface import Declaration, Interface, Place, interface

_BLOCKS = ("STORAGE_BUFFER", "UNIFORM_BUFFER")
_TEXEL_BUFFERS = ("STORAGE_TEXEL_BUFFER", "UNIFORM_TEXEL_BUFFER")
_IMAGES = ("STORAGE_IMAGE", "SAMPLED_IMAGE", "COMBINED_IMAGE_SAMPLER")
ADDRESS_MODES = {
    "clamp": "CLAMP_TO_EDGE",
    "repeat": "REPEAT",
    "mirror": "MIRRORED_REPEAT",
    "border": "CLAMP_TO_BORDER",
}
_BUFFER = np.ndarray | Input | Memory


def bind(dispatch: Dispatch, spirv: bytes, buffers: Buffers, subgroup_size: int | None) -> tuple[Launch, Interface]:
    entry = entry_point(spirv, compiling.entry_of(dispatch, spirv))
    constants = tuple(sorted(packing.constants(entry, dispatch).items()))
    declared = interface(entry, constants)
    _check_local_size(entry, declared, dispatch)
    binder = _Binder(declared, buffers)
    given, dropped = matching.match(declared, dispatch.buffers, partial(compiling.may_have_dropped, dispatch))
    for key, value in dropped.items():
        complaint = f"it has no binding {key!r} that it uses, so nothing writes that Output"
        buffers.leave_out(value, f"{dispatch.path.name}: {complaint} {matching.listing(declared)}")
    descriptors = tuple(one for place, value in given.items() for one in binder.descriptors(place, value))
    is_dropped = not declared.push and compiling.drops_unused(dispatch)
    push = packing.push_constants(declared.push, () if is_dropped else dispatch.push)
    addresses = binder.addresses(push)
    groups = dispatch.groups
    launch = Launch(
        spirv,
        descriptors,
        writes=tuple(dict.fromkeys(binder.writes)),
        groups=(1, 1, 1) if isinstance(groups, Indirect) else packing.triple(groups),
        local_size=declared.local_size,
        constants=constants,
        push=push.data,
        shared_bytes=declared.shared_bytes,
        subgroup_size=subgroup_size,
        barrier=dispatch.barrier,
        entry=entry.name,
        constant_sizes=tuple((id_, size) for id_, _ in constants if (size := entry.constants[id_].size) != 4),
        addresses=addresses,
        indirect=_indirect(groups, buffers) if isinstance(groups, Indirect) else None,
    )
    return launch, declared


def _check_local_size(entry: EntryPoint, declared: Interface, dispatch: Dispatch) -> None:
    if dispatch.local_size is None:
        return
    sides = zip("xyz", entry.local_size, declared.local_size, packing.triple(dispatch.local_size), strict=True)
    for axis, side, found, wanted in sides:
        if found != wanted and side.constant is None:
            raise ShaderError(
                f"local_size_{axis} is fixed at {found}, so {wanted} would be ignored: declare local_size_{axis}_id"
            )
        if found != wanted:
            raise ShaderError(
                f"its workgroup's sides share a constant, so they cannot be {dispatch.local_size}: "
                "give each side its own local_size id"
            )


def _indirect(groups: Indirect, buffers: Buffers) -> tuple[Buffer, int]:
    buffer = buffers.of(groups.buffer, "INDIRECT_BUFFER")
    if groups.offset % 4 or not 0 <= groups.offset <= buffer.size - 12:
        raise ShaderError(
            f"Indirect needs three aligned 32-bit group counts, and its buffer of {buffer.size} bytes "
            f"does not have them at byte {groups.offset}"
        )
    if any(dtype.kind not in "iu" or dtype.itemsize != 4 for dtype in elements.dtypes(groups.buffer)):
        raise ShaderError("the buffer of an Indirect must hold 32-bit integers, since they are group counts")
    return buffer, groups.offset


def _sampling(settings: Texture | Sampler) -> Sampling:
    return Sampling(settings.filter.upper(), ADDRESS_MODES[settings.address], not settings.normalized)


class _Binder:
    def __init__(self, declared: Interface, buffers: Buffers) -> None:
        self._declared, self._buffers = declared, buffers
        self.writes: list[Buffer] = []

    def addresses(self, packed: packing.Packed) -> Addresses:
        found = []
        for offset, resource, label, target, written in packed.addresses:
            elements.check(label, resource, [target] if target else [])
            found.append((offset, self._buffers.of(resource, "SHADER_DEVICE_ADDRESS")))
            # A write through an address cannot always be seen in the code, so any Output or Scratch counts as written.
            self._note(label, resource, found[-1][1], written or isinstance(resource, Memory))
        return tuple(found)

    def descriptors(self, place: Place, value: Any) -> Iterator[Descriptor]:
        aliases = self._declared.bindings.get(place, [])
        used = [one for one in aliases if one.used]
        if not used:
            value = value.buffer if isinstance(value, Part) else value
            # Kompute cannot leave a gap between bindings, so a buffer is bound even if the shader does not use it.
            if isinstance(value, _BUFFER) and all(one.kind == "STORAGE_BUFFER" and not one.is_array for one in aliases):
                yield Descriptor(*place, self._buffers.of(value))
            elif not aliases and not isinstance(value, Texture):
                raise ShaderError(f"it has no binding {place[1]} {matching.listing(self._declared)}")
            return
        # A sampler may share the binding of the image that it samples.
        kinds = {one.kind for one in used}
        kind = "COMBINED_IMAGE_SAMPLER" if kinds == {"SAMPLED_IMAGE", "SAMPLER"} else used[0].kind
        if len(kinds) > 1 and kind != "COMBINED_IMAGE_SAMPLER":
            raise ShaderError(
                f"{used[0].label} is declared as several kinds of descriptor: give each a binding of its own "
                f"{matching.listing(self._declared)}"
            )
        used.sort(key=lambda one: (not one.written, one.kind == "SAMPLER"))
        values, written = _elements(used, value), {element for one in used for element in one.written}
        first = len(self.writes)
        for index, one in enumerate(values):
            label = used[0].label + (f"[{index}]" if used[0].is_array else "")
            descriptor, resource = self._descriptor(used, kind, index, one, label)
            if descriptor.buffer:
                self._note(
                    label,
                    resource,
                    descriptor.buffer,
                    index in written or (None in written and isinstance(resource, Memory)),
                )
            yield descriptor
        if written and len(self.writes) == first:
            raise ShaderError(f"{used[0].label} is written, but holds only inputs: give an Output")

    def _note(self, label: str, resource: object, buffer: Buffer, written: bool) -> None:
        if written and not isinstance(resource, Memory):
            raise ShaderError(f"{label} is written, but holds an input: give an Output, with `initial` if in place")
        if written:
            self.writes.append(buffer)

    def _descriptor(
        self, used: Sequence[Declaration], kind: str, index: int, value: Any, label: str
    ) -> tuple[Descriptor, object]:
        """The descriptor, and the resource that a write through it would change."""
        place, texels = used[0].place, used[0].texels
        if kind == "SAMPLER" and isinstance(value, Sampler):
            return Descriptor(*place, None, kind, index, _sampling(value)), None
        if kind == "STORAGE_BUFFER" and isinstance(value, Part):
            buffer, part = self._buffers.of(value.buffer), (int(value.offset), int(value.size))
            if sum(part) > buffer.size:
                raise ShaderError(f"{label} is a Part that ends at byte {sum(part):,} of a buffer of {buffer.size:,}")
            return Descriptor(*place, buffer, kind, index, part=part), value.buffer
        if kind in _BLOCKS and isinstance(value, _BUFFER | Mapping):
            buffer, addresses = self._block(used, value, label)
            return Descriptor(*place, buffer, kind, index, addresses=addresses), value
        if texels and kind in _TEXEL_BUFFERS and isinstance(value, _BUFFER):
            buffer = self._buffers.of(value, kind)
            format_ = images.format_of(texels, value.array if isinstance(value, Input) else value, label)
            return Descriptor(*place, buffer, kind, index, format=format_.name), value
        if texels and kind in _IMAGES and isinstance(value, np.ndarray | Memory | Texture | MipLevel):
            storage = kind == "STORAGE_IMAGE"
            texture, level = value if isinstance(value, MipLevel) else (value, 0 if storage else None)
            texture = texture if isinstance(texture, Texture) else Texture(texture)
            buffer = self._buffers.image(texture.levels, images.image_of(texels, texture.levels, label, storage), label)
            elements.check_start(label, texture.levels)
            if not texture.normalized and (texels.view not in ("1D", "2D") or (level is None and texture.levels[1:])):
                raise ShaderError(f"{label} has normalized=False, which Vulkan allows only for one level of 1D or 2D")
            sampling = _sampling(texture) if kind == "COMBINED_IMAGE_SAMPLER" else None
            return Descriptor(*place, buffer, kind, index, sampling, level), texture.levels[level or 0]
        wanted = {
            **dict.fromkeys(("STORAGE_BUFFER", *_TEXEL_BUFFERS), "a buffer: an array, Output or Scratch"),
            **dict.fromkeys(_IMAGES, "a Texture, or an array, Output or Scratch"),
            "UNIFORM_BUFFER": "a dict of its members, or an array",
            "SAMPLER": "a Sampler",
        }
        if kind not in wanted:
            raise Unsupported(f"{label} is of a kind that uvkbench does not bind: {kind}")
        raise ShaderError(
            f"{label} needs {wanted[kind]}, not {type(value).__name__} {matching.listing(self._declared)}"
        )

    def _block(self, used: Sequence[Declaration], value: Any, label: str) -> tuple[Buffer, Addresses]:
        blocks = [one.block for one in used if one.block]
        use = "UNIFORM_BUFFER" if used[0].kind == "UNIFORM_BUFFER" else ""
        if isinstance(value, Mapping):
            block = max(blocks, key=lambda one: packing.count_given(one.type, value))
            packed = packing.members(block, value, f"{label} member")
            addresses = self.addresses(packed)
            buffer = self._buffers.block(value, packed.data, addresses, use)
        else:
            buffer, addresses = self._buffers.of(value, use), ()
            elements.check(label, value, [block.type for block in blocks])
        for block in blocks if use else ():
            if buffer.size < (size := types.extent(block.type)):
                raise ShaderError(
                    f"{label} takes {size} bytes with its padding, and its array has {buffer.size}: "
                    f"give a dict of its members {packing.listing(block.type)}"
                )
        return buffer, addresses


def _elements(used: Sequence[Declaration], value: Any) -> Sequence[Any]:
    """What each descriptor of the binding holds."""
    counts = [one.count for one in used]
    count = None if None in counts else max(filter(None, counts))
    if not any(one.is_array for one in used):
        return [value]
    if isinstance(value, Texture) and used[0].kind == "STORAGE_IMAGE":
        # Every descriptor must be valid, so those past the last level see it again.
        return [value.level(min(index, len(value.levels) - 1)) for index in range(count or len(value.levels))]
    if not isinstance(value, list | tuple) or isinstance(value, MipLevel):
        value = [value]
    if not value or count not in (None, len(value)):
        raise ShaderError(
            f"{used[0].label} is {matching.kind_text(used[0])}: give a list with an entry for each, "
            f"not a list of {len(value)}"
        )
    return value  # type: ignore[no-any-return]
