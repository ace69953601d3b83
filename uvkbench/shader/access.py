"""Which variables an entry point reads and writes, found by following each pointer back to where it came from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from uvkbench.shader.module import Instruction, Module

_BY_ADDRESS = "PhysicalStorageBuffer"
_DEVICE_MEMORY = ("StorageBuffer", "Uniform", "Image", _BY_ADDRESS)
# The result leads where the first operand does.
_PASSING_ON = ("CopyObject", "CopyLogical", "Bitcast", "ConvertUToPtr", "ConvertPtrToU", "ImageTexelPointer")


class Origin(NamedTuple):
    """A global variable, and the indices that lead into it. None is an index that is known only when it runs."""

    variable: int
    path: tuple[int | None, ...] = ()


# The origins of a value that is read through an address, and of one that a loop makes from its own last value.
_STORED, _ITSELF = Origin(-1), Origin(-2)
# The origin of a parameter of a function that only the device calls, such as a cooperative matrix's decoder.
_HANDED_IN = Origin(-3)
_NOWHERE = {_STORED, _ITSELF, _HANDED_IN}


class Accesses:
    def __init__(self, module: Module, code: list[Instruction]) -> None:
        self._module = module
        self.used = {id_ for found in code for id_ in found.ids}
        self.read: set[Origin] = set()
        self.written: set[Origin] = set()
        # Members that hold an address which is certainly read or written through.
        self.read_through: set[Origin] = set()
        self.written_through: set[Origin] = set()
        # Every member that an address may come from, even if it is only one of several.
        self.followed: set[Origin] = set()
        self.follows_address = self.follows_stored_address = False
        # The types that are written through any address.
        self.types_written_through: set[int] = set()
        # The values that a local variable or a parameter is given.
        self._given: dict[int, list[int]] = defaultdict(list)
        parameters: dict[int, list[int]] = {}
        for found in code:
            if found.op == "Function":
                current = parameters[found.result] = []
            elif found.op == "FunctionParameter":
                current.append(found.result)
            elif found.op == "Store":
                self._given[found.operands[0]].append(found.operands[1])
        for call in (found for found in code if found.op == "FunctionCall"):
            for parameter, argument in zip(parameters[call.operands[0]], call.operands[1:], strict=True):
                self._given[parameter].append(argument)
        for found in code:
            for target, writes in _targets(found):
                self._note(target, writes)

    def origins(self, value: int) -> set[Origin]:
        return self._follow(value, {}) - _NOWHERE

    def _note(self, target: int, writes: bool) -> None:
        storage = self._module.storage_class(target)
        if storage == _BY_ADDRESS:
            if writes:
                self.types_written_through.add(self._module.pointee(target).result)
            origins = self._follow(target, {})
            # An address that the device hands in leads into a buffer that is bound.
            self.follows_address |= origins != {_HANDED_IN}
            self.follows_stored_address |= _STORED in origins
            origins -= _NOWHERE
            self.followed |= origins
            if len(origins) == 1:
                (self.written_through if writes else self.read_through).update(origins)
        elif not storage or storage in _DEVICE_MEMORY:
            (self.written if writes else self.read).update(self.origins(target))

    def _follow(self, value: int, seen: dict[int, set[Origin]]) -> set[Origin]:
        if value in seen:
            return seen[value]
        seen[value] = {_ITSELF}
        module = self._module
        found = module.definitions[value]
        origins: set[Origin] = set()
        if found.op == "Variable" and found.operands[0] not in ("Function", "Private"):
            origins.add(Origin(value))
        elif found.op == "FunctionParameter" and not self._given[value]:
            origins.add(_HANDED_IN)
        elif "AccessChain" in found.op:
            indices = [module.definitions[index] for index in found.operands[1:]]
            path = tuple(int(index.operands[0]) if index.op == "Constant" else None for index in indices)
            for origin in self._follow(found.operands[0], seen):
                is_whole = origin in _NOWHERE or module.storage_class(value) == _BY_ADDRESS
                origins.add(origin if is_whole else Origin(origin.variable, origin.path + path))
        elif found.op == "Load" and module.storage_class(found.operands[0]) == _BY_ADDRESS:
            origins.add(_STORED)
        elif found.op == "IAdd":
            # An address and an offset, usually in that order.
            first = self._follow(found.operands[0], seen)
            origins = first if first - {_STORED, _HANDED_IN} else self._follow(found.operands[1], seen) or first
        else:
            for source in self._sources(found):
                origins |= self._follow(source, seen)
            if found.op in ("Variable", "Phi"):
                # A counter that only adds to itself leads nowhere.
                origins.discard(_ITSELF)
        seen[value] = origins
        return origins

    def _sources(self, found: Instruction) -> list[int]:
        """The values that the result may be a copy of."""
        type_of = self._module.type_of
        if found.op in (*_PASSING_ON, "Load"):
            return found.operands[:1]
        if found.op == "CompositeExtract" and type_of(found.operands[0]).op == "TypeVector":
            return found.operands[:1]
        if found.op == "CompositeConstruct" and type_of(found.result).op == "TypeVector":
            # In an address that is made of two words, the high word has no offset added to it.
            return found.operands[-1:]
        if found.op == "Phi":
            return found.operands[::2]
        if found.op == "Select":
            return found.operands[1:]
        return self._given[found.result] if found.op in ("Variable", "FunctionParameter") else []


def _targets(found: Instruction) -> Iterator[tuple[int, bool]]:
    """The pointers and images that an instruction reaches, and whether it writes them."""
    op, is_atomic = found.op, found.op.startswith("Atomic")
    stores = op in ("Store", "CopyMemory", "ImageWrite") or op.startswith("CooperativeMatrixStore")
    if stores or (is_atomic and op != "AtomicLoad"):
        yield found.operands[0], True
    if op in ("Load", "ImageRead") or op.startswith("CooperativeMatrixLoad") or (is_atomic and found.result):
        yield found.operands[0], False
    elif op == "CopyMemory":
        yield found.operands[1], False
