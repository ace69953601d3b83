"""Subgroup operations. They see a scalar as a table with a row for each subgroup."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.layout import bits_below
from uvkbench.emulator.refusals import lacks
from uvkbench.model.errors import ShaderError
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation import bits
from uvkbench.shader.evaluation.values import (
    SIGNED,
    Lanes,
    Undefined,
    Value,
    each,
    extremes,
    origin_of,
    plain,
    scalars,
    stripped,
    where,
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
    **dict.fromkeys(("Broadcast", "Shuffle"), lambda own, given, size: given + 0 * own),
    "ShuffleXor": lambda own, given, size: own ^ given,
    "ShuffleUp": lambda own, given, size: own - given,
    "ShuffleDown": lambda own, given, size: own + given,
    "QuadBroadcast": lambda own, given, size: np.where(given < 4, (own & ~3) + given, -1),
    "QuadSwap": lambda own, given, size: own ^ given + 1,
    "RotateKHR": lambda own, given, size: own & -size | own + given & size - 1,
}


def _own(batch: Batch) -> Lanes:
    return batch.lanes & batch.layout.width - 1


def _leader(batch: Batch) -> Lanes:
    width = batch.layout.width
    return batch.mask.bits.reshape(-1, width).argmax(axis=1).repeat(width)


def _origin(batch: Batch, site: Instruction, kind: Kind, text: str, lanes: Lanes, detail: Lanes = None) -> Lanes:
    if batch.mask.first(lanes) is None:
        return np.int64(0)
    return batch.run.shader.cause(site, kind, text).origin(lanes & batch.mask.bits, detail)


def _in_clusters(batch: Batch, site: Instruction, size: int, value: Value) -> Value:
    if size <= batch.layout.reported:
        return value
    text = f"it works on clusters of {size} lanes, which is more than the subgroup has"
    return with_origin(value, _origin(batch, site, Kind.INACTIVE_LANE, text, np.True_))


def _identity(fold: Any, dtype: Any) -> Lanes:
    if fold in (np.fmin, np.fmax):
        low, high = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return dtype.type(high if fold is np.fmin else low)
    return ~dtype.type(0) if fold is np.bitwise_and else dtype.type(fold is np.multiply)


def _folded(batch: Batch, fold: Any, form: str, size: int, value: Value) -> Value:
    if type(value) is tuple:
        return tuple(_folded(batch, fold, form, size, part) for part in value)
    if type(value) is Undefined:
        origin = np.fmax(_folded(batch, np.fmax, form, size, value.origin), 0)
        return with_origin(_folded(batch, fold, form, size, value.value), origin)
    identity = _identity(fold, value.dtype)
    # fmin and fmax pass over a NaN, and give one only if there is nothing else.
    neutral = value.dtype.type(np.nan) if value.dtype.kind == "f" and fold in (np.fmin, np.fmax) else identity
    rows = np.where(batch.mask.bits, value, neutral).reshape(-1, size)
    if form.endswith("Reduce"):
        return fold.reduce(rows, axis=1, dtype=rows.dtype).repeat(size)
    rows = fold.accumulate(rows, axis=1, dtype=rows.dtype).reshape(-1)
    return rows if form == "InclusiveScan" else np.where(_own(batch) <= _leader(batch), identity, np.roll(rows, 1))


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
        raise lacks(f"clusters of {size}, which is no power of two")
    working = SIGNED[dtype.itemsize] if name in ("SMin", "SMax") else dtype

    def run(batch: Batch) -> None:
        layout, value = batch.layout, _viewed(batch.values[operand], working)
        value = _viewed(_folded(batch, _FOLDS[name], form, min(size or layout.width, layout.width), value), dtype)
        if name in ("FMin", "FMax"):
            text = "a subgroup's minimum or maximum is given nothing but NaNs"
            value = each(
                lambda one: with_origin(one, _origin(batch, found, Kind.UNDEFINED, text, np.isnan(one))), value
            )
        value = _in_clusters(batch, found, size, value)
        batch.values[found.result] = value

    return run


def _gathered(value: Value, index: Lanes) -> Value:
    if type(value) is tuple:
        return tuple(_gathered(part, index) for part in value)
    if type(value) is Undefined:
        known = None if value.known is None else _gathered(value.known, index)
        return Undefined(_gathered(value.value, index), _gathered(value.origin, index), known)
    return value.take(index) if value.ndim else value


def _from_lane(batch: Batch, site: Instruction, value: Value, source: Lanes) -> Value:
    own = _own(batch)
    inside = (source >= 0) & (source < batch.layout.width)
    index = batch.lanes - batch.first + (source - own) * inside
    missing = batch.mask.bits & ~(inside & batch.mask.bits.take(index))
    value = _gathered(value, index)
    text = "it reads lane {} of its subgroup, which is not active"
    return with_origin(value, _origin(batch, site, Kind.INACTIVE_LANE, text, missing, source))


def _shuffle(context: Context, found: Instruction) -> Step:
    _, operand, argument, *cluster = found.operands
    source_of, size = _SOURCES[_name(found)], context.integer(cluster[0]) if cluster else 0

    def run(batch: Batch) -> None:
        given = batch.values[argument]
        source = source_of(_own(batch), plain(given).astype(np.int64), size or batch.layout.reported)
        value = _from_lane(batch, found, batch.values[operand], source)
        batch.values[found.result] = with_origin(_in_clusters(batch, found, size, value), origin_of(given))

    return run


def _all_equal(batch: Batch, site: Instruction, value: Value) -> Value:
    firsts = _from_lane(batch, site, value, _leader(batch))
    same = whole(lambda *sides: functools.reduce(operator.and_, map(operator.eq, *map(scalars, sides))), value, firsts)
    return _folded(batch, np.bitwise_and, "Reduce", batch.layout.width, same)


def _ballot(batch: Batch, _: Instruction, predicate: Value) -> Value:
    """Only the bit of a lane whose predicate is undefined is undefined."""
    ballot = _bits_of_lanes(batch, plain(predicate))
    if type(predicate) is not Undefined:
        return ballot
    origin = np.fmax(_folded(batch, np.fmax, "Reduce", batch.layout.width, predicate.origin), 0)
    words = zip(ballot, _bits_of_lanes(batch, predicate.origin != 0), strict=True)
    return batch.settled(tuple(Undefined(word, origin * (unknown != 0), ~unknown) for word, unknown in words))


def _bits_of_lanes(batch: Batch, condition: Lanes) -> Value:
    width = batch.layout.width
    packed = np.packbits((batch.mask.bits & condition).reshape(-1, width), axis=1, bitorder="little")
    words = np.zeros((len(packed), 16), np.uint8)
    words[:, : packed.shape[1]] = packed
    return tuple(
        word.repeat(width) if 32 * number < width else np.uint32(0) for number, word in enumerate(words.view("u4").T)
    )


def _of_bits(function: Callable[[Value], Lanes], ballot: Value) -> Value:
    """The result is undefined where undefined bits of the ballot could change it."""
    origins = [word.origin for word in ballot if type(word) is Undefined]
    if not origins:
        return function(ballot)
    low, high = (function(side) for side in zip(*map(extremes, ballot), strict=True))
    return with_origin(function(stripped(ballot)), functools.reduce(np.maximum, origins) * (low != high))


def _bit(number: Lanes, words: Value) -> Lanes:
    word = where(number < 64, where(number < 32, *words[:2]), where(number < 96, *words[2:]))
    return word >> (number & 31) & 1 != 0


def _bit_at(batch: Batch, site: Instruction, ballot: Value, index: Value) -> Value:
    number, text = plain(index), "it takes bit {} of a ballot, which is past the subgroup's size"
    bit = _of_bits(functools.partial(_bit, number), ballot)
    bit = with_origin(bit, _origin(batch, site, Kind.UNDEFINED, text, number >= batch.layout.reported, number))
    return with_origin(bit, origin_of(index))


def _within(ballot: Value, count: Lanes) -> list[Lanes]:
    return [word & mask for word, mask in zip(ballot, bits_below(count), strict=True)]


def _bit_count(batch: Batch, site: Instruction, ballot: Value) -> Value:
    form = site.operands[1]
    count = batch.layout.reported if form == "Reduce" else _own(batch) + (form == "InclusiveScan")
    return _of_bits(lambda words: sum(np.bitwise_count(one).astype(np.uint32) for one in _within(words, count)), ballot)


def _find(lowest: bool, batch: Batch, site: Instruction, ballot: Value) -> Value:
    def find(words: Value) -> Lanes:
        number = ~np.uint32(0)
        for place, word in list(enumerate(_within(words, batch.layout.reported)))[:: -1 if lowest else 1]:
            number = where(word != 0, (bits.lowest if lowest else bits.highest)(word) + 32 * place, number)
        return number

    found, text = _of_bits(find, ballot), "it seeks a bit in a ballot that has none set"
    is_empty = (plain(found) == ~np.uint32(0)) & (origin_of(found) == 0)
    return with_origin(found, _origin(batch, site, Kind.UNDEFINED, text, is_empty))


# These take the batch, the instruction and its operands after the scope.
_OTHERS: dict[str, Callable[..., Value]] = {
    "Elect": lambda batch, _: _own(batch) == _leader(batch),
    "AllEqual": _all_equal,
    "BroadcastFirst": lambda batch, site, value: _from_lane(batch, site, value, _leader(batch)),
    "Ballot": _ballot,
    "InverseBallot": lambda batch, _, ballot: _of_bits(functools.partial(_bit, _own(batch)), ballot),
    "BallotBitExtract": _bit_at,
    "BallotBitCount": _bit_count,
    "BallotFindLSB": functools.partial(_find, True),
    "BallotFindMSB": functools.partial(_find, False),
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
    """Debian 12's spirv-val does not check the types of these."""
    ids = (found.result, *found.ids[1:])
    types = [context.type_of(id_) if context.module.definitions[id_].type else None for id_ in ids]
    forms = (
        f"{dtype.kind}{dtype.itemsize}x{components(one)}" if one and (dtype := dtype_of(one)) else "?" for one in types
    )
    if not re.fullmatch(_SIGNATURES[_name(found)], " ".join(forms)):
        raise ShaderError(f"{found.place}: Op{found.op} cannot take or give these types")
    return _BY_NAME[_name(found)](context, found)


BUILDERS: dict[str, Builder] = {f"GroupNonUniform{name}": _checked for name in _BY_NAME}
