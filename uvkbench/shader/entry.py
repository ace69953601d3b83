"""One entry point of a module: what is known of it before its specialisation constants are set."""

import functools
from typing import Any, NamedTuple

from uvkbench.model.errors import ShaderError
from uvkbench.shader import needs
from uvkbench.shader.access import Accesses
from uvkbench.shader.module import Instruction, Module, read
from uvkbench.shader.specialised import Specialised
from uvkbench.shader.validation import validate


class Constant(NamedTuple):
    name: str
    kind: str
    default_bits: int

    @property
    def size(self) -> int:
        return 4 if self.kind == "bool" else int(self.kind[1:]) // 8


class Dimension(NamedTuple):
    """One side of the workgroup: the id of its value or else its `literal`, and its specialisation constant, if any."""

    value: int = 0
    literal: int = 0
    constant: int | None = None

    def size(self, specialised: Specialised) -> int:
        return specialised.integer(self.value) if self.value else self.literal


class EntryPoint:
    """A compute entry point. Making one raises ShaderError unless the module is valid and has that name."""

    def __init__(self, spirv: bytes, name: str) -> None:
        self.name = name
        layout_features = validate(spirv)
        self.module = module = read(spirv)
        functions = _functions(module)
        if name not in functions:
            choices = f"(it has {', '.join(functions)}): give one as `entry`" if functions else "(it has none)"
            raise ShaderError(f"it has no compute entry point named {name} {choices}")
        self.function = functions[name]
        self.code = module.reachable(self.function)
        # The name and the operands of each execution mode.
        stated = (found.operands for found in module.find("ExecutionMode", "ExecutionModeId"))
        self.modes = [(mode, operands) for function, mode, *operands in stated if function == self.function]
        self.has_vulkan_model = any(found.operands[1].startswith("Vulkan") for found in module.find("MemoryModel"))
        self.accesses = Accesses(module, self.code)
        self.defaults = Specialised(module)
        self.constants = _constants(self.defaults)
        self.local_size = _local_size(module, dict(self.modes))
        self.features = needs.features(self.defaults, self.modes, self.code) | layout_features
        self.vulkan = needs.vulkan_version(spirv)

    def variables(self, *storage_classes: str) -> list[Instruction]:
        return [found for found in self.module.find("Variable") if found.operands[0] in storage_classes]

    def uses(self, variable: Instruction) -> bool:
        return variable.result in self.accesses.used


@functools.lru_cache(maxsize=128)
def entry_point(spirv: bytes, name: str = "main") -> EntryPoint:
    return EntryPoint(spirv, name)


def entry_names(spirv: bytes) -> list[str]:
    return list(_functions(read(spirv)))


def _functions(module: Module) -> dict[str, int]:
    points = (found.operands for found in module.find("EntryPoint"))
    return {point[2]: point[1] for point in points if point[0] == "GLCompute"}


def _constants(defaults: Specialised) -> dict[int, Constant]:
    module = defaults.module
    constants: dict[int, Constant] = {}
    for result, id_ in module.decorated("SpecId").items():
        name = module.names.get(result, "")
        # glslang declares the workgroup size's id twice if the shader also names it.
        if name or int(id_) not in constants:
            bits = int.from_bytes(defaults.constant(result).tobytes(), "little")
            constants[int(id_)] = Constant(name, module.scalar_kind(module.type_of(result)), bits)
    return constants


def _local_size(module: Module, modes: dict[str, list[Any]]) -> tuple[Dimension, ...]:
    sides = modes.get("LocalSizeId")
    for result, built_in in module.decorated("BuiltIn").items():
        if built_in == "WorkgroupSize":
            sides = module.definitions[result].operands
    if sides is None:
        return tuple(Dimension(literal=int(size)) for size in modes["LocalSize"])
    ids = [module.decorations(side).get("SpecId") for side in sides]
    return tuple(Dimension(side, constant=int(id_) if id_ else None) for side, id_ in zip(sides, ids, strict=True))
