"""One entry point of a module: what is known of it before its specialisation constants are set."""

import functools
from typing import NamedTuple

from uvkbench.model.errors import ShaderError
from uvkbench.shader import needs
from uvkbench.shader.access import Accesses
from uvkbench.shader.binary import Binary, Op
from uvkbench.shader.module import Instruction, Module
from uvkbench.shader.patch import without_reconvergence


class Constant(NamedTuple):
    name: str
    kind: str
    default_bits: int

    @property
    def size(self) -> int:
        return 4 if self.kind == "bool" else int(self.kind[1:]) // 8


class Dimension(NamedTuple):
    """One side of the workgroup: a number or the id of a value, and the specialisation constant that it is, if any."""

    size: int | str
    constant: int | None = None


class EntryPoint:
    def __init__(self, spirv: bytes, name: str) -> None:
        self.name = name
        readable = without_reconvergence(spirv)
        layout_features = needs.validate(readable)
        self.module = module = Module(readable)
        functions = _functions(module)
        if name not in functions:
            raise ShaderError(f"it has no compute entry point named {name} (it has {', '.join(functions) or 'none'})")
        self.code = module.reachable(functions[name])
        self.accesses = Accesses(module, self.code)
        self.constants = _constants(module, Binary(spirv))
        self.local_size = _local_size(module, functions[name])
        self.features = needs.features(module, functions[name], self.code) | layout_features
        self.vulkan = needs.vulkan_version(spirv)

    def variables(self, *storage_classes: str) -> list[Instruction]:
        return [found for found in self.module.find("OpVariable") if found.operands[1] in storage_classes]

    def uses(self, variable: Instruction) -> bool:
        return variable.result in self.accesses.used


@functools.lru_cache(maxsize=128)
def entry_point(spirv: bytes, name: str = "main") -> EntryPoint:
    return EntryPoint(spirv, name)


def entry_names(spirv: bytes) -> list[str]:
    return list(_functions(Module(without_reconvergence(spirv))))


def _functions(module: Module) -> dict[str, str]:
    points = (found.operands for found in module.find("OpEntryPoint"))
    return {module.text(point[2]): point[1] for point in points if point[0] == "GLCompute"}


def _constants(module: Module, binary: Binary) -> dict[int, Constant]:
    defaults = {
        f"%{result}": sum(word << 32 * place for place, word in enumerate(words)) or int(op == Op.SPEC_CONSTANT_TRUE)
        for op, _, result, *words in binary.find(Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE, Op.SPEC_CONSTANT)
    }
    constants: dict[int, Constant] = {}
    for result, marks in list(module.decorations.items()):
        name = module.names.get(result, "")
        # glslang declares the workgroup size's id twice if the shader also names it.
        if "SpecId" in marks and (name or int(marks["SpecId"]) not in constants):
            constant = Constant(name, module.scalar_kind(module.type_of(result)), defaults[result])
            constants[int(marks["SpecId"])] = constant._replace(default_bits=defaults[result] % 256**constant.size)
    return constants


def _local_size(module: Module, function: str) -> tuple[Dimension, ...]:
    found = module.find("OpExecutionMode") + module.find("OpExecutionModeId")
    modes = {mode.operands[1]: mode.operands[2:] for mode in found if mode.operands[0] == function}
    sides = modes.get("LocalSizeId")
    for result, marks in module.decorations.items():
        if marks.get("BuiltIn") == "WorkgroupSize":
            sides = module.definitions[result].operands[1:]
    if sides is None:
        return tuple(Dimension(int(size)) for size in modes["LocalSize"])
    ids = [module.decorations[side].get("SpecId") for side in sides]
    return tuple(Dimension(side, int(id_) if id_ else None) for side, id_ in zip(sides, ids, strict=True))
