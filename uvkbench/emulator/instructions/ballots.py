"""Ballots: four words with a bit for each lane of a subgroup."""

import functools
from collections.abc import Callable

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.instructions.lanes import folded, own
from uvkbench.emulator.layout import bits_below
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation import bits
from uvkbench.shader.evaluation.values import (
    Lanes,
    Undefined,
    Value,
    extremes,
    origin_of,
    plain,
    stripped,
    where,
    with_origin,
    with_unknown_bits,
)
from uvkbench.shader.module import Instruction


def _ballot(batch: Batch, _: Instruction, predicate: Value) -> Value:
    """Only the bit of a lane whose predicate is undefined is undefined."""
    ballot = _bits_of_lanes(batch, plain(predicate))
    if type(predicate) is not Undefined:
        return ballot
    origin = np.fmax(folded(batch, np.fmax, "Reduce", batch.layout.width, predicate.origin), 0)
    words = zip(ballot, _bits_of_lanes(batch, predicate.origin != 0), strict=True)
    return batch.settled(tuple(with_unknown_bits(word, unknown, origin) for word, unknown in words))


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
    number, text = plain(index), "this line takes bit {} of a ballot, which is past the subgroup's size"
    bit = _of_bits(functools.partial(_bit, number), ballot)
    bit = with_origin(bit, batch.undefined_in(number >= batch.layout.reported, Kind.UNDEFINED, site, text, number))
    return with_origin(bit, origin_of(index))


def _within(ballot: Value, count: Lanes) -> list[Lanes]:
    return [word & mask for word, mask in zip(ballot, bits_below(count), strict=True)]


def _bit_count(batch: Batch, site: Instruction, ballot: Value) -> Value:
    form = site.operands[1]
    count = batch.layout.reported if form == "Reduce" else own(batch) + (form == "InclusiveScan")
    return _of_bits(lambda words: sum(np.bitwise_count(one).astype(np.uint32) for one in _within(words, count)), ballot)


def _find(lowest: bool, batch: Batch, site: Instruction, ballot: Value) -> Value:
    def find(words: Value) -> Lanes:
        number = ~np.uint32(0)
        for place, word in list(enumerate(_within(words, batch.layout.reported)))[:: -1 if lowest else 1]:
            number = where(word != 0, (bits.lowest if lowest else bits.highest)(word) + 32 * place, number)
        return number

    found, text = _of_bits(find, ballot), "this line looks for a set bit in a ballot that has none"
    is_empty = (plain(found) == ~np.uint32(0)) & (origin_of(found) == 0)
    return with_origin(found, batch.undefined_in(is_empty, Kind.UNDEFINED, site, text))


# These take the batch, the instruction and its operands after the scope.
OPERATIONS: dict[str, Callable[..., Value]] = {
    "Ballot": _ballot,
    "InverseBallot": lambda batch, _, ballot: _of_bits(functools.partial(_bit, own(batch)), ballot),
    "BallotBitExtract": _bit_at,
    "BallotBitCount": _bit_count,
    "BallotFindLSB": functools.partial(_find, True),
    "BallotFindMSB": functools.partial(_find, False),
}
