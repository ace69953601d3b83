"""Checks that an array of NumPy records has the layout of a shader's structures.

Records may rightly have padding fields, split a vector into scalars or hold raw words, so a mismatch is reported only
where it is certain.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from uvkbench.model.arrays import dtype_name
from uvkbench.shader import layout, types
from uvkbench.shader.types import Repeated, Struct, Type

Dtype = np.dtype[Any]
# A record or structure of more bytes than this is not compared value by value.
_MOST_PAIRED = 4096


def mismatch(dtype: Dtype, several: bool, block: Type) -> str | None:
    """Why the records do not suit the block, or None. `several` says whether the array has more than one."""
    if not dtype.names:
        return None
    inner = block
    while isinstance(inner, Struct) and len(inner.members) == 1 and not inner.members[0].offset:
        if _has_names_of(dtype, inner) and not several:
            break
        inner = inner.members[0].type
    if isinstance(inner, Struct):
        fault = _misplaced(dtype, 0, inner, 0, "") if _has_names_of(dtype, inner) else None
        return fault and f"{fault} (it declares {_layout(inner)})"
    if not isinstance(inner, Repeated) or not isinstance(struct := inner.element, Struct):
        return None
    if len(struct.members) == 1 and not _has_names_of(dtype, struct):
        return None
    fault, size, stride = _misplaced(dtype, 0, struct, 0, ""), dtype.itemsize, inner.stride
    # Other records may each be several structures, or a part of one.
    is_one_each = _has_names_of(dtype, struct) or _paired(dtype, struct)
    is_raw = all(dtype[name].base.kind in "uV" for name in dtype.names)
    straddles = not is_raw and max(size, stride) % min(size, stride)
    if not fault and several and size != stride and (is_one_each or straddles):
        fault = f"each {struct.name} takes {stride} bytes, but each record of its array takes {size}"
    return fault and f"{fault} (it declares {_layout(struct)}, {stride} bytes in all)"


def _layout(struct: Struct) -> str:
    return ", ".join(f"{layout.describe(one.type)} {one.name} at byte {one.offset}" for one in struct.members)


def _has_names_of(dtype: Dtype, struct: Struct) -> bool:
    return all(member.name in (dtype.names or ()) for member in struct.members)


def _misplaced(dtype: Dtype, offset: int, type_: Type, start: int, name: str) -> str | None:
    """Why the record's field at `offset` does not match the shader's member at `start`, or None."""
    if offset != start:
        # Padding that the shader names may be a part of a longer field.
        covers = offset < start and start + types.extent(type_) <= offset + dtype.itemsize
        return None if covers else f"member {name} is at byte {start}, but its array has it at byte {offset}"
    faults: Iterator[str | None]
    if isinstance(type_, Struct) and (fields := dtype.fields) and _has_names_of(dtype, type_):
        faults = (
            _misplaced(field[0], offset + field[1], one.type, start + one.offset, f"{name}.{one.name}".lstrip("."))
            for one in type_.members
            if "pad" not in str(one.name).lower()
            for field in [fields[str(one.name)]]
        )
    elif isinstance(type_, Repeated) and isinstance(type_.element, Struct) and dtype.base.names:
        if not _has_names_of(dtype.base, type_.element) and not _paired(dtype.base, type_.element):
            return None
        size = dtype.base.itemsize
        faults = (
            _misplaced(
                dtype.base, offset + index * size, type_.element, start + index * type_.stride, f"{name}[{index}]"
            )
            for index in range(min(2, type_.length or 2, dtype.itemsize // size))
        )
    else:
        faults = (
            f"member {name or _member_at(type_, theirs)} has a value at byte {start + theirs}, "
            f"but its array has it at byte {offset + ours}"
            for ours, theirs in _paired(dtype, type_)
            if ours != theirs
        )
    return next(filter(None, faults), None)


def _member_at(type_: Type, offset: int) -> str | int:
    assert isinstance(type_, Struct)
    return max((one for one in type_.members if one.offset <= offset), key=lambda one: one.offset).name


def _paired(dtype: Dtype, type_: Type) -> list[tuple[int, int]]:
    """Each value's offsets in the record and in the shader's type, or none unless both hold the same numbers."""
    if max(dtype.itemsize, types.extent(type_)) > _MOST_PAIRED:
        return []
    ours = sorted(_numbers(dtype, 0))
    theirs = sorted((offset, layout.element(leaf)[0]) for offset, leaf in types.leaves(type_))
    if [kind for _, kind in ours] != [kind for _, kind in theirs]:
        return []
    return [(one[0], other[0]) for one, other in zip(ours, theirs, strict=True)]


def _numbers(dtype: Dtype, offset: int) -> Iterator[tuple[int, str]]:
    if dtype.fields:
        for name in dtype.names or ():
            yield from _numbers(dtype.fields[name][0], offset + dtype.fields[name][1])
    elif dtype.shape:
        for start in range(offset, offset + dtype.itemsize, dtype.base.itemsize or 1):
            yield from _numbers(dtype.base, start)
    elif dtype.kind != "V":
        yield offset, dtype_name(dtype)
