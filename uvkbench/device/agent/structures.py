"""Copy a C call's arguments into a frame, with all that they point to.

A C type does not say how long an array is, or what `pNext` points to. So every allocation is noted as cffi makes it,
and a pointer is looked up. That needs no table of Vulkan's structures.
"""

import functools
import struct
from typing import Any, NamedTuple

from uvkbench.device.agent.frames import Frame, Offset, Slot

_ADDRESS = struct.Struct("<Q")
# Where every extensible structure has its `pNext`.
_NEXT = 8


class _Field(NamedTuple):
    """A member that is a pointer."""

    offset: int
    is_handle: bool
    is_chain: bool = False


class Copy(NamedTuple):
    """An allocation and its copy in a frame. `kept` are the offsets of its pointers, which a reply must not change."""

    memory: Any
    place: Offset
    kept: list[int]

    def take(self, returned: memoryview) -> None:
        data, before = bytearray(returned), self.memory[:]
        for offset in self.kept:
            data[offset : offset + 8] = before[offset : offset + 8]
        # An input may be read-only.
        if data != before:
            self.memory[:] = data


@functools.cache
def is_handle(ctype: Any) -> bool:
    return bool(ctype.kind == "pointer" and ctype.item.cname.endswith("_T"))


class Allocations:
    """Stands in for the `vulkan` package's `ffi`, and notes the type and size of all that it allocates."""

    def __init__(self, ffi: Any) -> None:
        self._ffi = ffi
        # By address. An entry outlives its memory harmlessly, until that address is given out again.
        self._known: dict[int, tuple[Any, int]] = {}
        self._fields = functools.cache(self._find_fields)

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._ffi, name))
        return found

    def new(self, ctype: Any, init: Any = None) -> Any:
        return self._noted(self._ffi.new(ctype, init))

    def from_buffer(self, *arguments: Any) -> Any:
        return self._noted(self._ffi.from_buffer(*arguments))

    def address(self, pointer: Any) -> int:
        return int(self._ffi.cast("uintptr_t", pointer))

    def copy(self, address: int, frame: Frame, copies: list[Copy], chained: bool = False) -> Offset:
        """Adds to `copies` the allocation at that address, and then those that it leads to."""
        if address not in self._known:
            raise ValueError("a pointer that goes to the agent must be the start of something from vk.ffi.new")
        item, size = self._known[address]
        memory = self._ffi.buffer(self._ffi.cast("char*", address), size)
        copy = Copy(memory, frame.add(memory), [])
        copies.append(copy)
        # A structure that is newer than the package is packed by hand, in plain bytes.
        fields = self._fields(item) or ((_Field(_NEXT, False, True),) if chained else ())
        stride = self._ffi.sizeof(item) if self._fields(item) else size
        for start in range(0, size, stride) if fields else ():
            for field in fields:
                offset = start + field.offset
                if value := _ADDRESS.unpack_from(memory, offset)[0]:
                    there = Slot(value) if field.is_handle else self.copy(value, frame, copies, field.is_chain)
                    frame.put(copy.place.at + offset, there)
                    copy.kept.append(offset)
        return copy.place

    def _noted(self, pointer: Any) -> Any:
        ctype = self._ffi.typeof(pointer)
        size = self._ffi.sizeof(pointer if ctype.kind == "array" else ctype.item)
        self._known[self.address(pointer)] = ctype.item, size
        return pointer

    def _find_fields(self, ctype: Any) -> tuple[_Field, ...]:
        if ctype.kind == "pointer":
            return (_Field(0, is_handle(ctype)),)
        if ctype.kind != "struct":
            return ()
        return tuple(
            _Field(member.offset + inner.offset, inner.is_handle, inner.is_chain or name == "pNext")
            for name, member in ctype.fields
            for inner in self._fields(member.type)
        )
