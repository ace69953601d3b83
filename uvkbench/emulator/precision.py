"""The least range and precision that Vulkan allows: `mediump` in 16 bits, and built-in functions from formulas."""

from functools import partial

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.steps import Pauses, Step
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation import algebra
from uvkbench.shader.evaluation.values import (
    Function,
    Lanes,
    Value,
    each,
    merge,
    origin_of,
    plain,
    signed,
    stripped,
    unsigned,
)
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Repeated, Scalar


def _sinh(x: Lanes) -> Lanes:
    return (np.exp(x) - np.exp(-x)) * 0.5


def _cosh(x: Lanes) -> Lanes:
    return (np.exp(x) + np.exp(-x)) * 0.5


def _inverse_sqrt(x: Lanes) -> Lanes:
    return (1 / np.sqrt(x.astype(np.float64))).astype(x.dtype)


def _normalize(vector: Value) -> Value:
    return each(lambda part, scale: part * scale, vector, _inverse_sqrt(algebra.dot(vector, vector)))


# From Vulkan's table of precisions, where they differ from how the emulator usually computes.
_FORMULAS: dict[str, Function] = {
    "Sinh": _sinh,
    "Cosh": _cosh,
    "Tanh": lambda x: _sinh(x) / _cosh(x),
    "Asinh": lambda x: np.log(x + np.sqrt(x * x + 1)),
    "Acosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
    "Atanh": lambda x: np.log((1 + x) / (1 - x)) * 0.5,
    "Tan": lambda x: np.sin(x) / np.cos(x),
    "Asin": lambda x: np.arctan2(x, np.sqrt(1 - x * x)),
    "Acos": lambda x: np.arctan2(np.sqrt(1 - x * x), x),
    "Pow": lambda x, y: np.exp2(y * np.log2(x)),
    "Sqrt": lambda x: 1 / _inverse_sqrt(x),
    "Fma": lambda x, y, z: x * y + z,
    "FMod": lambda x, y: x - y * np.floor(x / y),
    "FRem": lambda x, y: x - y * np.trunc(x / y),
    # A half may round either way.
    "Round": lambda x: np.copysign(np.floor(abs(x)) + (abs(x) % 1 >= 0.5), x),
}
_NARROWINGS: dict[str, Function] = {
    "f32": lambda x: x.astype(np.float16).astype(np.float32),
    "i32": lambda x: unsigned(signed(x).astype(np.int16).astype(np.int32)),
    "u32": lambda x: x & 0xFFFF,
}


def loosened(context: Context, found: Instruction, step: Step) -> Step:
    """The instruction's step, which also works out the least precise result if a GPU may give another.

    Where the two results differ, it notes the line as a suspect, and under `lax` it replaces the exact result. It stays
    one step, since the count of steps decides how many schedules a kernel gets, and whether it is too large.
    """
    formula: Function | None = partial(each, _FORMULAS[found.op]) if found.op in _FORMULAS else None
    formula, narrowing = _normalize if found.op == "Normalize" else formula, _narrowing(context, found)
    is_wanted = found.result in context.users or found.result in context.printed
    if not is_wanted or not (formula or narrowing):
        return step

    def loosen(batch: Batch) -> Pauses:
        yield from step(batch) or ()
        values, run = batch.values, batch.run
        # An exact run only has to learn whether a lax one would differ from it at all.
        if not run.settings.lax and run.journal.suspects[Kind.PRECISION]:
            return
        exact = values[found.result]
        loose = formula(*(stripped(values[id_]) for id_ in found.ids)) if formula else stripped(exact)
        loose = each(narrowing, loose) if narrowing else loose
        if (error := _error(batch, exact, loose)) and not run.spares(Kind.PRECISION, found, error) and run.settings.lax:
            values[found.result] = _as_defined_as(exact, loose)

    return loosen


def _narrowing(context: Context, found: Instruction) -> Function | None:
    marked = [found.result, *([context.base(found.operands[0])] if found.op == "Load" else [])]
    if not found.type or not any("RelaxedPrecision" in context.module.decorations(id_) for id_ in marked):
        return None
    type_ = context.type(found.type)
    while isinstance(type_, Repeated):
        type_ = type_.element
    return _NARROWINGS.get(type_.kind) if isinstance(type_, Scalar) else None


def _error(batch: Batch, exact: Value, loose: Value) -> float:
    """The largest relative error in an active lane, and infinity where only one of the two is a finite number."""
    if type(exact) is tuple:
        return max(map(partial(_error, batch), exact, loose), default=0)
    right, found = (batch.mask.pack(one).astype(np.float64) for one in (plain(exact), loose))
    differs = (right != found) & ~(np.isnan(right) & np.isnan(found)) & (batch.mask.pack(origin_of(exact)) == 0)
    return float(np.nan_to_num(abs(found / right - 1)[differs], nan=np.inf).max(initial=0))


def _as_defined_as(exact: Value, loose: Value) -> Value:
    if type(exact) is tuple:
        return tuple(map(_as_defined_as, exact, loose))
    return merge(origin_of(exact) != 0, exact, loose)
