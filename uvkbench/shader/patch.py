"""Changed copies of a SPIR-V module, for runs that are never timed."""

import struct
from collections.abc import Mapping

_HEADER_WORDS = 5
_BOUND = 3
_CONSTANT, _FUNCTION, _ARRAY_LENGTH, _COPY_OBJECT = 43, 54, 68, 83


class _Editor:
    """Each instruction is its opcode and then its operands."""

    def __init__(self, spirv: bytes) -> None:
        words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
        self._header: list[int] = list(words[:_HEADER_WORDS])
        self.instructions: list[list[int]] = []
        start = _HEADER_WORDS
        while start < len(words):
            end = start + (words[start] >> 16)
            self.instructions.append([words[start] & 0xFFFF, *words[start + 1 : end]])
            start = end

    def new_id(self) -> int:
        self._header[_BOUND] += 1
        return self._header[_BOUND] - 1

    def find(self, opcode: int) -> list[list[int]]:
        return [found for found in self.instructions if found[0] == opcode]

    def declare(self, *instruction: int) -> None:
        """Add a type, a constant or a global variable, after all the others."""
        self.instructions.insert(self.instructions.index(self.find(_FUNCTION)[0]), list(instruction))

    def constant(self, type_: int, value: int) -> int:
        self.declare(_CONSTANT, type_, result := self.new_id(), value)
        return result

    def finish(self) -> bytes:
        words = list(self._header)
        for opcode, *operands in self.instructions:
            words += [(len(operands) + 1) << 16 | opcode, *operands]
        return struct.pack(f"<{len(words)}I", *words)


def with_lengths(spirv: bytes, lengths: Mapping[int, int]) -> bytes:
    """Each OpArrayLength whose result id is given yields that number, whatever is bound."""
    editor = _Editor(spirv)
    for found in editor.find(_ARRAY_LENGTH):
        _, type_, result, *_ = found
        if result in lengths:
            found[:] = [_COPY_OBJECT, type_, result, editor.constant(type_, lengths[result])]
    return editor.finish()
