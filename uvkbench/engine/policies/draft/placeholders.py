"""Python source for a placeholder value of each type that a shader may declare.

An integer may be a count, a stride or an index. So a single one is 1 and an array of them is all zeros, which lets
loops end and keeps indices in range.
"""

from typing import Any

import numpy as np

from uvkbench.engine.binding import images
from uvkbench.engine.policies.draft.text import Item, Variables, bracketed, literal
from uvkbench.model.arrays import dtype_name, to_dtype
from uvkbench.shader import layout, types
from uvkbench.shader.interface import Block, Path, Texels
from uvkbench.shader.types import Pointer, Repeated, Scalar, Struct, Type

_SIDES = {"width": "64", "height": "64", "depth": "16", "layers": "6", "texels": "n"}
# The number of elements that a list gets, where the shader leaves an array's length open.
FEW = 4


class Placeholders:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def buffer(self, name: str, type_: Type | None, read: bool, written: bool) -> str:
        """An array or an Output that holds the type, with `n` elements where the shader leaves the length open."""
        count, element = _elements(type_)
        shape, base = [count, *map(str, element.shape)], element.base
        if base.names is None:
            return _memory(shape[1:] if count == "1" and element.shape else shape, base, read, written)
        record = self._variables.assign(f"{name} type", _record(base))
        return _memory(shape, base, read, written, record)

    def members(self, block: Block) -> str:
        return self._value(block, block.type, (), "")

    def _value(self, block: Block, type_: Type, path: Path, name: str) -> str:
        read, written = (_among(path, paths) for paths in (block.read_through, block.written_through))
        if isinstance(type_, Pointer) or _among(path, block.followed):
            target = type_.target if isinstance(type_, Pointer) else None
            if not (read or written or (isinstance(type_, Pointer) and type_.readonly)):
                read = written = True
            code = self.buffer(name, _open_ended(target), read, written)
            return self._variables.assign(name, code, f"At the address in {name}, {use_text(read, written)}")
        if isinstance(type_, Scalar):
            return "True" if type_.kind == "bool" else "1.0" if type_.kind[0] == "f" else "1"
        if isinstance(type_, Struct):
            items = (
                Item(
                    f"{literal(one.name)}: {self._value(block, one.type, (*path, index), str(one.name))}",
                    layout.describe(one.type),
                )
                for index, one in enumerate(type_.members)
            )
            return bracketed("{", items, "}")
        assert isinstance(type_, Repeated)
        if type_.form == "matrix" and isinstance(type_.element, Repeated):
            return f"np.eye({type_.length}, {type_.element.length})"
        return f"[{self._value(block, type_.element, (*path, None), name)}] * {type_.length or FEW}"


def image(texels: Texels, read: bool, written: bool) -> str:
    if texels.format == "Unknown":
        dtype, channels = to_dtype(f"{texels.kind[0]}32"), 4
    else:
        _, dtype, channels = images.declared_format(texels.format)
    sides = [_SIDES[side] for side in images.SIDES[texels.view]]
    return _memory([*sides, str(channels)] if channels > 1 else sides, dtype, read, written)


def use_text(read: bool, written: bool) -> str:
    return "read and written" if read and written else "written" if written else "read"


def holds_addresses(block: Block) -> bool:
    leaves = (leaf for _, leaf in types.leaves(block.type))
    return bool(block.followed) or any(isinstance(leaf, Pointer) for leaf in leaves)


def _among(path: Path, paths: frozenset[Path]) -> bool:
    """None in `path` stands for any element of an array."""
    return any(
        len(other) == len(path) and all(ours in (None, theirs) for ours, theirs in zip(path, other, strict=True))
        for other in paths
    )


def _open_ended(target: Type | None) -> Type | None:
    """The type as an array of open length, since a shader may step an address from one element to the next."""
    if isinstance(target, Scalar) or (isinstance(target, Repeated) and target.form != "array"):
        return Repeated(target, None, types.extent(target))
    if not isinstance(target, Struct) or _tail(target):
        return target
    element = target.members[0].type if len(target.members) == 1 else target
    return Repeated(element, None, types.padded_size(target))


def _tail(struct: Struct) -> Repeated | None:
    last = struct.members[-1].type
    return last if isinstance(last, Repeated) and last.length is None else None


def _elements(type_: Type | None) -> tuple[str, np.dtype[Any]]:
    """Source for the count, and the type of one element."""
    if type_ is None:
        return "n", to_dtype("u32")
    if isinstance(type_, Struct) and len(type_.members) == 1 and not type_.members[0].offset:
        return _elements(type_.members[0].type)
    if isinstance(type_, Struct) and (tail := _tail(type_)):
        unit = to_dtype(_kind(type_) or "u8")
        return f"{type_.members[-1].offset // unit.itemsize} + n * {tail.stride // unit.itemsize}", unit
    if isinstance(type_, Repeated) and type_.form == "array":
        return str(type_.length or "n"), dtype_of(type_.element, type_.stride)
    return "1", dtype_of(type_, types.extent(type_))


def _kind(type_: Type) -> str:
    return layout.element(type_)[0].replace("bool", "u32")


def dtype_of(type_: Type, size: int) -> np.dtype[Any]:
    """The NumPy type for a shader's type that takes `size` bytes with its padding."""
    if isinstance(type_, Struct):
        members = sorted(type_.members, key=lambda one: one.offset)
        ends = [*(one.offset for one in members[1:]), size]
        formats = [
            dtype_of(one.type, min(types.padded_size(one.type), end - one.offset))
            for one, end in zip(members, ends, strict=True)
        ]
        names, offsets = [str(one.name) for one in members], [one.offset for one in members]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    if isinstance(type_, Repeated) and type_.form == "array" and (type_.length or 0) * type_.stride == size:
        inner = dtype_of(type_.element, type_.stride)
        return np.dtype((inner.base, (type_.length, *inner.shape)))
    unit = to_dtype(_kind(type_) or ("u64" if isinstance(type_, Pointer) else "u8"))
    return unit if size == unit.itemsize else np.dtype((unit, size // unit.itemsize))


def _record(dtype: np.dtype[Any]) -> str:
    if len(short := f"np.{dtype!r}") <= 80:
        return short
    fields = dtype.fields
    assert fields
    formats = (str(one) if one.kind == "V" else literal(str(one)) for one, *_ in fields.values())
    parts = [
        f'"names": [{", ".join(map(literal, fields))}]',
        f'"formats": [{", ".join(formats)}]',
        f'"offsets": {[field[1] for field in fields.values()]}',
        f'"itemsize": {dtype.itemsize}',
    ]
    return bracketed("np.dtype({", map(Item, parts), "})")


def _memory(sides: list[str], dtype: np.dtype[Any], read: bool, written: bool, record: str = "") -> str:
    shape = sides[0] if len(sides) == 1 else f"({', '.join(sides)})"
    ours = record or literal(dtype_name(dtype))
    array = f"random_array({shape}, {ours})" if dtype.kind == "f" else f"np.zeros({shape}, {record or f'np.{dtype}'})"
    if not written:
        return array
    initial = f"initial={array}, " if read else ""
    return f"Output({shape}, {ours}, {initial}reference=None)"
