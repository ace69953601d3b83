"""A SPIR-V module as lists of 32-bit words, which can be changed and written back."""

import struct
from enum import IntEnum

from uvkbench.model.errors import ShaderError

MAGIC = (0x07230203).to_bytes(4, "little")
_HEADER_WORDS = 5
_VERSION, _BOUND = 1, 3


class Op(IntEnum):
    SOURCE = 3
    NAME = 5
    EXTENSION = 10
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_VOID = 19
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_VECTOR = 23
    TYPE_IMAGE = 25
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    TYPE_FORWARD_POINTER = 39
    CONSTANT = 43
    CONSTANT_TRUE = 41
    FUNCTION = 54
    FUNCTION_END = 56
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    ACCESS_CHAIN = 65
    ARRAY_LENGTH = 68
    DECORATE = 71
    MEMBER_DECORATE = 72
    COMPOSITE_EXTRACT = 81
    COPY_OBJECT = 83
    IMAGE_READ = 98
    IMAGE_WRITE = 99
    BITCAST = 124
    ADD = 128
    SUBTRACT = 130
    NOT_EQUAL = 171
    BIT_COUNT = 205
    ATOMIC_MAX = 239
    PHI = 245
    LOOP_MERGE = 246
    SELECTION_MERGE = 247
    LABEL = 248
    BRANCH = 249
    BRANCH_CONDITIONAL = 250
    RETURN = 253
    IMAGE_SPARSE_READ = 320
    EXECUTION_MODE_ID = 331
    BALLOT = 339
    EXT_INST_WITH_FORWARD_REFS = 4433


def text_words(text: str) -> list[int]:
    data = text.encode()
    data += bytes(4 - len(data) % 4)
    return list(struct.unpack(f"<{len(data) // 4}I", data))


class Binary:
    """A module, in which each of `instructions` is a list of its opcode and then its operands."""

    def __init__(self, spirv: bytes) -> None:
        if not spirv.startswith(MAGIC) or len(spirv) % 4 or len(spirv) <= 4 * _HEADER_WORDS:
            raise ShaderError("it is not a SPIR-V module")
        words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
        self._header: list[int] = list(words[:_HEADER_WORDS])
        self.instructions: list[list[int]] = []
        start = _HEADER_WORDS
        while start < len(words):
            end = start + (words[start] >> 16)
            if end == start:
                raise ShaderError("it is not a SPIR-V module: an instruction has no length")
            self.instructions.append([words[start] & 0xFFFF, *words[start + 1 : end]])
            start = end

    def require_version(self, major: int, minor: int) -> None:
        self._header[_VERSION] = max(self._header[_VERSION], major << 16 | minor << 8)

    def new_id(self) -> int:
        self._header[_BOUND] += 1
        return self._header[_BOUND] - 1

    def find(self, *opcodes: int) -> list[list[int]]:
        return [found for found in self.instructions if found[0] in opcodes]

    def insert_before(self, opcodes: range | tuple[int, ...], *instruction: int) -> None:
        position = next(index for index, found in enumerate(self.instructions) if found[0] in opcodes)
        self.instructions.insert(position, list(instruction))

    def decorate(self, *instruction: int) -> None:
        self.insert_before(range(Op.TYPE_VOID, Op.TYPE_FORWARD_POINTER + 1), *instruction)

    def type(self, opcode: Op, *operands: int) -> int:
        """The id of a type, which is added if it is missing.

        SPIR-V allows no duplicates of any type but a structure.
        """
        for found in self.find(opcode):
            if opcode is not Op.TYPE_STRUCT and found[2:] == list(operands):
                return found[1]
        self.insert_before((Op.FUNCTION,), opcode, result := self.new_id(), *operands)
        return result

    def declare(self, opcode: Op, type_: int, *operands: int) -> int:
        """Add a constant or a global variable."""
        self.insert_before((Op.FUNCTION,), opcode, type_, result := self.new_id(), *operands)
        return result

    def append(self, opcode: Op, type_: int, *operands: int) -> int:
        """Add an instruction that has a result to the end of the module."""
        self.instructions.append([opcode, type_, result := self.new_id(), *operands])
        return result

    def to_bytes(self) -> bytes:
        words = list(self._header)
        for opcode, *operands in self.instructions:
            words += [(len(operands) + 1) << 16 | opcode, *operands]
        return struct.pack(f"<{len(words)}I", *words)
