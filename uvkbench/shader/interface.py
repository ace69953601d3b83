"""What an entry point expects of its launch once its constants are set: bindings, push constants and sizes."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Triple
from uvkbench.shader import layout
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.module import Instruction, Module
from uvkbench.shader.specialised import Specialised
from uvkbench.shader.types import Repeated, Struct, Type, extent, padded_size

Place = tuple[int, int]
Path = tuple[int | None, ...]


class Texels(NamedTuple):
    """The type of an image. `view` is 2D, 2D_ARRAY, 3D, BUFFER and so on. `format` is SPIR-V's, such as Rgba8."""

    view: str
    format: str
    # What the shader gets from a texel: f32, i32, u32 ...
    kind: str


@dataclass(frozen=True)
class Block:
    """A block's type, and the paths to its members that hold device addresses which the shader uses.

    `read_through` and `written_through` have those that are certainly used so. `followed` has all that may be.
    """

    type: Struct
    read_through: frozenset[Path]
    written_through: frozenset[Path]
    followed: frozenset[Path]


@dataclass(frozen=True)
class Declaration:
    """One variable. Several may share a binding. `kind` is a VkDescriptorType, or a word for what cannot be bound."""

    place: Place
    kind: str
    name: str
    block_name: str
    # The number of descriptors, or None for an array whose length the dispatch decides.
    count: int | None
    is_array: bool
    block: Block | None
    texels: Texels | None
    used: bool
    read: bool
    # The elements that are written, with None for any that is chosen as it runs.
    written: frozenset[int | None]

    @property
    def label(self) -> str:
        where = f"set {self.place[0]}, binding {self.place[1]}" if self.place[0] else f"binding {self.place[1]}"
        return f"{where} ({self.name or self.block_name or 'unnamed'})"


class LengthQuery(NamedTuple):
    """An OpArrayLength: its result id, the bindings that it may measure, and the array's offset and stride."""

    result: int
    # Each is paired with its element in an array of descriptors, or with None if that may be any.
    places: frozenset[tuple[Place, int | None]]
    offset: int
    stride: int


@dataclass(frozen=True)
class Interface:
    bindings: dict[Place, list[Declaration]]
    push: Block | None
    local_size: Triple
    shared_bytes: int
    length_queries: tuple[LengthQuery, ...]
    # The most bytes that are written at once through a device address, up to 4.
    address_store_bytes: int
    features: frozenset[str]
    vulkan: tuple[int, int]


@functools.lru_cache(maxsize=256)
def interface(entry: EntryPoint, constants: tuple[tuple[int, int], ...] = ()) -> Interface:
    """The entry point's interface. `constants` pairs the id of each specialisation constant with its bits."""
    module, specialised = entry.module, Specialised(entry.module, dict(constants))
    x, y, z = (side.size(specialised) for side in entry.local_size)
    if min(x, y, z) < 1:
        raise ShaderError(f"its constants make the workgroup {x, y, z}, which is empty: each side must be at least 1")
    bindings: dict[Place, list[Declaration]] = defaultdict(list)
    for variable in entry.variables("StorageBuffer", "Uniform", "UniformConstant"):
        if "Binding" in module.decorations(variable.result):
            bindings[_place(module, variable.result)].append(_declaration(entry, specialised, variable))
    push = max(entry.variables("PushConstant"), key=entry.uses, default=None)
    return Interface(
        bindings=dict(sorted(bindings.items())),
        push=_block(entry, specialised, push.result, module.pointee(push.result)) if push else None,
        local_size=(x, y, z),
        shared_bytes=_shared_bytes(entry, specialised),
        length_queries=tuple(_length_queries(entry)),
        address_store_bytes=_address_store_bytes(entry, specialised),
        features=entry.features,
        vulkan=entry.vulkan,
    )


def _place(module: Module, variable: int) -> Place:
    marks = module.decorations(variable)
    return int(marks.get("DescriptorSet", 0)), int(marks["Binding"])


def _is_array(type_: Instruction) -> bool:
    return type_.op in ("TypeArray", "TypeRuntimeArray")


def _element(module: Module, variable: int, path: Path) -> int | None:
    return next(iter(path), None) if _is_array(module.pointee(variable)) else 0


def _block(entry: EntryPoint, specialised: Specialised, variable: int, type_: Instruction) -> Block:
    from_hlsl = any(found.operands[0] == "HLSL" for found in entry.module.find("Source"))
    struct = layout.as_written(specialised.type(type_.result), from_hlsl)
    assert isinstance(struct, Struct)
    skipped = _is_array(entry.module.pointee(variable))
    read, written, followed = (
        frozenset(
            path
            for origin in origins
            if origin.variable == variable
            for path in _address(struct, origin.path[skipped:])
        )
        for origins in (entry.accesses.read_through, entry.accesses.written_through, entry.accesses.followed)
    )
    return Block(struct, read, written, followed)


def _address(type_: Type, path: Path) -> list[Path]:
    """The path, cut at the device address that it leads to or into. The list is empty if there is no address."""
    for depth, index in enumerate(path):
        if layout.takes_address(type_):
            # Only in an address that is a uvec2 does a further index still belong to this block.
            return [path[:depth]] if isinstance(type_, Repeated) else []
        if isinstance(type_, Struct) and index is not None and index < len(type_.members):
            type_ = type_.members[index].type
        elif isinstance(type_, Repeated):
            type_ = type_.element
        else:
            return []
    return [path] if layout.takes_address(type_) else []


def _declaration(entry: EntryPoint, specialised: Specialised, variable: Instruction) -> Declaration:
    module, id_ = entry.module, variable.result
    outer = module.pointee(id_)
    type_ = module.definitions[outer.operands[0]] if _is_array(outer) else outer
    block, texels = None, None
    if type_.op == "TypeStruct":
        storage = variable.operands[0] == "StorageBuffer" or "BufferBlock" in module.decorations(type_.result)
        kind, block = "STORAGE_BUFFER" if storage else "UNIFORM_BUFFER", _block(entry, specialised, id_, type_)
    elif type_.op in ("TypeImage", "TypeSampledImage"):
        kind, texels = _image(module, type_)
    else:
        kind = "SAMPLER" if type_.op == "TypeSampler" else type_.op.removeprefix("Type")
    whole = specialised.type(outer.result)
    return Declaration(
        place=_place(module, id_),
        kind=kind,
        name=module.names.get(id_, ""),
        block_name=module.names.get(type_.result, "") if block else "",
        count=whole.length if isinstance(whole, Repeated) else 1,
        is_array=_is_array(outer),
        block=block,
        texels=texels,
        used=entry.uses(variable),
        read=any(origin.variable == id_ for origin in entry.accesses.read),
        written=frozenset(_element(module, *origin) for origin in entry.accesses.written if origin.variable == id_),
    )


def _image(module: Module, type_: Instruction) -> tuple[str, Texels]:
    combined = type_.op == "TypeSampledImage"
    image = module.definitions[type_.operands[0]] if combined else type_
    component, dimensions, _, arrayed, multisampled, sampled, format_ = image.operands[:7]
    view = dimensions.upper() + "_ARRAY" * (arrayed == "1")
    texels = Texels(view, format_, module.scalar_kind(module.definitions[component]))
    if multisampled == "1":
        return "MultisampledImage", texels
    if view == "BUFFER":
        return "STORAGE_TEXEL_BUFFER" if sampled == "2" else "UNIFORM_TEXEL_BUFFER", texels
    return "COMBINED_IMAGE_SAMPLER" if combined else "STORAGE_IMAGE" if sampled == "2" else "SAMPLED_IMAGE", texels


def _shared_bytes(entry: EntryPoint, specialised: Specialised) -> int:
    """The bytes of shared memory as Vulkan's limit counts them: with std430's padding, or the largest of its blocks."""
    module = entry.module
    ids = [module.pointee(variable.result).result for variable in entry.variables("Workgroup") if entry.uses(variable)]
    if any("Block" in module.decorations(id_) for id_ in ids):
        return max(extent(specialised.type(id_)) for id_ in ids)
    return sum(padded_size(specialised.type(id_)) for id_ in ids)


def _address_store_bytes(entry: EntryPoint, specialised: Specialised) -> int:
    sizes = {extent(specialised.type(id_)) for id_ in entry.accesses.types_written_through}
    return max(sizes, default=1) if sizes <= {1, 2} else 4


def _length_queries(entry: EntryPoint) -> Iterator[LengthQuery]:
    module = entry.module
    for found in module.find("ArrayLength"):
        pointer, member = found.operands[0], int(found.operands[1])
        if found.result not in entry.accesses.used:
            continue
        block = module.pointee(pointer)
        origins = (origin for origin in entry.accesses.origins(pointer) if "Binding" in module.decorations(origin[0]))
        yield LengthQuery(
            found.result,
            frozenset((_place(module, origin.variable), _element(module, *origin)) for origin in origins),
            int(module.decorations((block.result, member))["Offset"]),
            int(module.decorations(block.operands[member])["ArrayStride"]),
        )
