"""SPIR-V's types, with their offsets and strides in bytes."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from uvkbench.model.errors import ShaderError


@dataclass(frozen=True)
class Scalar:
    """`kind` is f32, i8, u64, bool and so on."""

    kind: str


@dataclass(frozen=True)
class Pointer:
    """A pointer.

    Only a buffer_reference has a `target`, and not within another's target, since they can form a ring.
    """

    storage: str
    target: "Type | None" = None
    readonly: bool = False

    @property
    def is_address(self) -> bool:
        return self.storage == "PhysicalStorageBuffer"


@dataclass(frozen=True)
class Repeated:
    """A "vector", an "array", or a "matrix" of vectors. `length` is None if the buffer's size decides it."""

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


@dataclass(frozen=True)
class Opaque:
    """An image, a sampler or another type with no layout. `name` is its opcode without `OpType`."""

    name: str


Type = Scalar | Pointer | Repeated | Struct | Opaque


def parts(type_: Type) -> Iterator[tuple[int, Type]]:
    """The offset and type of each member or element."""
    if isinstance(type_, Struct):
        yield from ((member.offset, member.type) for member in type_.members)
    elif isinstance(type_, Repeated):
        yield from ((index * type_.stride, type_.element) for index in range(type_.length or 0))


def leaves(type_: Type, offset: int = 0) -> Iterator[tuple[int, Type]]:
    if not isinstance(type_, Struct | Repeated):
        yield offset, type_
    for start, part in parts(type_):
        yield from leaves(part, offset + start)


def leaf_count(type_: Type) -> int:
    if isinstance(type_, Struct):
        return sum(leaf_count(member.type) for member in type_.members)
    return (type_.length or 0) * leaf_count(type_.element) if isinstance(type_, Repeated) else 1


def components(type_: Type) -> int:
    """The number of a vector's components or a matrix's columns, and 0 for a scalar."""
    return type_.length or 0 if isinstance(type_, Repeated) else 0


def dtype_of(type_: Type) -> Any:
    """What a scalar, or a vector's or matrix's components, are computed in. Integers and addresses are unsigned."""
    if isinstance(type_, Repeated):
        return None if type_.form == "array" else dtype_of(type_.element)
    if isinstance(type_, Scalar):
        return _dtype_of_kind(type_.kind)
    return np.dtype("u8") if isinstance(type_, Pointer) and type_.is_address else None


@functools.cache
def _dtype_of_kind(kind: str) -> Any:
    return np.dtype("?" if kind == "bool" else f"{'f' if kind[0] == 'f' else 'u'}{int(kind[1:]) // 8}")


def extent(type_: Type) -> int:
    """Bytes up to the end of the last value. An array with no length counts as empty."""
    if isinstance(type_, Struct):
        return max((member.offset + extent(member.type) for member in type_.members), default=0)
    if isinstance(type_, Repeated):
        return (type_.length - 1) * type_.stride + extent(type_.element) if type_.length else 0
    if isinstance(type_, Opaque):
        raise ShaderError(f"a block or a shared variable holds an OpType{type_.name}, whose size is not known")
    return 8 if isinstance(type_, Pointer) else 4 if type_.kind == "bool" else int(type_.kind[1:]) // 8


def padded_size(type_: Type) -> int:
    """The type's bytes, including the padding after an array's or a structure's last value."""
    if isinstance(type_, Struct):
        ends = (member.offset + padded_size(member.type) for member in type_.members)
        return aligned(max(ends, default=0), type_)
    if isinstance(type_, Repeated) and type_.form != "vector":
        inner = type_.element
        across = inner.stride * (inner.length or 0) if type_.form == "matrix" and isinstance(inner, Repeated) else 0
        return max(type_.stride * (type_.length or 0), across)
    return 0 if isinstance(type_, Opaque) else extent(type_)


def aligned(offset: int, type_: Type) -> int:
    """The first offset from this one at which the standard storage buffer layout, std430, can put the type."""
    return offset + -offset % _alignment(type_)


def _alignment(type_: Type) -> int:
    if isinstance(type_, Struct):
        return max((_alignment(member.type) for member in type_.members), default=1)
    if isinstance(type_, Repeated):
        if type_.form == "matrix" and isinstance(type_.element, Repeated):
            return max(type_.stride, type_.element.stride, 1)
        return _alignment(type_.element) * ((2 if type_.length == 2 else 4) if type_.form == "vector" else 1)
    return padded_size(type_) or 1
