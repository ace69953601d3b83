"""Finds a loop that never ends by itself: its lanes come back to an earlier state, with memory unchanged."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.visibility import PRIVATE
from uvkbench.model.faults import Fault, Kind
from uvkbench.shader.evaluation.values import Value, plain
from uvkbench.shader.module import Instruction


class Stall(Fault):
    """All lanes that can run are waiting for others."""


class Loop(NamedTuple):
    """`blocks` are positions in its function, and `polls` is whether it can see what other invocations write.

    `state` has the ids on which its branches and its writes depend. A mere count of its trips is not among them.
    """

    blocks: range
    site: Instruction
    state: list[int]
    polls: bool


def loop_of(context: Context, code: Sequence[Sequence[Instruction]], blocks: range) -> Loop:
    # By an id, the instructions in the loop that set it. Those that do more than that are under 0.
    setters: dict[int, list[Instruction]] = {}
    for found in (found for position in blocks for found in code[position]):
        setters.setdefault(_only_sets(context, found), []).append(found)
    state, deciding = set[int](), list[Instruction]()
    # A function that it calls may read any private variable.
    pending = [0, *(id_ for id_ in context.variables if context.storage(id_) == "Private")]
    while pending:
        if (id_ := pending.pop()) not in state:
            state.add(id_)
            deciding += setters.get(id_, ())
            pending += [used for found in setters.get(id_, ()) for used in found.ids]
            if id_ and context.module.definitions[id_].type and context.storage(id_):
                pending.append(context.base(id_))
    polls = any(
        found.op.startswith(("Atomic", "FunctionCall")) or context.reaches.get((found, False), PRIVATE) > PRIVATE
        for found in deciding
    )
    return Loop(blocks, code[blocks.start][-1], sorted(state - {0}), polls)


def _only_sets(context: Context, found: Instruction) -> int:
    if found.op == "Store":
        base = context.module.definitions[context.base(found.operands[0])]
        return base.result if base.op == "Variable" and context.storage(base.result) == "Function" else 0
    stores = found.op == "ExtInst" and found.operands[1] in ("Modf", "Frexp")
    return 0 if stores or found.op.startswith(("Atomic", "FunctionCall")) else found.result


class Watch:
    """The states that the loops of one function call have been in since memory last changed."""

    def __init__(self) -> None:
        self._changes = -1
        # For each state, the barriers that the batch had then passed.
        self._seen: dict[int, int] = {}

    def look(self, batch: Batch, loop: Loop, entered: int, position: int, waiting: Mapping[int, Mask]) -> None:
        """Note the loop's state, and raise a fault if it has been in that state before.

        If a barrier lies between the two, other batches may yet end the loop, so the fault is only left in
        `batch.stall`. `entered` is the step at which the loop began, `position` the block of the active lanes, and
        `waiting` has the other lanes by their block.
        """
        if self._changes != batch.run.changes:
            self._changes, self._seen = batch.run.changes, {}
            return
        lanes = sorted((place, mask.bits.tobytes()) for place, mask in (*waiting.items(), (position, batch.mask)))
        state = hash((loop.blocks, entered, position, *lanes, *(_contents(batch.values[id_]) for id_ in loop.state)))
        if state not in self._seen:
            self._seen[state] = batch.barriers
        elif self._seen[state] == batch.barriers:
            raise _fault(batch, loop)
        else:
            batch.stall = batch.run.changes, _fault(batch, loop)


def _fault(batch: Batch, loop: Loop) -> Fault:
    who = batch.describe(batch.mask.index[0])
    if not loop.polls:
        text = f"{who} repeats this loop forever, with nothing changed, so a GPU would hang. Check the loop's condition"
        return batch.run.fault(Kind.ENDLESS, loop.site.place, text)
    text = (
        f"{who} waits here for a write that no running invocation makes. Vulkan does not promise that another "
        "workgroup, subgroup or lane runs meanwhile, so a GPU may hang. Wait with barrier() inside a workgroup. "
        "Between workgroups, move the rest to a later Dispatch, or wait only for one that is known to have started"
    )
    return Stall(*batch.run.fault(Kind.ENDLESS, loop.site.place, text).args)


def _contents(value: Value) -> Hashable:
    if type(value) is tuple:
        return tuple(map(_contents, value))
    if isinstance(scalar := plain(value), np.ndarray | np.generic):
        return scalar.tobytes()
    # A pointer starts with its variable.
    return value and (id(value), _contents(value.value))
