"""A module's types and constants under one set of specialisation constants. Each is worked out when first asked for."""

import struct
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uvkbench.model.errors import ShaderError
from uvkbench.model.faults import Kind
from uvkbench.shader import types
from uvkbench.shader.evaluation import pure
from uvkbench.shader.evaluation.causes import Cause
from uvkbench.shader.evaluation.values import Function, Value, filled, plain, signed
from uvkbench.shader.module import Instruction, Module
from uvkbench.shader.types import Member, Opaque, Pointer, Repeated, Scalar, Struct, Type


class Specialised:
    """A module with its specialisation constants set. `given` has their bits by id, and the others keep their defaults.

    A type with no stated layout, as in shared memory, gets std430.
    """

    def __init__(self, module: Module, given: Mapping[int, int] | None = None) -> None:
        self.module, self._given = module, given or {}
        self._types: dict[int, Type] = {}
        self._constants: dict[int, Value] = {}
        # An origin only has its cause's number, so this keeps the causes alive.
        self._causes: dict[tuple[Instruction, Kind, str], Cause] = {}

    def type(self, id_: int) -> Type:
        if id_ not in self._types:
            self._types[id_] = self._read_type(id_, {}, follows_addresses=True)
        return self._types[id_]

    def type_of(self, value: int) -> Type:
        return self.type(self.module.definitions[value].type)

    def pointee(self, pointer: int) -> Type:
        return self.type(self.module.pointee(pointer).result)

    def is_constant(self, id_: int) -> bool:
        return self.module.definitions[id_].op.startswith(("Constant", "SpecConstant", "Undef"))

    def constant(self, id_: int) -> Value:
        if id_ not in self._constants:
            with np.errstate(all="ignore"):
                self._constants[id_] = self._read_constant(self.module.definitions[id_])
        return self._constants[id_]

    def integer(self, constant: int) -> int:
        type_ = self.type_of(constant)
        if not self.is_constant(constant) or not isinstance(type_, Scalar) or type_.kind[0] == "f":
            raise ShaderError(f"a length, size or scope (%{constant}) does not reduce to a whole number")
        value = plain(self.constant(constant))
        return int(signed(value) if type_.kind[0] == "i" else value)

    def cause(self, site: Instruction, kind: Kind, text: str, shown: Any = np.int32) -> Cause:
        """The Cause of one kind of undefined result at an instruction. The same object is returned each time."""
        if (key := (site, kind, text)) not in self._causes:
            self._causes[key] = self._new_cause(site, kind, text, shown)
        return self._causes[key]

    def function(self, found: Instruction) -> Function | None:
        """The instruction as a function of its operands, or None if its result depends on more than those."""
        return pure.function(self.module, found, self.type, partial(self.cause, found))

    def _new_cause(self, site: Instruction, kind: Kind, text: str, shown: Any) -> Cause:
        return Cause(site, kind, text, shown)

    def _read_type(self, id_: int, marks: Mapping[str, Any], follows_addresses: bool) -> Type:
        """`marks` are the decorations of the member that has this type."""
        module = self.module
        found = module.definitions[id_]
        if found.op == "TypeStruct":
            return self._struct(found, follows_addresses)
        if found.op == "TypePointer":
            return self._pointer(found, follows_addresses)
        if found.op not in ("TypeVector", "TypeMatrix", "TypeArray", "TypeRuntimeArray"):
            return Scalar(kind) if (kind := module.scalar_kind(found)) else Opaque(found.op.removeprefix("Type"))
        inner = self._read_type(found.operands[0], marks, follows_addresses)
        stride = types.aligned(types.padded_size(inner), inner)
        if found.op == "TypeVector":
            return Repeated(inner, int(found.operands[1]), stride, "vector")
        if found.op == "TypeMatrix" and isinstance(inner, Repeated):
            columns, stride = int(found.operands[1]), int(marks.get("MatrixStride", stride))
            if "RowMajor" in marks:
                return Repeated(replace(inner, stride=stride), columns, inner.stride, "matrix")
            return Repeated(inner, columns, stride, "matrix")
        length = self.integer(found.operands[1]) if found.op == "TypeArray" else None
        if length is not None and length < 1:
            raise ShaderError(f"its constants give an array {length} elements, and an array needs at least 1")
        return Repeated(inner, length, int(module.decorations(id_).get("ArrayStride", stride)))

    def _struct(self, found: Instruction, follows_addresses: bool) -> Struct:
        module, members, end = self.module, [], 0
        for index, id_ in enumerate(found.operands):
            marks = module.decorations((found.result, index))
            type_ = self._read_type(id_, marks, follows_addresses)
            offset = int(marks.get("Offset", types.aligned(end, type_)))
            members.append(Member(module.names.get((found.result, index)) or index, offset, type_))
            end = offset + types.padded_size(type_)
        return Struct(module.names.get(found.result) or "struct", tuple(members))

    def _pointer(self, found: Instruction, follows_addresses: bool) -> Pointer:
        pointer, target = Pointer(found.operands[0].removesuffix("EXT")), self.module.definitions[found.operands[1]]
        if not pointer.is_address:
            return pointer
        marks = [self.module.decorations((target.result, index)) for index in range(len(target.operands))]
        seen = self._read_type(target.result, {}, follows_addresses=False) if follows_addresses else None
        return Pointer(pointer.storage, seen, all("NonWritable" in one for one in marks))

    def _read_constant(self, found: Instruction) -> Value:
        op, type_ = found.op.removeprefix("Spec"), self.type(found.type)
        bits = self._given.get(int(self.module.decorations(found.result).get("SpecId", -1)))
        if op == "Constant":
            bits = sum(word << 32 * place for place, word in enumerate(found.words[3:5])) if bits is None else bits
            return np.frombuffer(struct.pack("<Q", bits), types.dtype_of(type_), 1)[0]
        if op in ("ConstantTrue", "ConstantFalse"):
            return np.bool_(op == "ConstantTrue" if bits is None else bits)
        if op == "ConstantNull":
            return filled(type_, 0)
        if op == "ConstantComposite":
            return tuple(map(self.constant, found.operands))
        return self._folded(replace(found, op=found.operands[0], operands=found.operands[1:]) if "Op" in op else found)

    def _folded(self, found: Instruction) -> Value:
        if not (function := self.function(found)):
            raise ShaderError(f"the constant %{found.result} is made by Op{found.op}, which uvkbench cannot work out")
        operands = [self.constant(operand) for operand in found.ids]
        # spirv-val looks at neither the operands nor the type of these.
        try:
            value = function(*operands)
            fits = _form(value) == _form(filled(self.type(found.type), 0))
        except (LookupError, TypeError, ValueError, AttributeError):
            fits = False
        if not fits:
            raise ShaderError(f"the specialisation constant %{found.result} has the wrong operands for Op{found.op}")
        return value


def _form(value: Value) -> object:
    return tuple(map(_form, value)) if type(value) is tuple else plain(value).dtype
