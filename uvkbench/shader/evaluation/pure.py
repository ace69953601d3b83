"""Turns an instruction whose result depends only on its operands into a Python function of their values."""

import functools
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation import algebra, arithmetic, bits, domains, extended
from uvkbench.shader.evaluation.causes import POISON, Cause
from uvkbench.shader.evaluation.values import (
    JUNK,
    Function,
    Lanes,
    Undefined,
    Value,
    componentwise,
    each,
    either,
    extremes,
    filled,
    merge,
    origin_of,
    plain,
    unknown_bits,
    where,
    whole,
    with_origin,
    with_unknown_bits,
)
from uvkbench.shader.module import Instruction, Module
from uvkbench.shader.types import Repeated, Type, components, dtype_of

_NO_COMPONENT = 0xFFFFFFFF
_RECUTTING = ("Bitcast", "PackDouble2x32", "UnpackDouble2x32")
_DOT_SIGNS = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}
_WHOLE: dict[str, Function] = {
    **extended.WHOLE,
    "Dot": algebra.dot,
    "VectorTimesMatrix": algebra.vector_times_matrix,
    "MatrixTimesVector": algebra.matrix_times_vector,
    "MatrixTimesMatrix": lambda left, right: tuple(algebra.matrix_times_vector(left, column) for column in right),
}
# Instructions that only move or combine the bits of some first operands, with the number of those. Setting a bit in
# such an operand never clears one in the result.
_MOVING_BITS = {
    **dict.fromkeys(("BitwiseAnd", "BitwiseOr", "LogicalAnd", "LogicalOr", "BitFieldInsert"), 2),
    **dict.fromkeys(("ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic", "UConvert", "SConvert"), 1),
    **dict.fromkeys(("BitFieldUExtract", "BitFieldSExtract", "BitReverse"), 1),
}


def function(
    module: Module, found: Instruction, types: Callable[[int], Type], cause: Callable[..., Cause]
) -> Function | None:
    """The instruction as a function of its operands, or None if its result also depends on memory or on other lanes.

    An extended instruction must have its own name as `op`. `types` gives the type that an id declares, and `cause`
    makes the Cause of an undefined result from a kind and a text.
    """
    op, result = found.op.removesuffix("KHR"), types(found.type)
    dtype = dtype_of(result)
    rules = domains.rules_for(op, dtype, module.decorations(found.result), _keeps_nan(module, dtype))
    checked = partial(domains.checked, rules=rules, cause=cause)
    if_undefined = partial(_by_bits, _MOVING_BITS[op]) if op in _MOVING_BITS else _IF_UNDEFINED.get(op, whole)
    if scalar := arithmetic.COMPONENTWISE.get(op) or extended.COMPONENTWISE.get(op):
        return partial(componentwise, checked(scalar), if_undefined)
    if op in arithmetic.CONVERSIONS:
        return partial(componentwise, checked(partial(arithmetic.CONVERSIONS[op], dtype)), if_undefined)
    if scalar := arithmetic.PAIRS.get(op) or extended.PAIRS.get(op):
        return partial(_pair, checked(scalar))
    if op in extended.PACKS:
        convert = checked(extended.PACKS[op])
        return lambda vector: bits.recut(each(convert, vector), dtype)
    if op in extended.UNPACKS:
        piece, convert = extended.UNPACKS[op]
        return lambda word: each(convert, bits.recut(word, piece))
    if op in _WHOLE:
        return partial(whole, checked(_WHOLE[op]))
    if signs := _DOT_SIGNS.get(op.removesuffix("AccSat")):
        rules += [domains.saturating_dot(signs, dtype)] if op.endswith("AccSat") else []
        return partial(whole, checked(partial(algebra.integer_dot, signs, dtype)))
    if op in _RECUTTING and dtype and dtype_of(source := types(module.definitions[found.operands[0]].type)):
        if components(source) == components(result):
            return partial(componentwise, lambda value: value.view(dtype), _viewed)
        return partial(bits.recut, dtype=dtype)
    return _rearrangement(module, found, result, cause)


def _keeps_nan(module: Module, dtype: Any) -> bool:
    """Whether an execution mode obliges the device to compute with NaNs of this type."""
    mode = ["SignedZeroInfNanPreserve", str(8 * dtype.itemsize) if dtype else ""]
    return any(found.operands[1:] == mode for found in module.find("ExecutionMode"))


def _rearrangement(module: Module, found: Instruction, result: Type, cause: Callable[..., Cause]) -> Function | None:
    """The function of an instruction that only moves components about, so that each stays as defined as it was."""
    op, literals = found.op.removesuffix("KHR"), (int(word) for word in found.operands if isinstance(word, str))
    if op == "CompositeExtract":
        return partial(functools.reduce, operator.getitem, list(literals))
    if op == "CompositeInsert":
        return partial(_inserted, list(literals))
    if op == "Select":
        return _selection(module, *found.operands)
    if op == "CompositeConstruct":
        return _vector if isinstance(result, Repeated) and result.form == "vector" else lambda *parts: parts
    if op == "Undef":
        unset = cause(Kind.UNINITIALISED, "the shader uses a variable that nothing has set")
        return partial(with_origin, filled(result, JUNK), unset.origin(np.True_))
    if op == "VectorShuffle":
        picks = [-1 if pick == _NO_COMPONENT else pick for pick in literals]
        missing = cause(Kind.UNDEFINED, "a component of a shuffled vector has no source")
        junk, pick = with_origin(filled(result, JUNK)[0], missing.origin(np.True_)), operator.itemgetter(*picks)
        return lambda left, right: pick((*left, *right, junk))
    if op in ("VectorExtractDynamic", "VectorInsertDynamic"):
        beyond = cause(Kind.OUT_OF_RANGE, "this line uses index {} in a vector that is too short")
        return partial(_indexing, _component if "Extract" in op else _with_component, beyond.origin)
    return _REARRANGEMENTS.get(op)


def _by_bits(count: int, function: Function, *operands: Value) -> Value:
    """A bit of the result is defined if it is the same with all undefined bits clear as with all of them set."""
    data, rest = operands[:count], operands[count:]
    result = whole(function, *map(plain, data), *rest)
    low, high = (function(*side, *map(plain, rest)) for side in zip(*map(extremes, data), strict=True))
    unknown, given = plain(low) ^ plain(high), functools.reduce(np.maximum, map(origin_of, data))
    # `&&` and `||` stand for a choice, which discards even poison.
    spoilt = where((given >= POISON) & (unknown.dtype.kind != "b"), given, origin_of(result))
    unknown = where(spoilt != 0, ~unknown.dtype.type(0), unknown)
    return with_unknown_bits(plain(result), unknown, where(spoilt != 0, spoilt, given))


def _flipped(function: Function, *operands: Value) -> Value:
    """Each bit of the result depends on the same bit of every operand, and on no other."""
    unknown = functools.reduce(operator.or_, map(unknown_bits, operands))
    origin = functools.reduce(np.maximum, map(origin_of, operands))
    return with_unknown_bits(function(*map(plain, operands)), unknown, origin)


def _product(function: Function, left: Value, right: Value) -> Value:
    """Any integer times 0 is 0."""
    zero = ((plain(left) == 0) & (origin_of(left) == 0)) | ((plain(right) == 0) & (origin_of(right) == 0))
    origin = np.maximum(origin_of(left), origin_of(right))
    return with_origin(function(plain(left), plain(right)), origin * (~zero | (origin >= POISON)))


def _viewed(view: Function, value: Undefined) -> Value:
    result = view(value.value)
    keeps_bits = value.known is not None and result.dtype == value.value.dtype
    return Undefined(result, value.origin, value.known if keeps_bits else None)


def _pair(function: Function, *operands: Value) -> Value:
    pairs = each(function, *operands)
    return algebra.transpose(pairs) if type(operands[0]) is tuple else pairs


def _inserted(path: Sequence[int], part: Value, composite: Value) -> Value:
    if not path:
        return part
    return (*composite[: path[0]], _inserted(path[1:], part, composite[path[0]]), *composite[path[0] + 1 :])


def _vector(*parts: Value) -> Value:
    return tuple([scalar for part in parts for scalar in (part if type(part) is tuple else (part,))])


def _selection(module: Module, condition: int, chosen: int, other: int) -> Function:
    """The function of an OpSelect. One that an optimiser made from `&&` or `||` is treated as that operator."""
    source = module.definitions[condition]
    if condition == other:
        return lambda first, second, _: _BOTH(first, second)
    if condition == chosen or (source.op, source.operands) == ("LogicalNot", [other]):
        return lambda _, first, second: _EITHER(first, second)
    return _select


def _select(condition: Value, chosen: Value, other: Value) -> Value:
    if type(condition) is tuple:
        return tuple(map(_select, condition, chosen, other))
    if type(condition) is Undefined:
        doubted = either(condition.origin, chosen, other)
        return merge(condition.origin != 0, doubted, merge(condition.value, chosen, other))
    return merge(condition, chosen, other)


def _indexing(function: Function, origin: Callable[[Lanes, Lanes], Lanes], vector: Value, *operands: Value) -> Value:
    index = operands[-1]
    beyond = (plain(index) >= len(vector)) & (origin_of(index) == 0)
    return with_origin(function(vector, *operands), origin(beyond, plain(index)))


def _component(vector: Value, index: Value) -> Value:
    value = vector[0]
    for number, part in enumerate(vector[1:], 1):
        value = _select(each(partial(operator.eq, number), index), part, value)
    return value


def _with_component(vector: Value, value: Value, index: Value) -> Value:
    return tuple(_select(each(partial(operator.eq, number), index), value, part) for number, part in enumerate(vector))


_IF_UNDEFINED: dict[str, Function] = {"IMul": _product, "Not": _flipped, "BitwiseXor": _flipped}
_EITHER, _BOTH = (partial(componentwise, one, partial(_by_bits, 2)) for one in (operator.or_, operator.and_))
_REARRANGEMENTS: dict[str, Function] = {
    **dict.fromkeys(("CopyObject", "CopyLogical"), lambda value: value),
    "Expect": lambda value, _: value,
    "SampledImage": lambda image, sampler: (image, sampler),
    "Image": operator.itemgetter(0),
    "Transpose": algebra.transpose,
    "OuterProduct": lambda column, row: tuple(each(operator.mul, column, factor) for factor in row),
    "Any": partial(functools.reduce, _EITHER),
    "All": partial(functools.reduce, _BOTH),
}
