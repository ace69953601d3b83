"""A SPIR-V module as the instructions that spirv-dis prints."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from uvkbench.model.errors import ShaderError, UsageError
from uvkbench.shader import glsl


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
        raise ShaderError(f"{name} rejects it: {complaint}")
    return done.stdout


class Instruction(NamedTuple):
    result: str
    op: str
    operands: list[str]


class Module:
    def __init__(self, spirv: bytes) -> None:
        self.instructions: list[Instruction] = []
        for line in run_tool("spirv-dis", spirv, "--raw-id", "--no-header").decode(errors="replace").splitlines():
            words = line.split()
            result, words = (words[0], words[2:]) if words[1:2] == ["="] else ("", words)
            if words:
                self.instructions.append(Instruction(result, words[0], words[1:]))
        self.definitions = {found.result: found for found in self.instructions if found.result}
        self.names = {found.operands[0]: found.operands[1].strip('"') for found in self.find("OpName")}
        self.decorations: dict[str, dict[str, str]] = defaultdict(dict)
        for target, decoration, *value in (found.operands for found in self.find("OpDecorate")):
            self.decorations[target][decoration] = "".join(value)
        first_function = self.instructions.index(self.find("OpFunction")[0])
        self.code = self.instructions[first_function:]

    def find(self, op: str) -> list[Instruction]:
        return [found for found in self.instructions if found.op == op]

    def used_variables(self, *storage_classes: str) -> list[Instruction]:
        used = {operand for found in self.code for operand in found.operands}
        return [v for v in self.find("OpVariable") if v.operands[1] in storage_classes and v.result in used]

    def type_of(self, value: str) -> Instruction:
        return self.definitions[self.definitions[value].operands[0]]

    def pointee(self, pointer: str) -> Instruction:
        return self.definitions[self.type_of(pointer).operands[1]]

    def variable_behind(self, pointer: str) -> str:
        while "AccessChain" in self.definitions[pointer].op or self.definitions[pointer].op == "OpCopyObject":
            pointer = self.definitions[pointer].operands[1]
        return pointer

    def integer(self, constant: str) -> int:
        """The value of a constant, or the default of a specialisation constant."""
        found = self.definitions[constant]
        if found.op == "OpConstantNull":
            return 0
        if found.op not in ("OpConstant", "OpSpecConstant"):
            raise ShaderError("an array length or workgroup size does not reduce to a number")
        return int(found.operands[1])

    def is_specialised(self, result: str) -> bool:
        """Whether a type or a constant depends on a specialisation constant."""
        found = self.definitions[result]
        parts = (operand for operand in found.operands if operand in self.definitions)
        return found.op.startswith("OpSpecConstant") or any(map(self.is_specialised, parts))

    def element_kind(self, type_: Instruction) -> str:
        """The one kind of scalar that the type is made of. Empty if it mixes several."""
        if type_.op in ("OpTypeArray", "OpTypeRuntimeArray", "OpTypeMatrix"):
            return self.element_kind(self.definitions[type_.operands[0]])
        if type_.op == "OpTypeStruct":
            kinds = {self.element_kind(self.definitions[member]) for member in type_.operands}
            return kinds.pop() if len(kinds) == 1 else ""
        return self.scalar_kind(type_)

    def size_of(self, type_: Instruction) -> int:
        """Bytes that the type takes, tightly packed. A driver may pad it."""
        if type_.op in ("OpTypeInt", "OpTypeFloat"):
            return int(type_.operands[0]) // 8
        if type_.op == "OpTypeStruct":
            return sum(self.size_of(self.definitions[member]) for member in type_.operands)
        if type_.op in ("OpTypeVector", "OpTypeMatrix", "OpTypeArray"):
            element, length = type_.operands
            count = self.integer(length) if type_.op == "OpTypeArray" else int(length)
            if count < 1:
                raise ShaderError(f"its constants give an array {count} elements")
            return count * self.size_of(self.definitions[element])
        return 4

    def scalar_kind(self, type_: Instruction) -> str:
        """f32, i32, u32, bool and so on, for a scalar or a vector. Empty for any other type."""
        if type_.op == "OpTypeVector":
            return self.scalar_kind(self.definitions[type_.operands[0]])
        if type_.op == "OpTypeInt":
            return ("i" if type_.operands[1] == "1" else "u") + type_.operands[0]
        if type_.op == "OpTypeFloat":
            return "f" + type_.operands[0]
        return "bool" if type_.op == "OpTypeBool" else ""
