"""A SPIR-V module as instructions: spirv-dis names their opcodes and enumerants, and the words give literal bits."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from uvkbench.model.faults import Place
from uvkbench.shader.binary import Binary
from uvkbench.shader.patch import DEBUG_PRINTF, readable
from uvkbench.shader.tools import run_tool

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
# The `op` that a call of debugPrintfEXT is given. Its operands are the format and the arguments.
PRINTF = "DebugPrintf"

# An id, or a structure's id and the index of a member.
Target = int | tuple[int, int]


@dataclass(slots=True, eq=False)
class Instruction:
    """One instruction of a module.

    op: its name without the `Op`.
    result, type: their ids, or 0 if it has none.
    operands: an int for each id, and text for each literal.
    words: its opcode and all its operands, as the binary has them.
    number: its position in the module.
    line, allowed: its source line, and the kinds of fault that a comment there accepts. `lines.located` sets these.
    """

    op: str
    result: int
    type: int
    operands: list[Any]
    words: list[int]
    number: int
    line: Place | None = None
    allowed: frozenset[str] = frozenset()

    @property
    def place(self) -> Place:
        return self.line or Place(instruction=f"SPIR-V instruction {self.number} (Op{self.op})")

    @property
    def ids(self) -> list[int]:
        return [operand for operand in self.operands if isinstance(operand, int)]


class Module:
    def __init__(self, spirv: bytes) -> None:
        self.instructions = _instructions(readable(spirv))
        self.definitions = {found.result: found for found in self.instructions if found.result}
        self._by_op: dict[str, list[Instruction]] = defaultdict(list)
        # Each function's instructions, from its OpFunction to its OpFunctionEnd.
        self.functions: dict[int, list[Instruction]] = {}
        self.declarations = part = list[Instruction]()
        for found in self.instructions:
            if self.instruction_set(found) == DEBUG_PRINTF:
                found.op, found.operands = PRINTF, found.operands[2:]
            if found.op == "Function":
                part = self.functions[found.result] = []
            part.append(found)
            if found.op == "FunctionEnd":
                part = []
            self._by_op[found.op].append(found)
        self.names: dict[Target, str] = dict(tuple(found.operands) for found in self.find("Name"))
        for structure, member, name in (found.operands for found in self.find("MemberName")):
            self.names[structure, int(member)] = name
        self._decorations: dict[Target, dict[str, Any]] = defaultdict(dict)
        for found in self.find("Decorate", "DecorateId"):
            self._decorations[found.operands[0]][found.operands[1]] = found.operands[-1]
        for found in self.find("MemberDecorate"):
            self._decorations[found.operands[0], int(found.operands[1])][found.operands[2]] = found.operands[-1]

    def find(self, *ops: str) -> list[Instruction]:
        return [found for op in ops for found in self._by_op.get(op, ())]

    def decorations(self, target: Target) -> Mapping[str, Any]:
        """The target's decorations by name, each with its last operand."""
        return self._decorations.get(target, {})

    def decorated(self, decoration: str) -> dict[int, Any]:
        """The ids that have the decoration, each with its last operand."""
        marked = self._decorations.items()
        return {id_: marks[decoration] for id_, marks in marked if decoration in marks and isinstance(id_, int)}

    def reachable(self, function: int) -> list[Instruction]:
        """The code of a function and of all that it calls."""
        bodies = dict(self.functions)
        code = list(bodies.pop(function))
        for found in code:
            # Besides calls, some cooperative-matrix instructions name functions.
            if found.op == "FunctionCall" or found.op.startswith("Cooperative"):
                code += [inner for id_ in found.ids for inner in bodies.pop(id_, [])]
        return code

    def type_of(self, value: int) -> Instruction:
        return self.definitions[self.definitions[value].type]

    def pointee(self, pointer: int) -> Instruction:
        return self.definitions[self.type_of(pointer).operands[1]]

    def storage_class(self, value: int) -> str:
        """A pointer's storage class, or "" for a value that is no pointer."""
        type_ = self.type_of(value)
        return type_.operands[0].removesuffix("EXT") if type_.op == "TypePointer" else ""

    def instruction_set(self, found: Instruction) -> str:
        """The name of the set that an OpExtInst is from, and empty for any other instruction."""
        return self.definitions[found.operands[0]].operands[0] if found.op.startswith("ExtInst") and found.type else ""

    def scalar_kind(self, type_: Instruction) -> str:
        """f32, i32, u32, bool and so on, for a scalar or a vector. Empty for any other type."""
        if type_.op == "TypeVector":
            return self.scalar_kind(self.definitions[type_.operands[0]])
        if type_.op == "TypeInt":
            return f"{'i' if type_.operands[1] == '1' else 'u'}{type_.operands[0]}"
        if type_.op == "TypeFloat":
            # NumPy has no bfloat16 or 8-bit float, so such a number is given as its bits.
            return f"{'u' if type_.operands[1:] else 'f'}{type_.operands[0]}"
        return "bool" if type_.op == "TypeBool" else ""


@functools.lru_cache(maxsize=128)
def read(spirv: bytes) -> Module:
    return Module(spirv)


def _instructions(spirv: bytes) -> list[Instruction]:
    encoded = Binary(spirv).instructions
    listing = run_tool("spirv-dis", spirv, "--raw-id", "--no-header").decode(errors="replace")
    # On Windows spirv-dis adds a carriage return to every line end, within a string too.
    listing = listing.replace(os.linesep, "\n")
    # A string may hold spaces and line ends, so a lone quote stands in for it.
    parts = _STRING.split(listing)
    strings = (_ESCAPE.sub(r"\1", text) for text in parts[1::2])
    lines = filter(None, map(str.split, '"'.join(parts[::2]).splitlines()))
    instructions: list[Instruction] = []
    types: set[int] = set()
    for line, words in zip(lines, encoded, strict=True):
        result, (op, *tokens) = (int(line[0][1:]), line[2:]) if line[0][0] == "%" else (0, line)
        operands: list[Any] = [
            int(one[1:]) if one[0] == "%" else next(strings) if one == '"' else one for one in tokens
        ]
        type_ = 0
        if op.startswith("OpType"):
            types.add(result)
        elif result and operands and operands[0] in types:
            type_ = operands.pop(0)
        instructions.append(Instruction(op[2:], result, type_, operands, words, len(instructions)))
    return instructions
