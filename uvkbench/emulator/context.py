"""What is known of a shader before it runs, for the functions that turn its instructions into steps."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from uvkbench.emulator.journal import Known
from uvkbench.emulator.refusals import lacks
from uvkbench.model.errors import ShaderError
from uvkbench.model.faults import Kind
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.evaluation.causes import SILENT, Cause, cause_of
from uvkbench.shader.evaluation.values import Undefined
from uvkbench.shader.lines import located
from uvkbench.shader.module import PRINTF, Instruction
from uvkbench.shader.specialised import Specialised
from uvkbench.shader.types import Type, dtype_of

CHAINS = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain")


class Context(Specialised):
    """An entry point with its constants set, and tables of how its ids are used.

    `known` has the causes of undefined values that are reported already, and are not to be reported again. Source files
    are sought in `folder`.
    """

    def __init__(self, entry: EntryPoint, given: Mapping[int, int], folder: Path, known: frozenset[Known]) -> None:
        super().__init__(entry.module, given)
        self.entry, self._known = entry, known
        self.functions = located(entry.module, folder)
        self.variables = {found.result: found for found in entry.module.declarations if found.op == "Variable"}
        shared = (id_ for id_ in self.variables if self.storage(id_) == "Workgroup")
        # The shared variables that are blocks, all of which alias the same memory.
        self.shared_blocks = [
            id_ for id_ in shared if "Block" in self.module.decorations(self.module.pointee(id_).result)
        ]
        self.users: dict[int, list[Instruction]] = {}
        # Printing a value is no use of it, or else adding a call could change a verdict.
        self.printed: set[int] = set()
        for found in (found for code in self.functions.values() for found in code):
            if found.op == PRINTF:
                self.printed.update(found.ids)
            else:
                for id_ in found.ids:
                    self.users.setdefault(id_, []).append(found)
        # A matrix's layout belongs to the structure that holds it, so only an access chain knows it.
        self.laid_out: dict[int, Type] = {}
        # The variables that are certainly set before they are read.
        self.always_set: set[int] = set()
        # For each instruction and whether it writes, the level up to which it is coherent. See `coherence`.
        self.reaches: dict[tuple[Instruction, bool], int] = {}

    def pointee(self, pointer: int) -> Type:
        return self.laid_out.get(pointer) or super().pointee(pointer)

    def storage(self, pointer: int) -> str:
        return self.module.storage_class(pointer)

    def dtype(self, found: Instruction) -> Any:
        """The NumPy type of the components of the instruction's result."""
        return dtype_of(self.type(found.type))

    def integer(self, constant: int) -> int:
        if not self.is_constant(constant):
            raise lacks(f"a scope, semantics or size that is not a constant (%{constant})")
        if type(value := self.constant(constant)) is Undefined and (cause := cause_of(int(value.origin))):
            raise ShaderError(
                f"a length, size or scope (%{constant}) is undefined: {cause.describe(int(value.origin))}"
            )
        return super().integer(constant)

    def name_of(self, variable: int) -> str:
        """A block with no instance name goes by the name of its type."""
        names = self.module.names
        return names.get(variable) or names.get(self.module.pointee(variable).result) or f"%{variable}"

    def lineage(self, pointer: int) -> Iterator[Instruction]:
        """The instruction that makes the pointer, then the one that makes its base, through all chains and copies."""
        while (found := self.module.definitions[pointer]).op in (*CHAINS, "CopyObject"):
            yield found
            pointer = found.operands[0]
        yield found

    def base(self, pointer: int) -> int:
        return [*self.lineage(pointer)][-1].result

    def _new_cause(self, site: Instruction, kind: Kind, text: str, shown: Any) -> Cause:
        cause = super()._new_cause(site, kind, text, shown)
        if kind in site.allowed:
            cause.start = np.int64(0)
        elif (site.place, site.number, kind) in self._known:
            cause.start = SILENT
        return cause
