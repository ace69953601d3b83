"""Branches on an undefined condition that only choose between values, as `if (other > best) best = other;` does.

Such a branch is no fault, any more than `max` would be. The lanes try each side up to the merge block, and whatever
differs between the sides becomes undefined. It is a fault only for a lane that comes to an effect on some side, such as
a store to memory.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uvkbench.emulator import flow
from uvkbench.emulator.batch import Batch, Frame, Outcome
from uvkbench.emulator.context import Context
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.steps import Step
from uvkbench.shader.evaluation.values import Lanes, Undefined, Value, either, merge
from uvkbench.shader.module import Instruction

_WITHOUT_RESULT = (
    *("Branch", "BranchConditional", "Switch", "SelectionMerge", "LoopMerge", "Return", "ReturnValue"),
    *("Line", "NoLine", "Nop", "FunctionEnd", "Unreachable"),
)
# Of the instructions with a result, those that do more than compute it.
_EFFECTS = ("Atomic", "Group", "Subgroup")


def mark(context: Context, parameters: Sequence[int], code: Sequence[list[Instruction]], body: flow.Body) -> None:
    """Add the steps that judge undefined conditions to `body`, which is the compiled `code` of a function."""
    blocks = body.blocks
    declared = (found.result for found in code[0] if found.op == "Variable")
    pointers = [id_ for id_ in (*parameters, *declared, *context.variables) if _is_private(context, id_)]
    settling: dict[int, list[Step]] = {}
    for start, block in enumerate(blocks):
        if len(block.targets) > 1 and (stop := _meeting(blocks, start)) is not None:
            selection = _Selection(context, code, blocks, start, stop, pointers, settling.setdefault(stop, []))
            block.may_select = True
            block.steps.append(selection.try_each_way)
            # An inner branch comes later in the code, and is settled sooner.
            for steps in (settling[stop], blocks[stop].steps if stop < len(blocks) else body.ending):
                steps.insert(0, selection.settle)


def _meeting(blocks: Sequence[flow.Block], start: int) -> int | None:
    """Where lanes that part at a branch meet again: a block, or one past the last for the function's end.

    None if the branch decides whether a loop goes on, since an undefined condition could keep it from ending.
    """
    passed: set[int] = set()
    ahead = set(blocks[start].targets)
    while min(ahead) > start:
        if len(ahead) == 1:
            return ahead.pop()
        passed.add(position := min(ahead))
        targets = blocks[position].targets or ([] if blocks[position].end.op == "Unreachable" else [len(blocks)])
        ahead = (ahead | set(targets)) - passed
    return None


class _Selection:
    """One branch, from the block `start` to the block `stop` where its sides meet.

    `pointers` lead to the variables that it could set. `settling` has the steps that end selections at `stop`.
    """

    def __init__(
        self,
        context: Context,
        code: Sequence[list[Instruction]],
        blocks: list[flow.Block],
        start: int,
        stop: int,
        pointers: list[int],
        settling: list[Step],
    ) -> None:
        self._context, self._code, self._blocks, self._start, self._stop = context, code, blocks, start, stop
        self._pointers, self._settling = pointers, settling
        self._branch, self._condition = blocks[start].end, blocks[start].end.operands[0]

    def try_each_way(self, batch: Batch) -> None:
        if type(condition := batch.values[self._condition]) is not Undefined:
            return
        doubted = batch.mask.bits & (condition.origin != 0)
        # An outer branch has tried all that lies ahead of its own lanes.
        for outer in batch.outcomes.values():
            doubted &= ~outer.lanes
        if not doubted.any():
            return
        ways = [self._tried(batch, Mask.of(doubted), target) for target in dict.fromkeys(self._targets)]
        harmless = np.logical_and.reduce([way.lanes for way in ways])
        if (doubted & ~harmless).any():
            batch.defined(condition, self._branch, "branches on", Mask.of(doubted & ~harmless))
        if harmless.any():
            any_of = functools.partial(functools.reduce, functools.partial(either, condition.origin * harmless))
            results = {id_: any_of([way.results[id_] for way in ways]) for id_ in ways[0].results}
            contents = {id_: any_of([way.contents[id_] for way in ways]) for id_ in ways[0].contents}
            batch.outcomes[self._branch] = Outcome(harmless, results, contents)

    def settle(self, batch: Batch) -> None:
        """Give the lanes the outcome of trying each side, in place of what the side that they really took has set."""
        if batch.doubts.pop(self._branch, None) is None or not (outcome := batch.outcomes.pop(self._branch, None)):
            return
        values = batch.values
        for id_, value in outcome.results.items():
            values[id_] = merge(outcome.lanes, value, values[id_])
        for id_, value in outcome.contents.items():
            values[id_][0].value = merge(outcome.lanes, value, values[id_][0].value)

    def _tried(self, batch: Batch, lanes: Mask, target: int) -> Outcome:
        """Send the lanes one way, and then put back all that they changed."""
        before = batch.values, batch.mask, batch.doubts, batch.outcomes, batch.is_rehearsing
        held = {id_: batch.values[id_][0].value for id_ in self._pointers if batch.values[id_]}
        batch.values, batch.mask, batch.doubts, batch.outcomes = list(batch.values), lanes, {}, {}
        batch.is_rehearsing = True
        values, harmless = batch.values, lanes.bits.copy()
        if self._branch.op == "BranchConditional":
            self._assume(values, self._condition, np.bool_(target == self._targets[0]))
        for _ in flow.run(batch, self._way(target, harmless), Frame(lanes.count)):
            pass
        results = {id_: values[id_] for id_ in self._chosen if values[id_] is not None}
        outcome = Outcome(harmless, results, {id_: values[id_][0].value for id_ in held})
        for id_, value in held.items():
            values[id_][0].value = value
        batch.values, batch.mask, batch.doubts, batch.outcomes, batch.is_rehearsing = before
        return outcome

    def _assume(self, values: list[Value], id_: int, truth: Lanes) -> None:
        """Set a condition to what this side implies, since a short-circuited `&&` or `||` has it as its result."""
        values[id_], found = truth, self._context.module.definitions[id_]
        if found.op == "LogicalNot":
            self._assume(values, found.operands[0], ~truth)

    def _way(self, target: int, harmless: Lanes) -> flow.Body:
        """The function from a target to the meeting. A lane that comes to an effect is struck from `harmless`."""

        def strike(batch: Batch) -> None:
            harmless[batch.mask.bits] = False

        leave, jump = replace(self._branch, op="Return"), replace(self._branch, op="Branch")
        blocks = [*self._blocks[: self._stop], flow.Block(self._settling, leave, [], [])]
        blocks[0] = flow.Block([], jump, [target], [], self._blocks[self._start].phis)
        for position in self._with_effects:
            blocks[position] = flow.Block([strike], leave, [], [])
        return flow.Body(blocks, self._settling)

    @property
    def _targets(self) -> list[int]:
        return self._blocks[self._start].targets

    @functools.cached_property
    def _chosen(self) -> list[int]:
        """The ids whose values depend on the way. The value that the function returns goes by the id 0."""
        if self._stop == len(self._code):
            return [0]
        return [found.result for found in self._code[self._stop] if found.op == "Phi"]

    @functools.cached_property
    def _with_effects(self) -> list[int]:
        return [
            position
            for position in range(self._start + 1, self._stop)
            if self._code[position][-1].op == "Unreachable"
            or any(_has_effect(self._context, found) for found in self._code[position])
        ]


def _is_private(context: Context, pointer: int) -> bool:
    return context.storage(pointer) in ("Function", "Private")


def _has_effect(context: Context, instruction: Instruction) -> bool:
    def has_effect(found: Instruction) -> bool:
        if found.op in ("Store", "CopyMemory"):
            return not _is_private(context, found.operands[0])
        if found.op == "ExtInst" and found.operands[1] in ("Modf", "Frexp"):
            return not _is_private(context, found.operands[-1])
        return found.op.startswith(_EFFECTS) if found.result else found.op not in _WITHOUT_RESULT

    is_call = instruction.op == "FunctionCall"
    return any(map(has_effect, context.module.reachable(instruction.operands[0]) if is_call else [instruction]))
