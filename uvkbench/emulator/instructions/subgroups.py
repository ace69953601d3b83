"""Subgroup operations."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions import ballots
from uvkbench.emulator.instructions.lanes import folded, from_lane, leader, own
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.model.errors import ShaderError
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import (
    SIGNED,
    Lanes,
    Value,
    each,
    origin_of,
    plain,
    scalars,
    whole,
    with_origin,
)
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import components, dtype_of

_FORMS = ("Reduce", "InclusiveScan", "ExclusiveScan", "ClusteredReduce")
_FOLDS: dict[str, Any] = {
    **dict.fromkeys(("IAdd", "FAdd"), np.add),
    **dict.fromkeys(("IMul", "FMul"), np.multiply),
    **dict.fromkeys(("SMin", "UMin", "FMin"), np.fmin),
    **dict.fromkeys(("SMax", "UMax", "FMax"), np.fmax),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd", "All"), np.bitwise_and),
    **dict.fromkeys(("BitwiseOr", "LogicalOr", "Any"), np.bitwise_or),
    **dict.fromkeys(("BitwiseXor", "LogicalXor"), np.bitwise_xor),
}
# The lane to read, from a lane's own number, the operand, and the size of the subgroup or cluster.
_SOURCES: dict[str, Callable[[Lanes, Lanes, int], Lanes]] = {
    **dict.fromkeys(("Broadcast", "Shuffle"), lambda lane, given, size: given + 0 * lane),
    "ShuffleXor": lambda lane, given, size: lane ^ given,
    "ShuffleUp": lambda lane, given, size: lane - given,
    "ShuffleDown": lambda lane, given, size: lane + given,
    "QuadBroadcast": lambda lane, given, size: np.where(given < 4, (lane & ~3) + given, -1),
    "QuadSwap": lambda lane, given, size: lane ^ given + 1,
    "RotateKHR": lambda lane, given, size: lane & -size | lane + given & size - 1,
}


def _in_clusters(batch: Batch, site: Instruction, size: int, value: Value) -> Value:
    if size <= batch.layout.reported:
        return value
    text = f"this line works on clusters of {size} lanes, which is more than the subgroup has"
    return with_origin(value, batch.undefined_in(np.True_, Kind.INACTIVE_LANE, site, text))


def _viewed(value: Value, dtype: Any) -> Value:
    if type(value) is tuple:
        return tuple(_viewed(part, dtype) for part in value)
    return with_origin(plain(value).view(dtype), origin_of(value))


def _arithmetic(context: Context, found: Instruction) -> Step:
    name, dtype = _name(found), context.dtype(found)
    _, form, operand, *cluster = (0, "Reduce", found.operands[1]) if name in ("All", "Any") else found.operands
    if form not in _FORMS:
        raise lacks(f"the group operation {form}")
    size = max(context.integer(cluster[0]), 1) if cluster else 0
    if size & size - 1:
        raise lacks(f"clusters of {size}, which is not a power of two")
    working = SIGNED[dtype.itemsize] if name in ("SMin", "SMax") else dtype

    def run(batch: Batch) -> None:
        layout, value = batch.layout, _viewed(batch.values[operand], working)
        value = _viewed(folded(batch, _FOLDS[name], form, min(size or layout.width, layout.width), value), dtype)
        if name in ("FMin", "FMax"):
            text = "a subgroup's minimum or maximum is given nothing but NaNs"
            value = each(
                lambda one: with_origin(one, batch.undefined_in(np.isnan(one), Kind.UNDEFINED, found, text)), value
            )
        value = _in_clusters(batch, found, size, value)
        batch.values[found.result] = value

    return run


def _shuffle(context: Context, found: Instruction) -> Step:
    _, operand, argument, *cluster = found.operands
    source_of, size = _SOURCES[_name(found)], context.integer(cluster[0]) if cluster else 0

    def run(batch: Batch) -> None:
        given = batch.values[argument]
        source = source_of(own(batch), plain(given).astype(np.int64), size or batch.layout.reported)
        value = from_lane(batch, found, batch.values[operand], source)
        batch.values[found.result] = with_origin(_in_clusters(batch, found, size, value), origin_of(given))

    return run


def _all_equal(batch: Batch, site: Instruction, value: Value) -> Value:
    firsts = from_lane(batch, site, value, leader(batch))
    same = whole(lambda *sides: functools.reduce(operator.and_, map(operator.eq, *map(scalars, sides))), value, firsts)
    return folded(batch, np.bitwise_and, "Reduce", batch.layout.width, same)


# These take the batch, the instruction and its operands after the scope.
_OTHERS: dict[str, Callable[..., Value]] = {
    "Elect": lambda batch, _: own(batch) == leader(batch),
    "AllEqual": _all_equal,
    "BroadcastFirst": lambda batch, site, value: from_lane(batch, site, value, leader(batch)),
    **ballots.OPERATIONS,
}


def _other(_: Context, found: Instruction) -> Step:
    function, operands = _OTHERS[_name(found)], found.ids[1:]

    def run(batch: Batch) -> None:
        batch.values[found.result] = function(batch, found, *[batch.values[operand] for operand in operands])

    return run


def _name(found: Instruction) -> str:
    return found.op.removeprefix("GroupNonUniform")


_BY_NAME: dict[str, Builder] = {
    **dict.fromkeys(_FOLDS, _arithmetic),
    **dict.fromkeys(_SOURCES, _shuffle),
    **dict.fromkeys(_OTHERS, _other),
}
# The types of the result and of the operands after the scope, each as its kind, bytes and components.
_BOOL, _WORD, _BALLOT, _INTEGER = "b1x0", "u4x0", "u4x4", "u.x0"
_SIGNATURES = {
    **{name: rf"({'f' if name[0] == 'F' else 'b' if name[0] in 'LA' else 'u'}...) \1( {_INTEGER})?" for name in _FOLDS},
    **dict.fromkeys(_SOURCES, rf"(....) \1( {_INTEGER})+"),
    "Elect": _BOOL,
    "AllEqual": f"{_BOOL} ....",
    "BroadcastFirst": r"(....) \1",
    "Ballot": f"{_BALLOT} {_BOOL}",
    "InverseBallot": f"{_BOOL} {_BALLOT}",
    "BallotBitExtract": f"{_BOOL} {_BALLOT} {_INTEGER}",
    **dict.fromkeys(("BallotBitCount", "BallotFindLSB", "BallotFindMSB"), f"{_WORD} {_BALLOT}"),
}


def _checked(context: Context, found: Instruction) -> Step:
    """Build the step after checking the instruction's types, which the spirv-val of Debian 12 does not do."""
    ids = (found.result, *found.ids[1:])
    types = [context.type_of(id_) if context.module.definitions[id_].type else None for id_ in ids]
    forms = (
        f"{dtype.kind}{dtype.itemsize}x{components(one)}" if one and (dtype := dtype_of(one)) else "?" for one in types
    )
    if not re.fullmatch(_SIGNATURES[_name(found)], " ".join(forms)):
        raise ShaderError(f"{found.place}: Op{found.op} cannot take or give these types")
    return _BY_NAME[_name(found)](context, found)


BUILDERS: dict[str, Builder] = {f"GroupNonUniform{name}": _checked for name in _BY_NAME}
