"""Atomic instructions. Lanes that meet at one address take their turns in order."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.faults import lacks
from uvkbench.emulator.instructions.arithmetic import Function, on_signed
from uvkbench.emulator.instructions.barriers import order_of
from uvkbench.emulator.instructions.pointers import targets
from uvkbench.emulator.memory import Access
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, merge

# Takes an array, the lanes' indices in it and their operands, and returns what each lane found there.
Update = Callable[..., Lanes]


def _queues(index: Lanes) -> tuple[Lanes, Lanes]:
    """The order that puts the lanes of one address together, and each one's place among those."""
    order = np.argsort(index, kind="stable")
    ordered = index[order]
    return order, np.arange(len(index)) - np.searchsorted(ordered, ordered)


def _combine(function: Function, array: Lanes, index: Lanes, operand: Lanes) -> Lanes:
    """A scan along each queue, for an associative function."""
    order, place = _queues(index)
    index, running, distance = index[order], operand[order], 1
    while len(behind := np.flatnonzero(place >= distance)):
        running[behind] = function(running[behind - distance], running[behind])
        distance *= 2
    before = array[index]
    after = function(before, running)
    array[index] = after
    found = np.empty_like(before)
    found[order] = np.where(place == 0, before, np.roll(after, 1))
    return found


def _add_floats(array: Lanes, index: Lanes, operand: Lanes) -> Lanes:
    """One after another, since a scan would round as no order of the additions does."""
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
    if not type_.is_scalar:
        raise lacks(f"Op{found.op} on a vector")
    if found.op == "AtomicCompareExchange":
        operands = operands[1:]
    level, order = order_of(context, scope, semantics)
    is_used, writes = found.result in context.used, found.op != "AtomicLoad"
    reads = is_used or found.op not in ("AtomicStore", "AtomicExchange")
    verb = f"atomically {'updates' if reads and writes else 'reads' if reads else 'writes'}"

    def run(batch: Batch) -> None:
        mask, ordering, result = batch.mask, batch.ordering, None
        given = [batch.defined(batch.values[operand], found, "gives an atomic") for operand in operands]
        ordering.release(found, mask, level, order)
        for lanes, region, offset in targets(batch, found, batch.values[pointer], verb):
            access = Access(batch, found, lanes, region, offset, type_.dtype, verb)
            access.note_atomic(reads=reads, writes=writes)
            index = np.broadcast_to(access.index, lanes.count)
            part = lanes.unpack(update(access.array, index, *map(lanes.pack, given)))
            result = part if result is None else merge(lanes.bits, part, result)
        if writes:
            ordering.publish(mask, level)
        if is_used:
            batch.values[found.result] = result
            ordering.observe(mask)
            ordering.acquire(mask, level, order)

    return run


BUILDERS: dict[str, Builder] = dict.fromkeys(_UPDATES, _atomic)
