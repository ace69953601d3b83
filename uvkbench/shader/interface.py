"""What a shader expects of its launch: bindings, constants, workgroup size and shared memory."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Triple
from uvkbench.shader import needs
from uvkbench.shader.module import Instruction, Module, run_tool

_MAGIC = (0x07230203).to_bytes(4, "little")
_HEADER_BYTES = 20


class Binding(NamedTuple):
    name: str
    is_image: bool
    written: bool
    # f32, u32 and so on, if the buffer is declared to hold one kind of scalar.
    element: str
    components: int


class LengthQuery(NamedTuple):
    """An OpArrayLength: its result id, the set and binding that it asks of if known, and how the array lies."""

    result: int
    place: tuple[int, int] | None
    offset: int
    stride: int


class Constant(NamedTuple):
    name: str
    kind: str
    default: float


class Dimension(NamedTuple):
    """One side of the workgroup: its size, and the id of the constant that can change it, if any."""

    size: int
    constant: int | None


@dataclass(frozen=True)
class Interface:
    bindings: dict[int, Binding]
    length_queries: tuple[LengthQuery, ...]
    constants: dict[int, Constant]
    local_size: tuple[Dimension, ...]
    # The type of each word of the push constants, empty for padding and for what is not made of one 32-bit type.
    push_kinds: tuple[str, ...]
    # None if it depends on the constants.
    shared_bytes: int | None
    features: frozenset[str]
    vulkan: tuple[int, int]


@functools.lru_cache(maxsize=256)
def interface(spirv: bytes) -> Interface:
    if not spirv.startswith(_MAGIC) or len(spirv) % 4 or len(spirv) <= _HEADER_BYTES:
        raise ShaderError("it is not a SPIR-V module")
    run_tool("spirv-val", spirv, "--scalar-block-layout", "--workgroup-scalar-block-layout")
    module = Module(spirv)
    if not any(found.operands[0:3:2] == ["GLCompute", '"main"'] for found in module.find("OpEntryPoint")):
        raise ShaderError("it has no compute entry point named main")
    shared_types = (module.pointee(variable.result).result for variable in module.used_variables("Workgroup"))
    return Interface(
        bindings=dict(_bindings(module)),
        length_queries=tuple(_length_queries(module)),
        constants=dict(_constants(module)),
        local_size=_local_size(module),
        push_kinds=_push_kinds(module),
        shared_bytes=None if any(map(module.is_specialised, shared_types)) else _shared_size(module),
        features=needs.features(spirv, module),
        vulkan=needs.vulkan_version(spirv),
    )


@functools.lru_cache(maxsize=256)
def shared_bytes(spirv: bytes, constants: tuple[tuple[int, int], ...]) -> int:
    """Shared memory used, once spirv-opt has folded these constants, as words by id, into the array lengths."""
    declared = interface(spirv)
    if declared.shared_bytes is not None:
        return declared.shared_bytes
    settings = " ".join(f"{id_}:{_literal(declared.constants[id_].kind, word)}" for id_, word in constants)
    passes = ["--freeze-spec-const", "--fold-spec-const-op-composite", "--skip-validation", "-o", "-"]
    folded = run_tool("spirv-opt", spirv, f"--set-spec-const-default-value={settings or '0:0'}", *passes)
    return _shared_size(Module(folded))


def _shared_size(module: Module) -> int:
    types = [module.pointee(variable.result) for variable in module.used_variables("Workgroup")]
    # Shared blocks lie on top of each other.
    overlap = any("Block" in module.decorations[type_.result] for type_ in types)
    return max(map(module.size_of, types)) if overlap else sum(map(module.size_of, types))


def _literal(kind: str, word: int) -> str:
    if kind == "bool":
        return "true" if word else "false"
    # No array length can depend on a float.
    return "0" if kind == "f32" else hex(word)


def _stored_pointers(code: list[Instruction]) -> Iterator[str]:
    for found in code:
        if found.op in ("OpStore", "OpAtomicStore", "OpCopyMemory") or found.op.startswith("OpCooperativeMatrixStore"):
            yield found.operands[0]
        elif found.op.startswith("OpAtomic") and found.op != "OpAtomicLoad":
            yield found.operands[1]


def _bindings(module: Module) -> Iterator[tuple[int, Binding]]:
    written = {module.variable_behind(pointer) for pointer in _stored_pointers(module.code)}
    variables = module.used_variables("StorageBuffer", "Uniform", "UniformConstant")
    # Several declarations may share a binding. The written ones come last, so that they stand for it.
    for variable in sorted((variable.result for variable in variables), key=written.__contains__):
        block = module.pointee(variable)
        name = module.names.get(variable) or module.names.get(block.result, "unnamed")
        index = int(module.decorations[variable]["Binding"])
        is_image = block.op == "OpTypeSampledImage"
        storage = module.type_of(variable).operands[0] == "StorageBuffer" and block.op == "OpTypeStruct"
        if not (is_image or storage or "BufferBlock" in module.decorations[block.result]):
            raise ShaderError(f"binding {index} ({name}) is neither a storage buffer nor a sampler2D")
        if module.decorations[variable]["DescriptorSet"] != "0":
            raise ShaderError(f"binding {index} ({name}) is not in descriptor set 0, the only one that is bound")
        inner = block
        while inner.op in ("OpTypeStruct", "OpTypeArray", "OpTypeRuntimeArray"):
            inner = module.definitions[inner.operands[0]]
        components = int(inner.operands[1]) if inner.op == "OpTypeVector" else 1
        yield index, Binding(name, is_image, variable in written, module.element_kind(block), components)


def _length_queries(module: Module) -> Iterator[LengthQuery]:
    for found in module.find("OpArrayLength"):
        _, pointer, member = found.operands
        block, marks = module.pointee(pointer), module.decorations[module.variable_behind(pointer)]
        members = (decoration.operands for decoration in module.find("OpMemberDecorate"))
        offset = next(int(words[3]) for words in members if words[:3] == [block.result, member, "Offset"])
        stride = int(module.decorations[block.operands[int(member)]]["ArrayStride"])
        place = (int(marks["DescriptorSet"]), int(marks["Binding"])) if "Binding" in marks else None
        yield LengthQuery(int(found.result[1:]), place, offset, stride)


def _constants(module: Module) -> Iterator[tuple[int, Constant]]:
    for result, decorations in list(module.decorations.items()):
        if "SpecId" in decorations:
            found, kind = module.definitions[result], module.scalar_kind(module.type_of(result))
            text = str(int(found.op == "OpSpecConstantTrue")) if kind == "bool" else found.operands[1]
            # glslang declares the workgroup size's id twice if the shader also names it.
            name = module.names.get(result, "")
            if name or not any(
                module.decorations[other].get("SpecId") == decorations["SpecId"] for other in module.names
            ):
                yield int(decorations["SpecId"]), Constant(name, kind, _number(text))


def _number(text: str) -> float:
    if "x" not in text:
        return float(text)
    # spirv-dis writes the infinities and NaN of f32 with the exponent 128.
    if text.endswith("p+128"):
        return math.nan if "." in text else -math.inf if text.startswith("-") else math.inf
    return float.fromhex(text)


def _local_size(module: Module) -> tuple[Dimension, ...]:
    modes = [found.operands for found in module.instructions if found.op.startswith("OpExecutionMode")]
    sides = next((mode[2:] for mode in modes if mode[1] == "LocalSizeId"), None)
    for result, decorations in module.decorations.items():
        if decorations.get("BuiltIn") == "WorkgroupSize":
            sides = module.definitions[result].operands[1:]
    if sides is None:
        return tuple(Dimension(int(size), None) for mode in modes if mode[1] == "LocalSize" for size in mode[2:])
    ids = [module.decorations[side].get("SpecId") for side in sides]
    return tuple(
        Dimension(module.integer(side), int(id_) if id_ else None) for side, id_ in zip(sides, ids, strict=True)
    )


def _push_kinds(module: Module) -> tuple[str, ...]:
    kinds: list[str] = []
    declared = [variable for variable in module.find("OpVariable") if variable.operands[1] == "PushConstant"]
    for variable in module.used_variables("PushConstant") or declared[:1]:
        block = module.pointee(variable.result)
        decorations = (found.operands for found in module.find("OpMemberDecorate"))
        offsets = {int(found[1]): int(found[3]) for found in decorations if found[0:3:2] == [block.result, "Offset"]}
        for member, offset in sorted(offsets.items(), key=lambda item: item[1]):
            type_ = module.definitions[block.operands[member]]
            kind, size = module.element_kind(type_), module.size_of(type_)
            if type_.op == "OpTypeArray":
                size = module.integer(type_.operands[1]) * int(module.decorations[type_.result]["ArrayStride"])
            kinds += [""] * (offset // 4 - len(kinds))
            kinds += [kind if kind.endswith("32") else ""] * -(-size // 4)
    return tuple(kinds)


def workgroup(declared: Interface, constants: dict[int, int]) -> Triple:
    """The workgroup size under these constants."""
    x, y, z = (side.size if side.constant is None else constants[side.constant] for side in declared.local_size)
    return x, y, z
