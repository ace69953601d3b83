"""All that a module declares ahead of its functions, under one set of specialisation constants."""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uvkbench.emulator import datatypes
from uvkbench.emulator.datatypes import JUNK, Type
from uvkbench.emulator.faults import lacks
from uvkbench.emulator.instructions import pure
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Value, signed
from uvkbench.model.errors import ShaderError

_OPAQUE = ("Void", "Function", "Image", "Sampler", "SampledImage")
_WITHOUT_EFFECT = {
    *("Extension", "MemoryModel", "Source", "SourceContinued", "SourceExtension", "String", "MemberName", "ExtInst"),
    *("ModuleProcessed", "DecorateString", "MemberDecorateString", "DecorateId", "Nop", "ExtInstWithForwardRefsKHR"),
}
# These ask for what the emulator does anyway.
_MODES = {
    *("LocalSize", "LocalSizeId", "LocalSizeHint", "RoundingModeRTE", "DenormPreserve", "SignedZeroInfNanPreserve"),
    *("SubgroupUniformControlFlowKHR", "FPFastMathDefault", "ContractionOff"),
}


class Declarations:
    def __init__(self, instructions: Sequence[Instruction], entry: str, words: Mapping[int, int]) -> None:
        self.types: dict[int, Type] = {}
        self.constants: dict[int, Value] = {}
        self.variables: dict[int, Instruction] = {}
        self.functions: dict[int, Sequence[Instruction]] = {}
        self.names: dict[int, str] = {}
        self.decorations: dict[int, dict[str, Any]] = defaultdict(dict)
        self.capabilities: set[str] = set()
        self.instruction_sets: dict[int, str] = {}
        self.definitions = {found.result: found for found in instructions if found.result}
        self.entry = 0
        self._entry_name, self._words = entry, words
        self._member_decorations: dict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
        start = None
        for position, found in enumerate(instructions):
            if found.op == "Function":
                start = position
            elif start is None:
                self._declare(found)
            elif found.op == "FunctionEnd":
                self.functions[instructions[start].result], start = instructions[start + 1 : position], None
        if not self.entry:
            raise ShaderError(f"it has no compute entry point named {entry}")

    def type_of(self, value: int) -> Type:
        return self.types[self.definitions[value].type]

    def pointee(self, pointer: int) -> Type:
        return self.types[self.type_of(pointer).pointee]

    def integer(self, constant: int) -> int:
        if constant not in self.constants:
            raise lacks(f"a scope, semantics or size that is not a constant (%{constant})")
        return int(self.constants[constant])

    def name_of(self, variable: int) -> str:
        """A block with no instance name goes by the name of its type."""
        return self.names.get(variable) or self.names.get(self.pointee(variable).id) or f"%{variable}"

    def _declare(self, found: Instruction) -> None:
        op, operands = found.op, found.operands
        if op.startswith("Type"):
            self.types[found.result or operands[0]] = self._type(found)
        elif op.startswith(("Constant", "SpecConstant", "Undef")):
            self.constants[found.result] = self._constant(found)
        elif op == "Variable":
            self.variables[found.result] = found
        elif op == "Name":
            self.names[operands[0]] = operands[1]
        elif op == "Decorate":
            self.decorations[operands[0]][operands[1]] = operands[-1]
        elif op == "MemberDecorate":
            self._member_decorations[operands[0], int(operands[1])][operands[2]] = operands[-1]
        elif op == "Capability":
            self.capabilities.add(operands[0])
        elif op == "ExtInstImport":
            self.instruction_sets[found.result] = operands[0]
        elif op == "EntryPoint":
            if operands[0] == "GLCompute" and operands[2] == self._entry_name:
                self.entry = operands[1]
        elif op.startswith("ExecutionMode"):
            if operands[0] == self.entry and operands[1] not in _MODES:
                raise lacks(f"the execution mode {operands[1]}")
        elif op not in _WITHOUT_EFFECT:
            raise lacks(f"Op{op}")

    def _type(self, found: Instruction) -> Type:
        kind, id_, operands = found.op.removeprefix("Type"), found.result, found.operands
        if kind == "Bool":
            return datatypes.scalar(kind, id_, "?")
        if kind == "Int" and operands[0] in ("8", "16", "32", "64"):
            return datatypes.scalar(kind, id_, f"u{int(operands[0]) // 8}", operands[1] == "1")
        if kind == "Float" and operands in (["16"], ["32"], ["64"]):
            return datatypes.scalar(kind, id_, f"f{int(operands[0]) // 8}")
        if kind in ("Vector", "Matrix"):
            return datatypes.sequence(kind, id_, self.types[operands[0]], int(operands[1]))
        if kind in ("Array", "RuntimeArray"):
            length = int(signed(self.constants[operands[1]])) if kind == "Array" else 0
            stride = self.decorations[id_].get("ArrayStride")
            return datatypes.sequence(kind, id_, self.types[operands[0]], length, stride and int(stride))
        if kind == "Struct":
            decorations = [self._member_decorations[id_, member] for member in range(len(operands))]
            return datatypes.structure(id_, [self.types[member] for member in operands], decorations)
        if kind in ("Pointer", "ForwardPointer"):
            storage, pointee = self.definitions[id_ or operands[0]].operands
            if storage.startswith("PhysicalStorageBuffer"):
                return Type("Address", id_ or operands[0], np.dtype("u8"), size=8, storage=storage, pointee=pointee)
            return Type("Pointer", id_, storage=storage, pointee=pointee)
        if kind in _OPAQUE:
            return Type(kind, id_)
        raise lacks(" ".join([f"Op{found.op}", *(word for word in operands if isinstance(word, str))]))

    def _constant(self, found: Instruction) -> Value:
        op, type_ = found.op.removeprefix("Spec"), self.types[found.type]
        word = self._words.get(int(self.decorations[found.result].get("SpecId", -1)))
        if op == "Constant":
            bits = found.raw[12:] if word is None else struct.pack("<Q", word)
            return np.frombuffer(bits, type_.dtype, 1)[0]
        if op in ("ConstantTrue", "ConstantFalse"):
            return np.bool_(op == "ConstantTrue" if word is None else word)
        if op in ("ConstantNull", "Undef"):
            return type_.filled(JUNK if op == "Undef" else 0)
        if op == "ConstantComposite":
            return tuple(self.constants[part] for part in found.operands)
        if op == "ConstantOp":
            return self._folded(found)
        raise lacks(f"Op{found.op}")

    def _folded(self, found: Instruction) -> Value:
        name, *operands = found.operands
        inner = Instruction(name, found.result, found.type, operands, found.raw, found.place)
        function = pure.function(inner, self.types[found.type], self.type_of)
        if not function:
            raise lacks(f"Op{name} in a specialisation constant")
        # spirv-val looks at neither the operands nor the type of these.
        try:
            value = function(*(self.constants[operand] for operand in inner.ids))
            fits = _form(value) == _form(self.types[found.type].filled(0))
        except (LookupError, TypeError, ValueError, AttributeError):
            fits = False
        if not fits:
            raise ShaderError(f"the specialisation constant %{found.result} has the wrong operands for Op{name}")
        return value


def _form(value: Value) -> object:
    return tuple(map(_form, value)) if type(value) is tuple else value.dtype
