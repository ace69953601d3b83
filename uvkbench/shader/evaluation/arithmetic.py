"""The core instructions that work on each component alone."""

import operator

import numpy as np

from uvkbench.shader.evaluation import bits
from uvkbench.shader.evaluation.values import SIGNED, Function, Lanes, signed, unsigned


def on_signed(function: Function) -> Function:
    def applied(*operands: Lanes) -> Lanes:
        result = function(*map(signed, operands))
        return result if result.dtype.kind == "b" else unsigned(result)

    return applied


def _quantised(value: Lanes) -> Lanes:
    half = value.astype(np.float16)
    return (half * (np.abs(half) >= np.finfo(np.float16).smallest_normal)).astype(value.dtype)


def _unordered(opposite: Function) -> Function:
    return lambda left, right: ~opposite(left, right)


def _differ(left: Lanes, right: Lanes) -> Lanes:
    return (left < right) | (left > right)


_COMPARISONS = {
    "LessThan": (operator.lt, operator.ge),
    "LessThanEqual": (operator.le, operator.gt),
    "GreaterThan": (operator.gt, operator.le),
    "GreaterThanEqual": (operator.ge, operator.lt),
}

COMPONENTWISE: dict[str, Function] = {
    **dict.fromkeys(("IAdd", "FAdd"), operator.add),
    **dict.fromkeys(("ISub", "FSub"), operator.sub),
    **dict.fromkeys(("IMul", "FMul", "VectorTimesScalar", "MatrixTimesScalar"), operator.mul),
    "FDiv": operator.truediv,
    "UDiv": operator.floordiv,
    "SDiv": on_signed(lambda left, right: (left - np.fmod(left, right)) // right),
    "UMod": operator.mod,
    "SMod": on_signed(operator.mod),
    "SRem": on_signed(np.fmod),
    "FMod": operator.mod,
    "FRem": np.fmod,
    "SNegate": lambda value: ~value + 1,
    "FNegate": operator.neg,
    "QuantizeToF16": _quantised,
    **dict.fromkeys(("Not", "LogicalNot"), operator.invert),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), operator.or_),
    "BitwiseXor": operator.xor,
    "ShiftLeftLogical": lambda value, shift: value << bits.distance(value, shift),
    "ShiftRightLogical": lambda value, shift: value >> bits.distance(value, shift),
    "ShiftRightArithmetic": lambda value, shift: unsigned(signed(value) >> signed(bits.distance(value, shift))),
    "BitFieldInsert": bits.insert,
    "BitFieldUExtract": bits.extract,
    "BitFieldSExtract": bits.extract_signed,
    "BitReverse": bits.reverse,
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    **dict.fromkeys(("IEqual", "LogicalEqual", "FOrdEqual"), operator.eq),
    **dict.fromkeys(("INotEqual", "LogicalNotEqual", "FUnordNotEqual"), operator.ne),
    "FOrdNotEqual": _differ,
    "FUnordEqual": _unordered(_differ),
    **{f"{kind}{name}": test for name, (test, _) in _COMPARISONS.items() for kind in ("U", "FOrd")},
    **{f"S{name}": on_signed(test) for name, (test, _) in _COMPARISONS.items()},
    **{f"FUnord{name}": _unordered(opposite) for name, (_, opposite) in _COMPARISONS.items()},
}

# These take the type of the result's components first.
CONVERSIONS: dict[str, Function] = {
    **dict.fromkeys(
        ("UConvert", "FConvert", "ConvertUToF", "ConvertFToU", "ConvertUToPtr", "ConvertPtrToU"),
        lambda dtype, value: value.astype(dtype),
    ),
    **dict.fromkeys(("SConvert", "ConvertSToF"), lambda dtype, value: signed(value).astype(dtype)),
    "ConvertFToS": lambda dtype, value: unsigned(value.astype(SIGNED[dtype.itemsize])),
    "BitCount": lambda dtype, value: np.bitwise_count(value).astype(dtype),
}

# These give a structure of two members.
PAIRS: dict[str, Function] = {
    "IAddCarry": lambda left, right: (left + right, (left + right < left).astype(left.dtype)),
    "ISubBorrow": lambda left, right: (left - right, (left < right).astype(left.dtype)),
    "UMulExtended": bits.wide_product,
    "SMulExtended": bits.wide_signed_product,
}
