"""Control and memory barriers."""

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.faults import Kind
from uvkbench.emulator.ordering import LEVEL_OF_SCOPE, SUBGROUP, WORKGROUP
from uvkbench.emulator.parse import Instruction


def order_of(context: Context, scope: int, semantics: int) -> tuple[int, int]:
    """The level and the semantics of a barrier or an atomic."""
    level = LEVEL_OF_SCOPE.get(context.integer(scope))
    return (SUBGROUP, 0) if level is None else (level, context.integer(semantics))


def _memory_barrier(context: Context, found: Instruction) -> Step:
    order = order_of(context, *found.operands)

    def fence(batch: Batch) -> None:
        batch.ordering.release(found, batch.mask, *order)
        batch.ordering.acquire(batch.mask, *order)

    return fence


def _control_barrier(context: Context, found: Instruction) -> Step:
    level = min(LEVEL_OF_SCOPE.get(context.integer(found.operands[0]), SUBGROUP), WORKGROUP)
    order = order_of(context, *found.operands[1:])

    def wait(batch: Batch) -> None:
        # A subgroup's barrier is for its active lanes only.
        if level == WORKGROUP and batch.mask.count < batch.everyone.count:
            _require_whole_workgroups(batch, found)
        batch.ordering.release(found, batch.mask, *order)
        batch.ordering.meet(found, batch.mask, level)
        batch.ordering.acquire(batch.mask, *order)

    return wait


def _require_whole_workgroups(batch: Batch, site: Instruction) -> None:
    layout = batch.layout
    arrived = batch.mask.bits.reshape(-1, layout.stride).sum(axis=1)
    split = ((arrived > 0) & (arrived < layout.invocations))[batch.workgroup]
    if (present := batch.mask.first(split)) is not None:
        absent = batch.everyone.first(split & ~batch.mask.bits) or 0
        count = f"{arrived[batch.workgroup[present]]} of {layout.invocations} invocations reach this barrier"
        batch.report(Kind.BARRIER, site, f"{count}: {batch.describe(present)} does, {batch.describe(absent)} does not")


BUILDERS: dict[str, Builder] = {"MemoryBarrier": _memory_barrier, "ControlBarrier": _control_barrier}
