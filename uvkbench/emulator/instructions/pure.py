"""The instructions whose result depends on their operands alone, as functions of the values of their ids."""

import functools
import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from uvkbench.emulator.datatypes import JUNK, Type
from uvkbench.emulator.instructions import algebra, arithmetic, bits, extended
from uvkbench.emulator.instructions.arithmetic import Function
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Undefined, Value, each, merge, origin_of, plain, where, whole, with_origin

_NO_COMPONENT = 0xFFFFFFFF
_DOT_SIGNS = {"SDot": (True, True), "UDot": (False, False), "SUDot": (True, False)}

_WHOLE: dict[str, Function] = {
    "Dot": algebra.dot,
    "VectorTimesMatrix": algebra.vector_times_matrix,
    "MatrixTimesVector": algebra.matrix_times_vector,
    "MatrixTimesMatrix": lambda left, right: tuple(algebra.matrix_times_vector(left, column) for column in right),
    "OuterProduct": lambda column, row: tuple(each(operator.mul, column, factor) for factor in row),
    "Any": partial(functools.reduce, operator.or_),
    "All": partial(functools.reduce, operator.and_),
}


def function(found: Instruction, result: Type, type_of: Callable[[int], Type]) -> Function | None:
    """None if the instruction is not one of these."""
    op = found.op.removesuffix("KHR")
    if op in arithmetic.ABSORBING:
        return partial(_absorbing, arithmetic.COMPONENTWISE[op], arithmetic.ABSORBING[op])
    if op in arithmetic.COMPONENTWISE:
        return partial(each, arithmetic.COMPONENTWISE[op])
    if op in arithmetic.CONVERSIONS:
        return partial(each, partial(arithmetic.CONVERSIONS[op], result.dtype))
    if op in arithmetic.PAIRS:
        return partial(_pair, arithmetic.PAIRS[op])
    if op in _WHOLE:
        return partial(whole, _WHOLE[op])
    if signs := _DOT_SIGNS.get(op.removesuffix("AccSat")):
        return partial(whole, partial(algebra.integer_dot, signs, result.dtype))
    if op == "Bitcast" and result.dtype and type_of(found.operands[0]).dtype:
        if type_of(found.operands[0]).length == result.length:
            return partial(each, lambda value: value.view(result.dtype))
        return partial(whole, partial(bits.recut, dtype=result.dtype))
    return _rearrangement(op, [word for word in found.operands if isinstance(word, str)], result)


def extended_function(name: str) -> Function | None:
    if name in extended.COMPONENTWISE:
        return partial(each, extended.COMPONENTWISE[name])
    if name in extended.PAIRS:
        return partial(_pair, extended.PAIRS[name])
    return partial(whole, extended.WHOLE[name]) if name in extended.WHOLE else None


def _rearrangement(op: str, literals: list[str], result: Type) -> Function | None:
    """These move components about, so each stays as defined as it was."""
    if op == "CompositeExtract":
        return partial(functools.reduce, operator.getitem, list(map(int, literals)))
    if op == "CompositeInsert":
        return partial(_inserted, list(map(int, literals)))
    if op == "CompositeConstruct":
        return _vector if result.kind == "Vector" else lambda *parts: parts
    if op == "VectorShuffle":
        junk, picks = (
            result.element.filled(JUNK),
            [-1 if pick == _NO_COMPONENT else pick for pick in map(int, literals)],
        )
        return lambda left, right: operator.itemgetter(*picks)((*left, *right, junk))
    if op == "Undef":
        return lambda: result.filled(JUNK)
    return _REARRANGEMENTS.get(op)


def _absorbing(function: Function, absorbs: Function, left: Value, right: Value) -> Value:
    if type(left) is tuple:
        return tuple([_absorbing(function, absorbs, *parts) for parts in zip(left, right, strict=True)])
    if type(left) is not Undefined and type(right) is not Undefined:
        return function(left, right)
    settled = (absorbs(plain(left)) & (origin_of(left) == 0)) | (absorbs(plain(right)) & (origin_of(right) == 0))
    origin = where(settled, np.int64(0), np.maximum(origin_of(left), origin_of(right)))
    return with_origin(function(plain(left), plain(right)), origin)


def _pair(function: Function, *operands: Value) -> Value:
    pairs = each(function, *operands)
    return algebra.transpose(pairs) if type(operands[0]) is tuple else pairs


def _inserted(path: Sequence[int], part: Value, composite: Value) -> Value:
    if not path:
        return part
    return (*composite[: path[0]], _inserted(path[1:], part, composite[path[0]]), *composite[path[0] + 1 :])


def _vector(*parts: Value) -> Value:
    return tuple([scalar for part in parts for scalar in (part if type(part) is tuple else (part,))])


def _select(condition: Value, chosen: Value, other: Value) -> Value:
    if type(condition) is tuple:
        return tuple(map(_select, condition, chosen, other))
    if type(condition) is Undefined:
        return with_origin(merge(condition.value, chosen, other), condition.origin)
    return merge(condition, chosen, other)


def _component(vector: Value, index: Value) -> Value:
    value = vector[0]
    for number, part in enumerate(vector[1:], 1):
        value = _select(each(operator.eq, index, number), part, value)
    return value


def _with_component(vector: Value, value: Value, index: Value) -> Value:
    return tuple(_select(each(operator.eq, index, number), value, part) for number, part in enumerate(vector))


_REARRANGEMENTS: dict[str, Function] = {
    **dict.fromkeys(("CopyObject", "CopyLogical"), lambda value: value),
    "Expect": lambda value, _: value,
    "SampledImage": lambda image, sampler: (image, sampler),
    "Image": operator.itemgetter(0),
    "Select": _select,
    "Transpose": algebra.transpose,
    "VectorExtractDynamic": _component,
    "VectorInsertDynamic": _with_component,
}
