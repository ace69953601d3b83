"""SPIR-V's types, with their layout in memory."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uvkbench.emulator.faults import lacks
from uvkbench.emulator.values import Value
from uvkbench.model.errors import ShaderError

# What memory holds before it is written: NaN as f32 and as f16, so that a shader which reads it gives itself away.
JUNK = 0x7FB57FB5
# The most scalars that one variable or value outside buffers and shared memory can have.
MAX_SCALARS = 1 << 16


@dataclass(frozen=True, eq=False)
class Type:
    """`kind` is the opcode without its `OpType`. Sizes, strides and offsets are in bytes."""

    kind: str
    id: int
    # Of a scalar, or of the components of a vector or matrix. A pointer into buffers by address is a uint64.
    dtype: Any = None
    is_signed: bool = False
    size: int = 0
    # Of a vector, matrix or array. A runtime array has the length 0.
    element: Any = None
    length: int = 0
    stride: int = 0
    members: tuple["Type", ...] = ()
    offsets: tuple[int, ...] = ()
    # Of a pointer. What it points to is an id, since that may be declared later.
    storage: str = ""
    pointee: int = 0

    @property
    def is_scalar(self) -> bool:
        return self.dtype is not None and self.element is None

    @functools.cached_property
    def alignment(self) -> int:
        if self.element:
            return int(self.element.alignment)
        return max((member.alignment for member in self.members), default=self.size or 1)

    @functools.cached_property
    def scalar_count(self) -> int:
        if self.element:
            return int(self.length * self.element.scalar_count)
        return sum(member.scalar_count for member in self.members) if self.kind == "Struct" else 1

    def parts(self) -> Iterator[tuple[int, "Type"]]:
        """The offset and type of each member or element."""
        if self.element:
            return ((index * self.stride, self.element) for index in range(self.length))
        return zip(self.offsets, self.members, strict=True)

    def filled(self, word: int) -> Value:
        """A value whose every 32 bits are `word`."""
        self.require_small()
        if self.is_scalar:
            return np.bool_(word) if self.kind == "Bool" else np.full(2, word, np.uint32).view(self.dtype)[0]
        if self.element:
            return (self.element.filled(word),) * self.length
        return tuple(member.filled(word) for member in self.members)

    def require_small(self) -> None:
        if self.scalar_count > MAX_SCALARS:
            raise lacks(f"room for a value of {self.scalar_count:,} scalars: its limit is {MAX_SCALARS:,}")


def scalar(kind: str, id_: int, dtype: str, is_signed: bool = False) -> Type:
    return Type(kind, id_, np.dtype(dtype), is_signed, np.dtype(dtype).itemsize)


def sequence(kind: str, id_: int, element: Type, length: int, stride: int | None = None) -> Type:
    if length < 1 and kind == "Array":
        raise ShaderError(f"its constants give an array {length} elements")
    stride = element.size if stride is None else stride
    dtype = element.dtype if kind in ("Vector", "Matrix") else None
    return Type(kind, id_, dtype, element.is_signed, length * stride, element, length, stride)


def structure(id_: int, members: list[Type], decorations: list[dict[str, Any]]) -> Type:
    """Members with no Offset, as in shared memory, are packed."""
    members = [_with_matrix_layout(*pair) for pair in zip(members, decorations, strict=True)]
    offsets, end = [], 0
    for member, decorated in zip(members, decorations, strict=True):
        offsets.append(int(decorated.get("Offset", end + -end % member.alignment)))
        end = max(end, offsets[-1] + member.size)
    alignment = max((member.alignment for member in members), default=1)
    return Type("Struct", id_, size=end + -end % alignment, members=tuple(members), offsets=tuple(offsets))


def _with_matrix_layout(type_: Type, decorations: dict[str, Any]) -> Type:
    if "MatrixStride" not in decorations or not type_.element or type_.kind == "Vector":
        return type_
    if type_.kind != "Matrix":
        return replace(type_, element=_with_matrix_layout(type_.element, decorations))
    stride, column = int(decorations["MatrixStride"]), type_.element
    if "RowMajor" in decorations:
        strided = replace(column, stride=stride, size=column.length * stride)
        return replace(type_, element=strided, stride=column.stride, size=strided.size)
    return replace(type_, stride=stride, size=type_.length * stride)
