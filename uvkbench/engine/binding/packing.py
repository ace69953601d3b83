"""Packs Python values into the bytes that a shader reads: specialisation constants, push constants and blocks."""

import copy
import numbers
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uvkbench.model.arrays import to_shape
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Triple
from uvkbench.model.kernel import Dispatch, Input, Memory, ceil_div
from uvkbench.shader import layout, types
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.interface import Block, Path
from uvkbench.shader.types import Pointer, Repeated, Scalar, Struct, Type

_CODES = {"f16": "e", "f32": "f", "f64": "d", "bool": "I"}
_CODES |= dict(zip(("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"), "bBhHiIqQ", strict=True))
# A C structure may end in this much padding that the shader's block lacks.
_MOST_PADDING = 15


class Address(NamedTuple):
    """A member that was given a buffer. `target` is the type that the shader sees there, if it says."""

    offset: int
    resource: Any
    label: str
    target: Type | None
    written: bool


class Packed(NamedTuple):
    data: bytes
    addresses: Sequence[Address] = ()


def number(kind: str, value: Any, label: str) -> bytes:
    """The bytes of a value of type `kind`. With no `kind` it is f32, i32 or u32, whichever suits the value."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise ShaderError(f"{label} takes a number, not {_shown(value)}")
    kind = kind or ("f32" if isinstance(value, float) else "i32" if value < 0 else "u32")
    try:
        return struct.pack("<" + _CODES[kind], bool(value) if kind == "bool" else value)
    except (struct.error, OverflowError):
        raise ShaderError(f"{label} is {kind}, which cannot hold {value!r}") from None


def triple(sides: Any) -> Triple:
    given = to_shape(sides)
    if len(given) > 3:
        raise ShaderError(f"{given} has more than three dimensions")
    x, y, z, *_ = (*given, 1, 1)
    return x, y, z


def constants(entry: EntryPoint, dispatch: Dispatch) -> dict[int, int]:
    """The bits of each constant, by id. Kompute sets every id up to the highest, so defaults are filled in too."""
    declared = entry.constants
    ids: dict[str | int, int] = {constant.name: id_ for id_, constant in declared.items() if constant.name}
    values: dict[int, Any] = {}
    for name, value in dispatch.constants.items():
        if (id_ := ids.get(name, name)) not in declared:
            known = ", ".join(constant.name or f"id {id_}" for id_, constant in declared.items()) or "none"
            raise ShaderError(f"it declares no specialisation constant {name!r} (it has {known})")
        values[int(id_)] = value
    if dispatch.local_size is not None:
        sides = zip(entry.local_size, triple(dispatch.local_size), strict=True)
        values |= {side.constant: size for side, size in sides if side.constant is not None}
    highest = max((id_ for id_, constant in declared.items() if constant.size == 4), default=-1)
    bits = {id_: constant.default_bits for id_, constant in declared.items() if id_ <= highest}
    for id_, value in values.items():
        bits[id_] = int.from_bytes(number(declared[id_].kind, value, f"constant {declared[id_].name or id_}"), "little")
    return bits


def push_constants(block: Block | None, given: Any) -> Packed:
    if isinstance(given, np.ndarray | np.void) and given.dtype.names:
        given = given.tobytes()
    if not isinstance(given, Mapping | Sequence | np.ndarray) or isinstance(given, str):
        raise ShaderError(f"push constants are a dict, a list or bytes, not {_shown(given)}")
    if not block:
        if len(given):
            raise ShaderError(f"it declares no push constants; the dispatch gives {len(given)}")
        return Packed(b"")
    if isinstance(given, Mapping):
        return members(block, given, "push constant")
    if not isinstance(given, bytes | bytearray | memoryview):
        return _words(block, given)
    data, size = bytes(given), types.extent(block.type)
    if not size <= len(data) <= size + _MOST_PADDING:
        raise ShaderError(f"its push constants take {size} bytes; the dispatch gives {len(data)} {listing(block.type)}")
    return Packed(data[:size] + bytes(-size % 4))


def members(block: Block, values: Mapping[Any, Any], label: str) -> Packed:
    """The block as the shader lays it out, from a value for each member."""
    packer, struct_ = _Packer(block), block.type
    # In HLSL a block often holds nothing but one structure. That structure's members may then be named directly.
    if len(struct_.members) == 1 and isinstance(struct_.members[0].type, Struct):
        by_number = len(values) == 1 and isinstance(values.get(0), Mapping)
        values = values if by_number or struct_.members[0].name in values else {struct_.members[0].name: values}
    packer.put_members(struct_, 0, values, (), label, " ")
    return Packed(bytes(packer.data + bytes(-len(packer.data) % 4)), packer.addresses)


def count_given(struct_: Struct, values: Mapping[Any, Any]) -> int:
    """How many of its members have a value, by name or by number."""
    return sum(member.name in values or index in values for index, member in enumerate(struct_.members))


def listing(struct_: Struct) -> str:
    return f"(it declares {', '.join(f'{layout.describe(one.type)} {one.name}' for one in struct_.members)})"


def _shown(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    return text if len(text := repr(value)) <= 40 else f"a {type(value).__name__}"


def _is_buffer(value: object) -> bool:
    return isinstance(value, Input | Memory) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _words(block: Block, values: Any) -> Packed:
    """Pack a list with one number for each 32-bit word, padding included. A buffer's address takes two words."""
    kinds = dict(types.leaves(block.type))
    addresses = {offset: (type_, path) for offset, type_, path in _address_members(block.type)}
    least = ceil_div(types.extent(block.type), 4)
    most = max(least, *((one.offset + types.padded_size(one.type)) // 4 for one in block.type.members))
    count = len(values) + sum(map(_is_buffer, values))
    if not least <= count <= most:
        raise ShaderError(f"its push constants take {least} words; the dispatch gives {count} {listing(block.type)}")
    packer, offset = _Packer(block), 0
    for index, value in enumerate(values):
        type_, label = kinds.get(offset), f"push constant {index}"
        if offset in addresses and _is_buffer(value):
            packer.put(addresses[offset][0], offset, value, addresses[offset][1], label)
            offset += 8
        else:
            kind = type_.kind if isinstance(type_, Scalar) and type_.kind.endswith("32") else ""
            packer.write(offset, number(kind, value, label))
            offset += 4
    return Packed(bytes(packer.data), packer.addresses)


def _address_members(type_: Type, offset: int = 0, path: Path = ()) -> Iterator[tuple[int, Type, Path]]:
    if layout.takes_address(type_):
        yield offset, type_, path
    elif isinstance(type_, Struct):
        for index, member in enumerate(type_.members):
            yield from _address_members(member.type, offset + member.offset, (*path, index))
    elif isinstance(type_, Repeated):
        for index in range(type_.length or 0):
            yield from _address_members(type_.element, offset + index * type_.stride, (*path, index))


class _Packer:
    def __init__(self, block: Block) -> None:
        self._written, self._followed = block.written_through, block.followed
        self.data = bytearray(types.extent(block.type))
        self.addresses: list[Address] = []

    def write(self, offset: int, data: bytes) -> None:
        self.data += bytes(max(offset + len(data) - len(self.data), 0))
        self.data[offset : offset + len(data)] = data

    def put(self, type_: Type, offset: int, value: Any, path: Path, label: str) -> None:
        if layout.takes_address(type_) and _is_buffer(value) and not self._is_numbers(type_, value, path):
            target = type_.target if isinstance(type_, Pointer) else None
            self.addresses.append(Address(offset, value, label, target, path in self._written))
        elif isinstance(type_, Scalar):
            self.write(offset, number(type_.kind, value, label))
        elif isinstance(value, int) and value == 0:
            # Zero clears a member of any type, so that a defaultdict(int) serves for those that do not matter.
            pass
        elif isinstance(type_, Pointer):
            limit = " (an address cannot be stored behind another)" if isinstance(value, Mapping) else ""
            raise ShaderError(
                f"{label} is a buffer_reference: give an array, Output or Scratch, not {_shown(value)}{limit}"
            )
        elif isinstance(type_, Struct):
            self.put_members(type_, offset, value, path, label, ".")
        elif isinstance(type_, Repeated):
            self._put_elements(type_, offset, value, path, label)

    def _is_numbers(self, type_: Type, value: Any, path: Path) -> bool:
        """Whether an array that is given for a uvec2 is meant as its components, and not as a buffer to point to."""
        if not isinstance(type_, Repeated) or not isinstance(value, np.ndarray):
            return False
        return value.size <= 4 if path not in self._followed else value.shape == (2,) and value.dtype.kind in "iu"

    def put_members(self, struct_: Struct, offset: int, values: Any, path: Path, label: str, joint: str) -> None:
        if isinstance(values, np.void) and values.dtype.names:
            values = {name: values[name] for name in values.dtype.names}
        if not isinstance(values, Mapping):
            raise ShaderError(f"{label} takes a dict of its members, not {_shown(values)} {listing(struct_)}")
        names = [member.name for member in struct_.members]
        # Members may be keyed by number, so that a dict written for a stripped .spv file also suits its source.
        for index in [index for index in range(len(names)) if index in values and names[index] != index]:
            if names[index] in values:
                raise ShaderError(f"{label}{joint}{names[index]} is given twice, by its name and as {index}")
            values = copy.copy(values) if isinstance(values, dict) else dict(values)
            values[names[index]] = values.pop(index)
        if unknown := [name for name in values if name not in names]:
            raise ShaderError(f"there is no {label}{joint}{unknown[0]} {listing(struct_)}")
        if not isinstance(values, defaultdict) and (missing := [name for name in names if name not in values]):
            raise ShaderError(f"no value for {label}{joint}{', '.join(map(str, missing))} {listing(struct_)}")
        for index, (name, start, type_) in enumerate(struct_.members):
            self.put(type_, offset + start, values[name], (*path, index), f"{label}{joint}{name}")

    def _put_elements(self, type_: Repeated, offset: int, values: Any, path: Path, label: str) -> None:
        listed = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim > 0)
        if not listed or type_.length not in (None, len(values)):
            wanted = f"{type_.length or 'a list of'} {'rows' if type_.form == 'matrix' else 'values'}"
            given = len(values) if listed else _shown(values)
            raise ShaderError(f"{label} is {layout.describe(type_)}, which takes {wanted}, not {given}")
        for index, value in enumerate(values):
            self.put(type_.element, offset + index * type_.stride, value, (*path, index), f"{label}[{index}]")
        if type_.length is None:
            # The last element's padding counts towards the length that a shader is told.
            self.write(offset + len(values) * type_.stride, b"")
