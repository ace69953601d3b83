"""Control and memory barriers."""

import functools
import operator
from collections.abc import Sequence

from uvkbench.emulator.advice import ADVICE
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.ordering import LEVEL_OF_SCOPE, SUBGROUP, WORKGROUP
from uvkbench.emulator.steps import Arrival, Builder, Pauses, Step
from uvkbench.model.faults import Kind
from uvkbench.shader.module import Instruction

# The semantics of `barrier()`: AcquireRelease and WorkgroupMemory.
_ORDERS_SHARED = 0x108


def order_of(context: Context, scope: int, semantics: int) -> tuple[int, int]:
    """The level and the semantics of a barrier or an atomic."""
    level = LEVEL_OF_SCOPE.get(context.integer(scope))
    return (SUBGROUP, 0) if level is None else (level, context.integer(semantics))


def meet(batch: Batch, arrivals: Sequence[Arrival], everyone: Mask) -> None:
    """Let the lanes that wait at workgroup barriers go on. `everyone` has all lanes of their workgroups."""
    for site, order in {one.site: one.order for one in arrivals}.items():
        mask = functools.reduce(operator.or_, (one.mask for one in arrivals if one.site is site))
        if mask.count < everyone.count:
            _require_whole_workgroups(batch, site, mask, everyone)
        _pass(batch, Arrival(site, mask, order), WORKGROUP)


def _pass(batch: Batch, arrival: Arrival, level: int) -> None:
    site, mask, order = arrival
    batch.ordering.release(site, mask, *order)
    batch.ordering.meet(site, mask, level)
    batch.ordering.acquire(mask, *order)


def _memory_barrier(context: Context, found: Instruction) -> Step:
    order = order_of(context, *found.operands)

    def fence(batch: Batch) -> None:
        batch.ordering.release(found, batch.mask, *order)
        batch.ordering.acquire(batch.mask, *order)

    return fence


def _control_barrier(context: Context, found: Instruction) -> Step:
    order = order_of(context, *found.operands[1:])
    # With shared blocks, Vulkan's conformance tests expect even a barrier with no semantics to order shared memory.
    if not order[1] and context.shared_blocks and not context.entry.has_vulkan_model:
        order = WORKGROUP, _ORDERS_SHARED

    def wait(batch: Batch) -> Pauses:
        return (Arrival(found, batch.mask, order),)

    # A subgroup's barrier is for its active lanes only.
    if LEVEL_OF_SCOPE.get(context.integer(found.operands[0]), SUBGROUP) == SUBGROUP:
        return lambda batch: _pass(batch, Arrival(found, batch.mask, order), SUBGROUP)
    return wait


def _require_whole_workgroups(batch: Batch, site: Instruction, mask: Mask, everyone: Mask) -> None:
    layout = batch.layout
    arrived = mask.bits.reshape(-1, layout.stride).sum(axis=1)
    split = ((arrived > 0) & (arrived < layout.invocations))[batch.workgroup]
    if (present := mask.first(split)) is not None:
        absent = everyone.first(split & ~mask.bits) or 0
        count = f"{arrived[batch.workgroup[present]]} of {layout.invocations} invocations reach this barrier"
        example = f"{batch.describe(present)} does, and {batch.describe(absent)} does not"
        batch.report(Kind.BARRIER, site, f"only {count}: {example}. {ADVICE[Kind.BARRIER]}")


BUILDERS: dict[str, Builder] = {"MemoryBarrier": _memory_barrier, "ControlBarrier": _control_barrier}
