"""The types of a shader's blocks and variables, with their offsets and strides."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.model.errors import ShaderError
from uvkbench.shader.module import Instruction, Module


@dataclass(frozen=True)
class Scalar:
    """`kind` is f32, i8, u64, bool and so on."""

    kind: str


@dataclass(frozen=True)
class Pointer:
    """A buffer_reference. `target` is None inside the target of another, since they can form a ring."""

    target: "Type | None"
    readonly: bool


@dataclass(frozen=True)
class Repeated:
    """A "vector", an "array", or a "matrix" of rows. `length` is None if the buffer's size decides it."""

    element: "Type"
    length: int | None
    stride: int
    form: str = "array"


class Member(NamedTuple):
    """`name` is its index if the module has no names."""

    name: str | int
    offset: int
    type: "Type"


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[Member, ...]


Type = Scalar | Pointer | Repeated | Struct
_TWO_WORDS = Repeated(Scalar("u32"), 2, 4, "vector")


def takes_address(type_: Type) -> bool:
    """A buffer_reference, or one of the two types that can be cast to one."""
    return isinstance(type_, Pointer) or type_ in (Scalar("u64"), _TWO_WORDS)


def extent(type_: Type) -> int:
    """Bytes up to the end of the last value. An array with no length counts as empty."""
    if isinstance(type_, Struct):
        return max((member.offset + extent(member.type) for member in type_.members), default=0)
    if isinstance(type_, Repeated):
        return (type_.length - 1) * type_.stride + extent(type_.element) if type_.length else 0
    return 8 if isinstance(type_, Pointer) else 4 if type_.kind == "bool" else int(type_.kind[1:]) // 8


def padded_size(type_: Type) -> int:
    """With the padding after an array's or a structure's last value."""
    if isinstance(type_, Struct):
        ends = (member.offset + padded_size(member.type) for member in type_.members)
        return _round_up(max(ends, default=0), _alignment(type_))
    if isinstance(type_, Repeated) and type_.form != "vector":
        inner = type_.element
        columns = inner.stride * (inner.length or 0) if type_.form == "matrix" and isinstance(inner, Repeated) else 0
        return max(type_.stride * (type_.length or 0), columns)
    return extent(type_)


def leaves(type_: Type, offset: int = 0) -> Iterator[tuple[int, Scalar | Pointer]]:
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from leaves(member.type, offset + member.offset)
    elif isinstance(type_, Repeated):
        for index in range(type_.length or 0):
            yield from leaves(type_.element, offset + index * type_.stride)
    else:
        yield offset, type_


def element(type_: Type | None) -> tuple[str, int]:
    """The one kind of scalar that the type is made of, or "" if it mixes several; and how many make a vector of it."""
    if isinstance(type_, Struct):
        found = [element(member.type) for member in type_.members]
        return max(found, key=lambda one: one[1] == 2) if len({kind for kind, _ in found}) == 1 else ("", 1)
    if isinstance(type_, Repeated):
        kind, components = element(type_.element)
        return kind, type_.length or 1 if type_.form == "vector" else components
    return type_.kind if isinstance(type_, Scalar) else "", 1


def describe(type_: Type) -> str:
    """As in `f32`, `u32×2`, `f32 matrix 3×4` and `Light[8]`."""
    if isinstance(type_, Repeated):
        inner = type_.element
        if type_.form == "matrix" and isinstance(inner, Repeated):
            return f"{describe(inner.element)} matrix {type_.length}×{inner.length}"
        if type_.form == "vector":
            return f"{describe(inner)}×{type_.length}"
        base, bracket, rest = describe(inner).partition("[")
        return f"{base}[{type_.length or ''}]{bracket}{rest}"
    return type_.kind if isinstance(type_, Scalar) else "buffer" if isinstance(type_, Pointer) else type_.name


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def _alignment(type_: Type) -> int:
    """By the standard storage buffer layout, std430."""
    if isinstance(type_, Struct):
        return max((_alignment(member.type) for member in type_.members), default=1)
    if isinstance(type_, Repeated):
        if type_.form == "matrix" and isinstance(type_.element, Repeated):
            return max(type_.stride, type_.element.stride)
        return _alignment(type_.element) * ((2 if type_.length == 2 else 4) if type_.form == "vector" else 1)
    return extent(type_)


def _unwrapped(struct: Struct) -> Type:
    """Slang puts each array and matrix of a block into a structure of its own, which its source does not have."""
    inner = struct.members[0].type if len(struct.members) == 1 else None
    if not isinstance(inner, Repeated) or not struct.name.startswith(("_Array_", "_MatrixStorage_")):
        return struct
    line = inner.element
    if struct.name.startswith("_Array_") or not isinstance(line, Repeated):
        return inner
    if "_ColMajor" in struct.name:
        return Repeated(
            Repeated(line.element, inner.length, inner.stride, "vector"), line.length, line.stride, "matrix"
        )
    return Repeated(line, inner.length, inner.stride, "matrix")


class TypeReader:
    """Reads types under these specialisation constants. What has no stated layout, as in shared memory, gets std430."""

    def __init__(self, module: Module, constants: Mapping[int, int]) -> None:
        self._module, self._constants = module, constants
        # SPIR-V's columns are HLSL's rows.
        self._transposed = any(found.operands[0] == "HLSL" for found in module.find("OpSource"))
        self._following = False

    def length(self, array: Instruction) -> int | None:
        if array.op == "OpTypeRuntimeArray":
            return None
        count = self._module.integer(array.operands[1], self._constants)
        if count < 1:
            raise ShaderError(f"its constants give an array {count} elements")
        return count

    def read(self, id_: str, marks: Mapping[str, str] | None = None) -> Type:
        """`marks` are the decorations of the member that has this type."""
        module = self._module
        found = module.definitions[id_]
        if found.op == "OpTypeStruct":
            return _unwrapped(self._struct(found))
        if found.op == "OpTypePointer":
            return self._pointer(module.definitions[found.operands[1]])
        if found.op == "OpTypeMatrix":
            return self._matrix(found, marks or {})
        if found.op == "OpTypeVector":
            inner = self.read(found.operands[0])
            return Repeated(inner, int(found.operands[1]), extent(inner), "vector")
        if found.op in ("OpTypeArray", "OpTypeRuntimeArray"):
            inner = self.read(found.operands[0], marks)
            stride = module.decorations[id_].get("ArrayStride") or _round_up(padded_size(inner), _alignment(inner))
            return Repeated(inner, self.length(found), int(stride))
        if not (kind := module.scalar_kind(found)):
            raise ShaderError(f"a block or a shared variable holds an {found.op}, whose size is not known")
        return Scalar(kind)

    def _struct(self, found: Instruction) -> Struct:
        members, end = [], 0
        for index, id_ in enumerate(found.operands):
            marks = self._module.decorations[f"{found.result}.{index}"]
            type_ = self.read(id_, marks)
            offset = int(marks.get("Offset") or _round_up(end, _alignment(type_)))
            members.append(Member(self._module.names.get(f"{found.result}.{index}") or index, offset, type_))
            end = offset + padded_size(type_)
        return Struct(self._module.names.get(found.result) or "struct", tuple(members))

    def _pointer(self, target: Instruction) -> Pointer:
        marks = [self._module.decorations[f"{target.result}.{index}"] for index in range(len(target.operands))]
        readonly = all("NonWritable" in one for one in marks)
        if self._following:
            return Pointer(None, readonly)
        self._following = True
        pointer = Pointer(self.read(target.result), readonly)
        self._following = False
        return pointer

    def _matrix(self, found: Instruction, marks: Mapping[str, str]) -> Repeated:
        column = self.read(found.operands[0])
        assert isinstance(column, Repeated)
        stride = int(marks.get("MatrixStride") or _alignment(column))
        down, across = (stride, column.stride) if "RowMajor" in marks else (column.stride, stride)
        rows, columns = (column.length, down), (int(found.operands[1]), across)
        outer, inner = (columns, rows) if self._transposed else (rows, columns)
        return Repeated(Repeated(column.element, *inner, "vector"), *outer, "matrix")
