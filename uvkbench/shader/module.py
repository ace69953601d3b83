"""A SPIR-V module as the instructions that spirv-dis prints."""

import itertools
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from uvkbench.model.errors import ShaderError, UsageError
from uvkbench.shader import folding, glsl

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_IRREDUCIBLE = "an array length or workgroup size does not reduce to a number"


def find_tool(name: str) -> str:
    """glslang's packages bring SPIRV-Tools along. The copy beside it understands what it emits."""
    folders = [str(Path(glsl.compiler()).resolve().parent), os.environ.get("PATH", ""), os.defpath]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise UsageError(f"{name} is not beside glslang or on the PATH: install spirv-tools")


def require_tools() -> None:
    """Raise UsageError unless glslang and SPIRV-Tools are there."""
    for name in ("spirv-dis", "spirv-val", "spirv-opt"):
        find_tool(name)


def run_tool(name: str, spirv: bytes, *options: str) -> bytes:
    done = subprocess.run([find_tool(name), *options, "-"], input=spirv, capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        newer = re.search(r"Invalid .*(operand|opcode): \d+", complaint)
        hint = " (if the module is newer than SPIRV-Tools, name a newer glslang in UVKBENCH_GLSLANG)" if newer else ""
        raise ShaderError(f"{name} rejects it: {complaint}{hint}")
    return done.stdout


class Instruction(NamedTuple):
    result: str
    op: str
    operands: list[str]


class Module:
    def __init__(self, spirv: bytes) -> None:
        self._strings: list[str] = []
        listing = run_tool("spirv-dis", spirv, "--raw-id", "--no-header").decode(errors="replace")
        self.instructions: list[Instruction] = []
        self._by_op: dict[str, list[Instruction]] = defaultdict(list)
        for line in _STRING.sub(self._set_aside, listing).splitlines():
            words = line.split()
            result, words = (words[0], words[2:]) if words[1:2] == ["="] else ("", words)
            if words:
                self.instructions.append(Instruction(result, words[0], words[1:]))
                self._by_op[words[0]].append(self.instructions[-1])
        self.definitions = {found.result: found for found in self.instructions if found.result}
        # Keyed by an id, or by a structure's id and a member's index, as in "%7.0".
        self.names = {
            ".".join(found.operands[:-1]): self.text(found.operands[-1])
            for found in self.find("OpName") + self.find("OpMemberName")
        }
        self.decorations: dict[str, dict[str, str]] = defaultdict(dict)
        for target, decoration, *value in (found.operands for found in self.find("OpDecorate")):
            self.decorations[target][decoration] = "".join(value)
        for target, member, decoration, *value in (found.operands for found in self.find("OpMemberDecorate")):
            self.decorations[f"{target}.{member}"][decoration] = "".join(value)
        self.code = list(itertools.dropwhile(lambda found: found.op != "OpFunction", self.instructions))

    def _set_aside(self, string: re.Match[str]) -> str:
        """A string may hold spaces and line ends, so its number stands in for it."""
        self._strings.append(re.sub(r"\\(.)", r"\1", string[0][1:-1]))
        return f'"{len(self._strings) - 1}"'

    def text(self, operand: str) -> str:
        return self._strings[int(operand.strip('"'))]

    def find(self, op: str) -> list[Instruction]:
        return self._by_op.get(op, [])

    def reachable(self, function: str) -> list[Instruction]:
        """The code of a function and of all that it calls."""
        bodies: dict[str, list[Instruction]] = {}
        for found in self.code:
            if found.op == "OpFunction":
                body = bodies[found.result] = []
            body.append(found)
        code = bodies.pop(function)
        for found in code:
            # Besides calls, some cooperative-matrix instructions name functions.
            if found.op == "OpFunctionCall" or found.op.startswith("OpCooperative"):
                code += [inner for operand in found.operands for inner in bodies.pop(operand, [])]
        return code

    def type_of(self, value: str) -> Instruction:
        return self.definitions[self.definitions[value].operands[0]]

    def pointee(self, pointer: str) -> Instruction:
        return self.definitions[self.type_of(pointer).operands[1]]

    def storage_class(self, value: str) -> str:
        """Empty for a value that is no pointer."""
        type_ = self.type_of(value)
        return type_.operands[0].removesuffix("EXT") if type_.op == "OpTypePointer" else ""

    def integer(self, constant: str, given: Mapping[int, int] | None = None) -> int:
        """The value of a constant. Specialisation constants have the bits `given` for their ids, or their defaults."""
        found = self.definitions[constant]
        type_ = self.type_of(constant)
        id_ = int(self.decorations[constant].get("SpecId", -1))
        if given and id_ in given:
            value = given[id_]
        elif found.op in ("OpConstant", "OpSpecConstant") and type_.op == "OpTypeInt":
            value = int(found.operands[1])
        elif found.op.endswith(("ConstantNull", "ConstantFalse", "ConstantTrue")):
            value = int(found.op.endswith("True"))
        elif found.op == "OpSpecConstantOp":
            value = self._computed(found.operands[1], found.operands[2:], given)
        else:
            raise ShaderError(_IRREDUCIBLE)
        return folding.wrap(value, self.scalar_kind(type_))

    def _computed(self, operation: str, operands: list[str], given: Mapping[int, int] | None) -> int:
        if operation == "CompositeExtract":
            part = operands[0]
            for index in operands[1:]:
                if not self.definitions[part].op.endswith("ConstantComposite"):
                    raise ShaderError(_IRREDUCIBLE)
                part = self.definitions[part].operands[1 + int(index)]
            return self.integer(part, given)
        if operation not in folding.OPERATIONS:
            raise ShaderError(_IRREDUCIBLE)
        typed = [(self.integer(operand, given), self.scalar_kind(self.type_of(operand))) for operand in operands]
        return folding.apply(operation, typed)

    def scalar_kind(self, type_: Instruction) -> str:
        """f32, i32, u32, bool and so on, for a scalar or a vector. Empty for any other type."""
        if type_.op == "OpTypeVector":
            return self.scalar_kind(self.definitions[type_.operands[0]])
        if type_.op == "OpTypeInt":
            return ("i" if type_.operands[1] == "1" else "u") + type_.operands[0]
        if type_.op == "OpTypeFloat":
            # NumPy has no bfloat16 or 8-bit float, so such a number is given as its bits.
            return ("u" if type_.operands[1:] else "f") + type_.operands[0]
        return "bool" if type_.op == "OpTypeBool" else ""
