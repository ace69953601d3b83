"""Atomic instructions. Lanes that meet at one address take turns, in the order that the schedule gives."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uvkbench.emulator.access import Access
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions.barriers import order_of
from uvkbench.emulator.instructions.pointers import reached, require_aligned
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import Region
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.arithmetic import on_signed
from uvkbench.shader.evaluation.values import Function, Lanes, Value
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Scalar, dtype_of

# Takes an array, the lanes' indices in it and their operands, and returns what each lane found there.
Update = Callable[..., Lanes]


def _queues(index: Lanes) -> tuple[Lanes, Lanes]:
    """The order that groups the lanes by their address, and each lane's place in the queue for its address."""
    order = index.argsort(kind="stable")
    ordered = index[order]
    return order, np.arange(len(index)) - ordered.searchsorted(ordered)


def _combine(function: Function, array: Lanes, index: Lanes, operand: Lanes) -> Lanes:
    """Apply an associative atomic by a scan along each address's queue. Returns what each lane found."""
    order, place = _queues(index)
    index, running, distance = index[order], operand[order], 1
    while len(behind := (place >= distance).nonzero()[0]):
        running[behind] = function(running[behind - distance], running[behind])
        distance *= 2
    before = array[index]
    after = function(before, running)
    array[index] = after
    found = np.empty_like(before)
    before[1:] = np.where(place[1:] == 0, before[1:], after[:-1])
    found[order] = before
    return found


def _add_floats(array: Lanes, index: Lanes, operand: Lanes) -> Lanes:
    """Add lane by lane, since a scan would round differently from every order that a GPU could take."""
    found = np.empty_like(operand)
    for lane, address in enumerate(index):
        found[lane] = array[address]
        array[address] += operand[lane]
    return found


def _compare_exchange(array: Lanes, index: Lanes, operand: Lanes, expected: Lanes) -> Lanes:
    """In each round, the lanes that would fail do so, and then one lane at each address succeeds."""
    found, waiting = np.empty_like(operand), np.arange(len(index))
    while len(waiting):
        found[waiting] = array[index[waiting]]
        waiting = waiting[(found[waiting] == expected[waiting]) & (operand[waiting] != expected[waiting])]
        _, firsts = np.unique(index[waiting], return_index=True)
        array[index[waiting[firsts]]] = operand[waiting[firsts]]
        waiting = np.delete(waiting, firsts)
    return found


def _add(array: Lanes, index: Lanes, amount: Lanes) -> Lanes:
    return _combine(np.add, array, index, amount)


_UPDATES: dict[str, Update] = {
    "AtomicLoad": lambda array, index: array[index],
    **dict.fromkeys(("AtomicStore", "AtomicExchange"), partial(_combine, lambda _, new: new)),
    "AtomicCompareExchange": _compare_exchange,
    "AtomicIAdd": _add,
    "AtomicISub": lambda array, index, amount: _add(array, index, -amount),
    "AtomicIIncrement": lambda array, index: _add(array, index, np.ones(len(index), array.dtype)),
    "AtomicIDecrement": lambda array, index: _add(array, index, -np.ones(len(index), array.dtype)),
    **dict.fromkeys(("AtomicUMin", "AtomicFMinEXT"), partial(_combine, np.fmin)),
    **dict.fromkeys(("AtomicUMax", "AtomicFMaxEXT"), partial(_combine, np.fmax)),
    "AtomicSMin": partial(_combine, on_signed(np.minimum)),
    "AtomicSMax": partial(_combine, on_signed(np.maximum)),
    "AtomicAnd": partial(_combine, np.bitwise_and),
    "AtomicOr": partial(_combine, np.bitwise_or),
    "AtomicXor": partial(_combine, np.bitwise_xor),
    "AtomicFAddEXT": _add_floats,
}


def _atomic(context: Context, found: Instruction) -> Step:
    pointer, scope, semantics, *operands = found.operands
    type_, update = context.pointee(pointer), _UPDATES[found.op]
    if not isinstance(type_, Scalar):
        raise lacks(f"Op{found.op} on a vector")
    if found.op == "AtomicCompareExchange":
        operands = operands[1:]
    alignment = dtype_of(type_).itemsize if context.storage(pointer) == "PhysicalStorageBuffer" else 1
    level, order = order_of(context, scope, semantics)
    is_used, writes = found.result in context.users, found.op != "AtomicLoad"
    replaces = found.op in ("AtomicStore", "AtomicExchange")
    is_wanted = is_used or found.result in context.printed
    reads = is_wanted or not replaces
    commutes = not (is_used or replaces or found.op in ("AtomicCompareExchange", "AtomicFAddEXT"))
    verb = f"atomically {'updates' if reads and writes else 'reads' if reads else 'writes'}"

    def run(batch: Batch) -> None:
        mask, ordering, given = batch.mask, batch.ordering, [batch.values[operand] for operand in operands]

        def apply(lanes: Mask, region: Region, offset: Lanes) -> Value:
            # The order cannot matter while a memory gets only one operation, which commutes and whose result is unused.
            region.memory.atomics.add(found.op)
            if not commutes or len(region.memory.atomics) > 1:
                batch.run.spares(Kind.SCHEDULE, found, 2 if is_used else 1 if replaces else 0)
            require_aligned(batch, found, lanes, region, offset, alignment)
            access = Access(batch, found, lanes, region, offset, dtype_of(type_), verb)
            return access.update(update, given, reads=reads, writes=writes, replaces=replaces)

        ordering.release(found, mask, level, order)
        result = reached(batch, found, batch.values[pointer], verb, type_, apply)
        if writes:
            ordering.publish(mask, level)
        if is_wanted:
            batch.values[found.result] = result
        if is_used:
            ordering.observe(mask)
            ordering.acquire(mask, level, order)

    return run


BUILDERS: dict[str, Builder] = dict.fromkeys(_UPDATES, _atomic)
