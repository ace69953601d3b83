"""An entry point with its specialisation constants set, turned into steps that the emulator can run."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uvkbench.emulator import assignment, coherence, flow, precision, selections, stalls, uniformity
from uvkbench.emulator.batch import Batch, Frame
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions import (
    atomics,
    barriers,
    images,
    pointers,
    printing,
    sampling,
    subgroups,
    transfers,
    variables,
)
from uvkbench.emulator.journal import Known
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Pauses, Step, computed
from uvkbench.model.faults import Kind
from uvkbench.shader.entry import EntryPoint, entry_point
from uvkbench.shader.evaluation.values import Value
from uvkbench.shader.module import Instruction

_BUILDERS: dict[str, Builder] = {
    **atomics.BUILDERS,
    **barriers.BUILDERS,
    **images.BUILDERS,
    **pointers.BUILDERS,
    **printing.BUILDERS,
    **sampling.BUILDERS,
    **subgroups.BUILDERS,
    **transfers.BUILDERS,
}
_NO_STEP = ("Phi", "LoopMerge", "SelectionMerge", "Nop")
_CHOOSING = ("Phi", "Select", "Load", "FunctionCall")
_ENDS = ("Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable")
_TYPES = {
    *("Bool", "Vector", "Matrix", "Array", "RuntimeArray", "Struct", "Pointer", "ForwardPointer"),
    *("Void", "Function", "Image", "Sampler", "SampledImage"),
    *(f"Int {bits} {sign}" for bits in (8, 16, 32, 64) for sign in (0, 1)),
    *(f"Float {bits}" for bits in (16, 32, 64)),
}
# These ask for what the emulator does anyway.
_MODES = {
    *("LocalSize", "LocalSizeId", "LocalSizeHint", "RoundingModeRTE", "DenormPreserve", "SignedZeroInfNanPreserve"),
    *("SubgroupUniformControlFlowKHR", "FPFastMathDefault", "ContractionOff"),
}
# Each nested call in a shader takes several frames of Python's stack.
_DEEPEST_CALL = 64


@dataclass
class Function:
    parameters: list[int]
    body: flow.Body = field(default_factory=flow.Body)
    # The storage classes in which it uses the result of an atomic.
    polls: set[str] = field(default_factory=set)


class Shader(Context):
    """A shader that is ready to run. Making one raises ShaderError, or Unsupported if the emulator lacks something."""

    def __init__(self, entry: EntryPoint, given: Mapping[int, int], folder: Path, known: frozenset[Known]) -> None:
        super().__init__(entry, given, folder, known)
        self._refuse_unknown_declarations()
        self._compiled: dict[int, Function] = {}
        self._depth = 0
        # The variables outside functions that the entry point can reach.
        self.globals: set[int] = set()
        self.main = self._function(entry.function)
        needed = {
            *self.users,
            *self.printed,
            *(id_ for variable in self.globals for id_ in self.variables[variable].ids),
        }
        self.initial_values: list[Value] = [None] * (max(self.module.definitions) + 1)
        for found in self.module.declarations:
            if found.result in needed and self.is_constant(found.result):
                self.initial_values[found.result] = self.constant(found.result)

    def _refuse_unknown_declarations(self) -> None:
        for found in self.module.declarations:
            literals = [word for word in found.operands if found.op in ("TypeInt", "TypeFloat")]
            if found.op.startswith("Type") and (name := " ".join([found.op[4:], *literals])) not in _TYPES:
                raise lacks(f"OpType{name}")
            if "Group" in found.op:
                raise lacks(f"Op{found.op}")
        if unknown := [mode for mode, _ in self.entry.modes if mode not in _MODES]:
            raise lacks(f"the execution mode {unknown[0]}")

    def _function(self, id_: int) -> Function:
        if id_ not in self._compiled:
            self._depth += 1
            if self._depth > _DEEPEST_CALL:
                raise lacks(f"room for function calls that are nested more than {_DEEPEST_CALL} deep")
            self._compiled[id_] = self._compile(self.functions[id_])
            self._depth -= 1
        return self._compiled[id_]

    def _compile(self, body: list[Instruction]) -> Function:
        function = Function([found.result for found in body if found.op == "FunctionParameter"])
        labelled: dict[int, list[Instruction]] = {}
        for found in body[len(function.parameters) :]:
            if found.op == "Label":
                labelled[found.result] = current = []
            else:
                current.append(found)
                self.globals.update(self.variables.keys() & found.ids)
        positions = {label: position for position, label in enumerate(flow.in_order(labelled))}
        code, blocks = [labelled[label] for label in positions], function.body.blocks
        targets = [[positions[target] for target in flow.successors(block)] for block in code]
        self.always_set |= assignment.always_set(code, targets)
        loops = [
            range(position, positions[declared.operands[0]])
            for position, block in enumerate(code)
            if (declared := flow.merge_of(block)) and declared.op == "LoopMerge"
        ]
        last_use = {id_: position for position, block in enumerate(code) for one in block for id_ in one.ids}
        for position, (*inner, end) in enumerate(code):
            if end.op not in _ENDS:
                raise lacks(f"Op{end.op}")
            loop_end = min((loop.stop for loop in loops if position in loop), default=None)
            steps = []
            for found in inner:
                own = self._steps(found)
                outlives = own and loop_end is not None and last_use.get(found.result, 0) >= loop_end
                steps += [flow.kept_for_inactive_lanes(own, found.result)] if outlives else own
                callee = self._compiled[found.operands[0]] if found.op == "FunctionCall" else None
                polls = callee.polls if callee else self._polls(found)
                function.polls |= polls
                function.body.waits |= polls if loop_end is not None else callee.body.waits if callee else set()
            cases = [int(case) for case in end.operands[2::2]] if end.op == "Switch" else []
            blocks.append(flow.Block(steps, end, targets[position], cases))
        function.body.loops = [stalls.loop_of(self, code, loop) for loop in loops]
        for position, block in enumerate(code):
            for phi in (found for found in block if found.op == "Phi"):
                for source, parent in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                    if parent in positions:
                        blocks[positions[parent]].phis.setdefault(position, []).append((phi.result, source))
        selections.mark(self, function.parameters, code, function.body)
        return function

    def _polls(self, found: Instruction) -> set[str]:
        is_read = found.op in atomics.BUILDERS and found.result in self.users
        return {self.storage(found.operands[0])} if is_read else set()

    def _steps(self, found: Instruction) -> list[Step]:
        if (rounding := self.module.decorations(found.result).get("FPRoundingMode", "RTE")) != "RTE":
            raise lacks(f"the rounding mode {rounding}")
        if found.op in ("Phi", "Select") and self.storage(found.result) in variables.STORAGE:
            raise lacks(f"Op{found.op} of pointers to variables")
        # A pointer that was chosen by an undefined condition is a fault at once.
        is_chosen = found.op in _CHOOSING and found.type and self.storage(found.result) and not self.dtype(found)
        required: list[Step] = [functools.partial(_require_defined, found)] if is_chosen else []
        if found.op in _NO_STEP:
            return required
        coherence.note(self, found)
        if found.op == "ExtInst":
            if (name := self.module.instruction_set(found)) != "GLSL.std.450":
                raise lacks(f"{found.operands[1]} of {name}")
            found = replace(found, op=found.operands[1], operands=found.operands[2:])
        return [precision.loosened(self, found, self._step(found)), *required, *uniformity.requirements(self, found)]

    def _step(self, found: Instruction) -> Step:
        if found.op == "FunctionCall":
            return self._call(found)
        if found.op in ("Modf", "Frexp"):
            return self._split(found)
        if found.op == "AssumeTrueKHR":
            return functools.partial(_assume, found)
        if builder := _BUILDERS.get(found.op):
            return builder(self, found)
        if found.type and (function := self.function(found)):
            if found.op == "CopyObject" and found.operands[0] in self.laid_out:
                self.laid_out[found.result] = self.laid_out[found.operands[0]]
            return computed(found.result, function, found.ids)
        raise lacks(f"Op{found.op}")

    def _call(self, found: Instruction) -> Step:
        callee, arguments = self._function(found.operands[0]), found.operands[1:]

        def call(batch: Batch) -> Pauses:
            values = batch.values
            for parameter, argument in zip(callee.parameters, arguments, strict=True):
                values[parameter] = values[argument]
            values[found.result] = yield from flow.run(batch, callee.body, Frame(batch.mask.count))

        return call

    def _split(self, found: Instruction) -> Step:
        """Modf or Frexp: the same as its Struct form, with the second member stored through a pointer."""
        function = self.function(replace(found, op=f"{found.op}Struct"))
        store = transfers.storer(self, found, found.operands[1])
        assert function

        def split(batch: Batch) -> None:
            batch.values[found.result], rest = function(batch.values[found.operands[0]])
            store(batch, rest)

        return split


def _require_defined(site: Instruction, batch: Batch) -> None:
    batch.values[site.result] = tuple(batch.all_defined(batch.values[site.result], site, "chooses a pointer by"))


def _assume(site: Instruction, batch: Batch) -> None:
    if (lane := batch.mask.first(~batch.defined(batch.values[site.operands[0]], site, "assumes"))) is not None:
        advice = "A compiler may rely on it and drop code that is needed. Correct the assumption, or remove it"
        batch.report(Kind.UNDEFINED, site, f"{batch.describe(lane)} assumes a condition that is false. {advice}")


@functools.lru_cache(maxsize=64)
@np.errstate(all="ignore")
def load(
    spirv: bytes, entry: str, constants: tuple[tuple[int, int], ...], folder: Path, known: frozenset[Known]
) -> Shader:
    return Shader(entry_point(spirv, entry), dict(constants), folder, known)
