"""Moving and combining values across a subgroup. The lanes are seen as a table with a row for each subgroup."""

from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import (
    Lanes,
    Undefined,
    Value,
    extremes,
    with_origin,
)
from uvkbench.shader.module import Instruction


def own(batch: Batch) -> Lanes:
    """Each lane's number in its subgroup."""
    return batch.lanes & batch.layout.width - 1


def leader(batch: Batch) -> Lanes:
    """The number of the first active lane in each lane's subgroup."""
    width = batch.layout.width
    return batch.mask.bits.reshape(-1, width).argmax(axis=1).repeat(width)


def _identity(fold: Any, dtype: Any) -> Lanes:
    if fold in (np.fmin, np.fmax):
        low, high = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return dtype.type(high if fold is np.fmin else low)
    return ~dtype.type(0) if fold is np.bitwise_and else dtype.type(fold is np.multiply)


def folded(batch: Batch, fold: Any, form: str, size: int, value: Value) -> Value:
    if type(value) is tuple:
        return tuple(folded(batch, fold, form, size, part) for part in value)
    if type(value) is Undefined:
        origin = np.fmax(folded(batch, np.fmax, form, size, value.origin), 0)
        result = folded(batch, fold, form, size, value.value)
        if result.dtype.kind == "b" and fold is not np.bitwise_xor:
            # One defined lane can decide a vote, as one side decides `&&` and `||`.
            low, high = (folded(batch, fold, form, size, side) for side in extremes(value))
            origin = origin * (low != high)
        return with_origin(result, origin)
    identity = _identity(fold, value.dtype)
    # fmin and fmax pass over a NaN, and give one only if there is nothing else.
    neutral = value.dtype.type(np.nan) if value.dtype.kind == "f" and fold in (np.fmin, np.fmax) else identity
    rows = np.where(batch.mask.bits, value, neutral).reshape(-1, size)
    if form.endswith("Reduce"):
        return fold.reduce(rows, axis=1, dtype=rows.dtype).repeat(size)
    rows = fold.accumulate(rows, axis=1, dtype=rows.dtype).reshape(-1)
    return rows if form == "InclusiveScan" else np.where(own(batch) <= leader(batch), identity, np.roll(rows, 1))


def _gathered(value: Value, index: Lanes) -> Value:
    if type(value) is tuple:
        return tuple(_gathered(part, index) for part in value)
    if type(value) is Undefined:
        known = None if value.known is None else _gathered(value.known, index)
        return Undefined(_gathered(value.value, index), _gathered(value.origin, index), known)
    return value.take(index) if value.ndim else value


def from_lane(batch: Batch, site: Instruction, value: Value, source: Lanes) -> Value:
    inside = (source >= 0) & (source < batch.layout.width)
    index = batch.lanes - batch.first + (source - own(batch)) * inside
    missing = batch.mask.bits & ~(inside & batch.mask.bits.take(index))
    value = _gathered(value, index)
    text = "this line reads lane {} of its subgroup, which is not active"
    return with_origin(value, batch.undefined_in(missing, Kind.INACTIVE_LANE, site, text, source))
