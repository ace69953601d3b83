"""A program's bytes, as the values and the NumPy types that a shader takes them for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uvkbench.engine.policies.draft.placeholders import dtype_of
from uvkbench.engine.policies.draft.text import filled, literal, number
from uvkbench.model.arrays import to_dtype
from uvkbench.shader import layout, types
from uvkbench.shader.types import Repeated, Scalar, Struct, Type

Dtype = np.dtype[Any]
# A block with more numbers than this is not spelt out.
_MOST_SPELT = 96


def members(block: Struct, data: bytes, opening: str = "") -> str | None:
    """Source for a dict of the block's members, after `opening`. None if that would be long, or not keep every bit."""
    if types.leaf_count(block) > _MOST_SPELT or len(data) < types.extent(block):
        return None
    # HLSL and WGSL put one structure into the block. Its own members suit the same shader in another language too.
    (name, offset, inner), *others = block.members
    if others or not isinstance(inner, Struct) or any(one.name == name for one in inner.members):
        offset, inner = 0, block
    try:
        return filled(opening + "{", _items(inner, data, offset), "}")
    except ValueError:
        return None


def _items(struct: Struct, data: bytes, offset: int) -> list[str]:
    if len({one.name for one in struct.members}) < len(struct.members):
        raise ValueError("members share a name")
    return [f"{literal(one.name)}: {_value(one.type, data, offset + one.offset)}" for one in struct.members]


def _value(type_: Type, data: bytes, offset: int) -> str:
    if isinstance(type_, Struct):
        return "{" + ", ".join(_items(type_, data, offset)) + "}"
    if isinstance(type_, Repeated) and type_.length:
        return f"[{', '.join(_value(part, data, offset + start) for start, part in types.parts(type_))}]"
    if not isinstance(type_, Scalar):
        raise ValueError("only numbers can be spelt")
    text = number(type_.kind, int.from_bytes(data[offset : offset + types.extent(type_)], "little"))
    if "nan" in text:
        raise ValueError("a NaN's bits cannot be spelt")
    return text


def raw(size: int) -> Dtype:
    return to_dtype("u8" if size % 4 else "u32")


def element_type(blocks: Sequence[Struct], size: int) -> Dtype:
    """For `size` bytes that are seen through these blocks. It has floats wherever they all do, and else integers."""
    kinds = {layout.element(block)[0] for block in blocks}
    if all(kind.startswith("f") for kind in kinds):
        # A wider float would hide errors in the narrow ones that make up its low bits.
        kinds = {min(kinds)}
    if len(kinds) == 1 and (kind := kinds.pop()) not in ("", "bool"):
        return dtype if not size % (dtype := to_dtype(kind)).itemsize else raw(size)
    record = _record(blocks[0], size) if len(set(blocks)) == 1 else None
    return record if record is not None and float_sizes(record) else raw(size)


def _record(block: Struct, size: int) -> Dtype | None:
    """The element type of the block's array, if the block is only that array. Otherwise one record for it all."""
    *head, last = block.members
    if isinstance(tail := last.type, Repeated) and tail.form == "array":
        count = min(tail.length or size, (size - last.offset) // tail.stride)
        if not head and count * tail.stride == size:
            return dtype_of(tail.element, tail.stride).base
        whole = [last._replace(type=Repeated(tail.element, count, tail.stride))] * (count > 0)
        block = Struct(block.name, (*head, *whole))
    return dtype_of(block, size) if block.members and types.extent(block) <= size < 1 << 31 else None


def joined(stretches: Sequence[tuple[int, Dtype]]) -> Dtype:
    """One dtype for consecutive stretches of memory, each given as its size in bytes and its own dtype."""
    if len({dtype for _, dtype in stretches}) == 1:
        return stretches[0][1]
    size = sum(size for size, _ in stretches)
    if size >= 1 << 31 or not any(float_sizes(dtype) for _, dtype in stretches):
        return raw(size)
    starts = np.cumsum([0, *(size for size, _ in stretches)])
    return np.dtype(
        [
            (f"from_byte_{start}", dtype, size // dtype.itemsize)
            for start, (size, dtype) in zip(starts, stretches, strict=False)
        ]
    )


def float_sizes(dtype: Dtype) -> set[int]:
    if dtype.base.names:
        return {size for name in dtype.base.names for size in float_sizes(dtype.base[name])}
    return {dtype.base.itemsize} if dtype.base.kind == "f" else set()
