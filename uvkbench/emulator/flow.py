"""Structured control flow over a batch.

Blocks are put in an order where every construct comes before its merge block. The first block that has lanes waiting
always runs next, so lanes that part at a branch meet again as early as they can.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

from uvkbench.emulator.batch import Batch, Frame
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.stalls import Loop, Watch
from uvkbench.emulator.steps import Arrival, Pauses, Step
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import Undefined, Value, merge
from uvkbench.shader.module import Instruction

# The fewest steps between two looks at whether a loop is stuck.
_LOOK_EVERY = 1000


@dataclass(slots=True)
class Block:
    """`targets` are positions in the function. A switch has its default first, and then one for each of its `cases`."""

    steps: list[Step]
    end: Instruction
    targets: list[int]
    cases: list[int]
    # For each target, its OpPhi results, each paired with the id whose value it takes from this block.
    phis: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    # Whether an undefined condition here is left to `selections`. It is, unless the branch steers a loop.
    may_select: bool = False


@dataclass(slots=True)
class Body:
    """A function's blocks. The `ending` steps run once all lanes have returned, and find the result at the id 0."""

    blocks: list[Block] = field(default_factory=list)
    ending: list[Step] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    # The storage classes that it, or a function that it calls, polls with an atomic in a loop.
    waits: set[str] = field(default_factory=set)


def successors(code: Sequence[Instruction]) -> list[int]:
    end = code[-1]
    return end.ids if end.op == "Branch" else end.ids[1:] if end.op in ("BranchConditional", "Switch") else []


def merge_of(code: Sequence[Instruction]) -> Instruction | None:
    return code[-2] if len(code) > 1 and code[-2].op in ("LoopMerge", "SelectionMerge") else None


def in_order(blocks: dict[int, list[Instruction]]) -> list[int]:
    """The labels in reverse postorder, from a search that visits a construct's merge and continue blocks first."""

    def onward(label: int) -> list[int]:
        declared = merge_of(blocks[label])
        return [*successors(blocks[label]), *reversed(declared.ids if declared else [])]

    entry = next(iter(blocks))
    finished, seen, stack = [], {entry}, [(entry, onward(entry))]
    while stack:
        remaining = stack[-1][1]
        if not remaining:
            finished.append(stack.pop()[0])
        elif (following := remaining.pop()) not in seen:
            seen.add(following)
            stack.append((following, onward(following)))
    return finished[::-1]


def run(batch: Batch, body: Body, frame: Frame) -> Generator[Arrival, None, Value]:
    """Run a function for the active lanes, and return its value."""
    caller, entered, blocks = batch.frame, batch.mask, body.blocks
    batch.frame, result = frame, None
    waiting: dict[int, Mask] = {0: entered}
    # The step at which each block was last reached from before it.
    reached: dict[int, int] = {}
    watch = Watch()
    while waiting:
        position = min(waiting)
        block, batch.mask = blocks[position], waiting.pop(position)
        for step in block.steps:
            if pauses := step(batch):
                yield from pauses
        batch.steps += len(block.steps) + 1
        if batch.steps > batch.look_at:
            headers = [(blocks[one], reached[one]) for one in block.targets if one <= position]
            _stop_at_limit(batch, block, headers)
            if headers:
                for loop in (loop for loop in body.loops if position in loop.blocks):
                    watch.look(batch, loop, reached[loop.blocks.start], position, waiting)
                batch.look_at = min(batch.steps + _LOOK_EVERY + batch.steps // 32, batch.run.settings.step_limit)
        if not block.targets:
            if block.end.op == "ReturnValue":
                value = batch.values[block.end.operands[0]]
                result = value if result is None else merge(batch.mask.bits, value, result)
            elif block.end.op == "Unreachable":
                text = f"{batch.describe(batch.mask.index[0])} reaches code that is marked as unreachable"
                advice = "A GPU may do anything there. End every path through the function with a `return`"
                raise batch.run.fault(Kind.UNDEFINED, block.end.place, f"{text}. {advice}")
            frame.alive -= batch.mask.count
            continue
        for target, mask in _branches(batch, block):
            if target in block.phis:
                _set_phis(batch, block.phis[target], mask)
            if target > position:
                reached[target] = batch.steps
            waiting[target] = waiting[target] | mask if target in waiting else mask
    batch.frame, batch.mask, batch.values[0] = caller, entered, result
    for step in body.ending if batch.doubts else ():
        step(batch)
    return batch.values[0]


def _branches(batch: Batch, block: Block) -> list[tuple[int, Mask]]:
    end, targets = block.end, block.targets
    if end.op == "Branch":
        return [(targets[0], batch.mask)]
    value = batch.values[end.operands[0]]
    if block.may_select and type(value) is Undefined:
        batch.doubts[end], value = value.origin * batch.mask.bits, value.value
    value = batch.defined(value, end, "branches on")
    if end.op == "BranchConditional":
        return [(target, mask) for target, mask in zip(targets, batch.mask.split(value), strict=True) if mask]
    taken, rest = [], batch.mask
    for case, target in zip(block.cases, targets[1:], strict=True):
        matching, others = rest.split(value == case % (1 << 8 * value.itemsize))
        if matching:
            taken.append((target, matching))
        if not others:
            return taken
        rest = others
    return [*taken, (targets[0], rest)]


def _set_phis(batch: Batch, phis: list[tuple[int, int]], mask: Mask) -> None:
    values = batch.values
    for phi, value in [(phi, values[source]) for phi, source in phis]:
        alone = mask.count == batch.frame.alive or values[phi] is None
        values[phi] = value if alone else merge(mask.bits, value, values[phi])


def _stop_at_limit(batch: Batch, block: Block, loops: list[tuple[Block, int]]) -> None:
    """Raise a fault at the step limit. It may run on past it, to blame the endless loop and not a short one inside."""
    limit = batch.run.settings.step_limit
    blamed = next((header for header, start in loops if batch.steps - start > limit // 2), None)
    if batch.steps > (limit if blamed else 2 * limit):
        text = f"{batch.describe(batch.mask.index[0])} is still running after the limit of {limit:,} steps"
        advice = (
            "If this loop never ends, a GPU hangs: check its condition. If it is only long, give a smaller size with "
            "--axis, or raise the limit with --device emulator:N:steps=LIMIT"
        )
        raise batch.run.fault(Kind.ENDLESS, (blamed or block).end.place, f"{text}. {advice}")


def kept_for_inactive_lanes(steps: Sequence[Step], result: int) -> Step:
    """Wrap the steps of a value that is used after its loop, so that lanes which left the loop early keep theirs."""

    def keep(batch: Batch) -> Pauses:
        earlier = batch.values[result]
        for step in steps:
            yield from step(batch) or ()
        if earlier is not None and batch.mask.count < batch.frame.alive:
            batch.values[result] = merge(batch.mask.bits, batch.values[result], earlier)

    return keep
