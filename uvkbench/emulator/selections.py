"""Branches that only choose between values, as `if (other > best) best = other;` does.

On an undefined condition such a branch is no fault, any more than `max` would be: what it sets becomes undefined.
"""

from collections.abc import Sequence

from uvkbench.emulator import flow
from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions import variables
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import with_origin

_CHAINS = ("AccessChain", "InBoundsAccessChain", "CopyObject")
_BRANCHES = ("Branch", "BranchConditional", "Switch", "SelectionMerge")
# Of the instructions with a result, those that do more than compute it.
_EFFECTS = ("FunctionCall", "Atomic", "Group", "Subgroup")


def mark(context: Context, code: dict[int, list[Instruction]], labels: Sequence[int], blocks: list[flow.Block]) -> None:
    """`blocks` are the compiled `code` of a function, in the order of `labels`."""
    for start, label in enumerate(labels):
        if not (declared := flow.merge_of(code[label])) or declared.op != "SelectionMerge":
            continue
        stop = labels.index(declared.operands[0])
        inside = [found for one in labels[start + 1 : stop] for found in code[one]]
        stays = all(place < target <= stop for place in range(start, stop) for target in blocks[place].targets)
        phis = [found.result for found in code[labels[stop]] if found.op == "Phi"]
        picks_pointer = any(context.type_of(phi).storage for phi in phis)
        if start < stop and stays and not picks_pointer and all(_has_no_effect(context, found) for found in inside):
            stored = {_base(context, found.operands[0]) for found in inside if found.op == "Store"}
            blocks[start].only_selects = True
            blocks[stop].steps.insert(0, _spread_doubt(blocks[start].end, stored, phis))


def _has_no_effect(context: Context, found: Instruction) -> bool:
    # A load from memory could be out of range on the path that was not taken.
    if found.op in ("Store", "Load"):
        return context.type_of(found.operands[0]).storage in (*variables.STORAGE, "PushConstant")
    if found.op == "ExtInst":
        return found.operands[1] not in ("Modf", "Frexp")
    return found.op in _BRANCHES or (bool(found.result) and not found.op.startswith(_EFFECTS))


def _base(context: Context, pointer: int) -> int:
    while (found := context.definitions[pointer]).op in _CHAINS:
        pointer = found.operands[0]
    return pointer


def _spread_doubt(branch: Instruction, stored: set[int], phis: Sequence[int]) -> Step:
    def spread(batch: Batch) -> None:
        if (origin := batch.doubts.pop(branch, None)) is None:
            return
        for variable in (batch.values[pointer][0] for pointer in stored):
            variable.value = with_origin(variable.value, origin)
        for phi in phis:
            batch.values[phi] = with_origin(batch.values[phi], origin)

    return spread
