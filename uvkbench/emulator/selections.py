"""Branches that only choose between values, as `if (other > best) best = other;` does.

On an undefined condition such a branch is no fault, any more than `max` would be: what it sets becomes undefined.
"""

from collections.abc import Callable, Iterator, Sequence

from uvkbench.emulator import flow
from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import CHAINS, Context
from uvkbench.emulator.instructions import variables
from uvkbench.shader.evaluation.values import Value, plain, with_origin
from uvkbench.shader.module import Instruction

_CONTROL = (
    "Branch",
    "BranchConditional",
    "Switch",
    "SelectionMerge",
    "LoopMerge",
    "Return",
    "ReturnValue",
    "Unreachable",
)
# Of the instructions with a result, those that do more than compute it.
_EFFECTS = ("Atomic", "Group", "Subgroup", "ImageRead", "ImageFetch")


def mark(context: Context, code: Sequence[list[Instruction]], blocks: list[flow.Block], ending: list[Step]) -> None:
    """`blocks` are the compiled `code` of a function, and `ending` the steps to run as it returns."""
    for start, block in enumerate(blocks):
        if len(block.targets) < 2 or not (parted := _parted(blocks, start)):
            continue
        positions, stop = parted
        inside = [found for position in positions for found in code[position]]
        if not all(_has_no_effect(context, found) for found in inside):
            continue
        # The value that the function returns goes by the id 0.
        chosen = [found.result for found in code[stop] if found.op == "Phi"] if stop < len(code) else [0]
        if not any(id_ and context.storage(id_) for id_ in chosen):
            block.only_selects = True
            spread = _spread_doubt(block.end, _stored(context, inside), chosen)
            (blocks[stop].steps if stop < len(code) else ending).insert(0, spread)


def _parted(blocks: Sequence[flow.Block], start: int) -> tuple[list[int], int] | None:
    """The blocks in which lanes that part at a branch may be before they meet again, and where they meet.

    None if the branch decides whether a loop goes on, since an undefined condition could keep it from ending.
    """
    inside: list[int] = []
    ahead = set(blocks[start].targets)
    while min(ahead) > start:
        if len(ahead) == 1:
            return inside, ahead.pop()
        inside.append(position := min(ahead))
        targets = blocks[position].targets or ([] if blocks[position].end.op == "Unreachable" else [len(blocks)])
        ahead = ahead - {position} | set(targets) - set(inside)
    return None


def _with_callees(context: Context, code: Sequence[Instruction]) -> Iterator[Instruction]:
    for found in code:
        yield from context.module.reachable(found.operands[0]) if found.op == "FunctionCall" else (found,)


def _has_no_effect(context: Context, instruction: Instruction) -> bool:
    def is_harmless(found: Instruction) -> bool:
        if found.op in ("Store", "CopyMemory") or (found.op == "ExtInst" and found.operands[1] in ("Modf", "Frexp")):
            pointers = [id_ for id_ in found.ids if context.module.definitions[id_].type and context.storage(id_)]
            return all(context.storage(pointer) in variables.STORAGE for pointer in pointers)
        if found.op == "Load" and context.storage(found.operands[0]) not in (*variables.STORAGE, "PushConstant"):
            # One by an index could be out of range on the path that was not taken.
            *chains, base = context.lineage(found.operands[0])
            indices = (index for chain in chains for index in chain.operands[1:])
            return base.op == "Variable" and all(map(context.is_constant, indices))
        is_note = found.op in ("Line", "NoLine", "FunctionEnd", *_CONTROL)
        return is_note or (bool(found.result) and not found.op.startswith(_EFFECTS))

    return all(map(is_harmless, _with_callees(context, [instruction])))


# Gives a pointer, or None if it has no value yet.
_Pointer = Callable[[Batch], Value]


def _stored(context: Context, inside: Sequence[Instruction]) -> list[_Pointer]:
    """What the code may set, itself or through a function that it calls."""
    calls = [found for found in inside if found.op == "FunctionCall"]
    pointers = {found.operands[0] for found in inside if found.op in ("Store", "CopyMemory")}
    pointers |= {
        found.operands[-1] for found in inside if found.op == "ExtInst" and found.operands[1] in ("Modf", "Frexp")
    }
    called = [found for found in _with_callees(context, calls) if found.op in ("Store", "CopyMemory")]
    bases = {context.base(found.operands[0]) for found in called}
    if any(context.module.definitions[base].op == "FunctionParameter" for base in bases):
        pointers |= {
            id_ for call in calls for id_ in call.operands[1:] if context.storage(id_) in ("Function", "Private")
        }
    pointers |= bases & context.variables.keys()
    changing = {context.base(pointer) for pointer in pointers} | {found.result for found in inside}
    return [_as_far_as_fixed(context, pointer, changing) for pointer in sorted(pointers)]


def _as_far_as_fixed(context: Context, pointer: int, changing: set[int]) -> _Pointer:
    """The pointer up to its first index that cannot be told without running the code."""
    *chains, base = context.lineage(pointer)
    getters: list[Callable[[Batch], Value]] = []
    for index in (index for chain in reversed(chains) if chain.op in CHAINS for index in chain.operands[1:]):
        found = context.module.definitions[index]
        source = context.module.definitions[found.operands[0]] if found.op == "Load" else found
        if index not in changing:
            getters.append(lambda batch, id_=index: batch.values[id_])  # type: ignore[misc]
        elif source.op == "Variable" and source.result not in changing and source.operands[0] == "Function":
            getters.append(lambda batch, id_=source.result: batch.values[id_][0].value)  # type: ignore[misc]
        else:
            break
    return lambda batch: (*batch.values[base.result], *(plain(get(batch)) for get in getters))


def _spread_doubt(branch: Instruction, stored: Sequence[_Pointer], chosen: Sequence[int]) -> Step:
    def spread(batch: Batch) -> None:
        if (origin := batch.doubts.pop(branch, None)) is None:
            return
        for pointer in stored:
            variable, *indices = pointer(batch)
            variable.value = _doubted(variable.value, indices, origin)
        for id_ in chosen:
            batch.values[id_] = (
                batch.values[id_] if batch.values[id_] is None else with_origin(batch.values[id_], origin)
            )

    return spread


def _doubted(value: Value, indices: Sequence[Value], origin: Value) -> Value:
    if not indices or not origin.any():
        return with_origin(value, origin)
    return tuple(_doubted(part, indices[1:], origin * (indices[0] == number)) for number, part in enumerate(value))
