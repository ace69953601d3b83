"""A module's entry point under one set of constants, turned into steps."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uvkbench.emulator import flow, selections
from uvkbench.emulator.batch import Batch, Frame, Step
from uvkbench.emulator.context import Builder, Context, computed
from uvkbench.emulator.faults import lacks
from uvkbench.emulator.instructions import (
    atomics,
    barriers,
    images,
    pointers,
    pure,
    sampling,
    subgroups,
    transfers,
    variables,
)
from uvkbench.emulator.parse import Instruction, parse

_BUILDERS: dict[str, Builder] = {
    **atomics.BUILDERS,
    **barriers.BUILDERS,
    **images.BUILDERS,
    **pointers.BUILDERS,
    **sampling.BUILDERS,
    **subgroups.BUILDERS,
    **transfers.BUILDERS,
}
_NO_STEP = ("Phi", "LoopMerge", "SelectionMerge", "Nop", "AssumeTrueKHR")
_ENDS = ("Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable")
# Each takes frames of Python's stack.
_DEEPEST_CALL = 64


@dataclass
class Function:
    parameters: list[int]
    blocks: list[flow.Block]
    # Whether it uses what an atomic found in a buffer, and whether it does so in a loop.
    polls: bool = False
    waits: bool = False


class Shader(Context):
    """Raises Unsupported, naming what the emulator lacks, or ShaderError."""

    def __init__(self, instructions: Sequence[Instruction], entry: str, words: dict[int, int]) -> None:
        super().__init__(instructions, entry, words)
        self._compiled: dict[int, Function] = {}
        self._depth = 0
        # The variables outside functions that the entry point can reach.
        self.globals: set[int] = set()
        self.main = self._function(self.entry)
        self.initial_values = [self.constants.get(id_) for id_ in range(max(self.definitions) + 1)]

    def _function(self, id_: int) -> Function:
        if id_ not in self._compiled:
            self._depth += 1
            if self._depth > _DEEPEST_CALL:
                raise lacks(f"calls more than {_DEEPEST_CALL} deep")
            self._compiled[id_] = self._compile([found for found in self.functions[id_] if not self._is_note(found)])
            self._depth -= 1
        return self._compiled[id_]

    def _is_note(self, found: Instruction) -> bool:
        return found.op == "ExtInst" and self.instruction_sets[found.operands[0]].startswith("NonSemantic.")

    def _compile(self, body: list[Instruction]) -> Function:
        function = Function([found.result for found in body if found.op == "FunctionParameter"], [])
        code: dict[int, list[Instruction]] = {}
        for found in body[len(function.parameters) :]:
            if found.op == "Label":
                code[found.result] = current = []
            else:
                current.append(found)
                self.globals.update(self.variables.keys() & found.ids)
        positions = {label: position for position, label in enumerate(flow.in_order(code))}
        loops = [
            range(positions[label], positions[declared.operands[0]])
            for label in positions
            if (declared := flow.merge_of(code[label])) and declared.op == "LoopMerge"
        ]
        last_use = {id_: position for label, position in positions.items() for one in code[label] for id_ in one.ids}
        for label, position in positions.items():
            *inner, end = code[label]
            if end.op not in _ENDS:
                raise lacks(f"Op{end.op}")
            loop_end = min((loop.stop for loop in loops if position in loop), default=None)
            steps = []
            for found in inner:
                self._refuse_unknown_forms(found)
                if found.op in _NO_STEP:
                    continue
                step = self._step(found)
                outlives = loop_end is not None and last_use.get(found.result, 0) >= loop_end
                steps.append(flow.kept_for_inactive_lanes(step, found.result) if outlives else step)
                callee = self._compiled[found.operands[0]] if found.op == "FunctionCall" else None
                polls = callee.polls if callee else self._polls(found)
                function.polls |= polls
                function.waits |= (polls and loop_end is not None) or bool(callee and callee.waits)
            targets = [positions[target] for target in flow.successors(code[label])]
            cases = [int(case) for case in end.operands[2::2]] if end.op == "Switch" else []
            function.blocks.append(flow.Block(steps, end, targets, cases))
        for label, position in positions.items():
            for phi in (found for found in code[label] if found.op == "Phi"):
                for source, parent in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                    if parent in positions:
                        function.blocks[positions[parent]].phis.setdefault(position, []).append((phi.result, source))
        selections.mark(self, code, list(positions), function.blocks)
        return function

    def _polls(self, found: Instruction) -> bool:
        is_read = found.op in atomics.BUILDERS and found.result in self.used
        return is_read and self.type_of(found.operands[0]).storage != "Workgroup"

    def _refuse_unknown_forms(self, found: Instruction) -> None:
        if (rounding := self.decorations[found.result].get("FPRoundingMode", "RTE")) != "RTE":
            raise lacks(f"the rounding mode {rounding}")
        if found.op in ("Phi", "Select") and self.types[found.type].storage in variables.STORAGE:
            raise lacks(f"Op{found.op} of pointers to variables")

    def _step(self, found: Instruction) -> Step:
        if found.op == "FunctionCall":
            return self._call(found)
        if found.op == "ExtInst":
            return self._extended(found)
        if builder := _BUILDERS.get(found.op):
            return builder(self, found)
        if found.type and (function := pure.function(found, self.types[found.type], self.type_of)):
            if found.op == "CopyObject" and found.operands[0] in self.laid_out:
                self.laid_out[found.result] = self.laid_out[found.operands[0]]
            return computed(found.result, function, found.ids)
        raise lacks(f"Op{found.op}")

    def _call(self, found: Instruction) -> Step:
        callee, arguments = self._function(found.operands[0]), found.operands[1:]

        def call(batch: Batch) -> None:
            values = batch.values
            for parameter, argument in zip(callee.parameters, arguments, strict=True):
                values[parameter] = values[argument]
            values[found.result] = flow.run(batch, callee.blocks, Frame(batch.mask.count))

        return call

    def _extended(self, found: Instruction) -> Step:
        set_, name, *operands = found.operands
        has_pointer = name in ("Modf", "Frexp")
        function = pure.extended_function(name + "Struct" * has_pointer)
        if not function or self.instruction_sets[set_] != "GLSL.std.450":
            raise lacks(f"{name} of {self.instruction_sets[set_]}")
        if not has_pointer:
            return computed(found.result, function, operands)
        store = transfers.storer(self, found, operands[1])

        def split(batch: Batch) -> None:
            batch.values[found.result], rest = function(batch.values[operands[0]])
            store(batch, rest)

        return split


@functools.lru_cache(maxsize=64)
@np.errstate(all="ignore")
def load(spirv: bytes, entry: str, constants: tuple[tuple[int, int], ...]) -> Shader:
    return Shader(parse(spirv), entry, dict(constants))
