"""The extended instruction set GLSL.std.450."""

import operator

import numpy as np

from uvkbench.shader.evaluation import algebra, bits
from uvkbench.shader.evaluation.arithmetic import on_signed
from uvkbench.shader.evaluation.values import SIGNED, UNSIGNED, Function, Lanes, Value, each, unsigned, where


def _clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return np.fmin(np.fmax(value, low), high)


def _smooth_step(low: Lanes, high: Lanes, value: Lanes) -> Lanes:
    part = _clamp((value - low) / (high - low), 0, 1)
    return part * part * (3 - 2 * part)


def _frexp(value: Lanes) -> tuple[Lanes, Lanes]:
    fraction, exponent = np.frexp(value)
    return fraction, exponent.astype(np.uint32)


def _packer(size: int, is_signed: bool) -> Function:
    top, dtype = (1 << 8 * size - is_signed) - 1, (SIGNED if is_signed else UNSIGNED)[size]
    return lambda part: unsigned(np.rint(_clamp(part, -is_signed, 1) * top).astype(dtype))


def _unpacker(size: int, is_signed: bool) -> tuple[np.dtype[np.generic], Function]:
    top, dtype = (1 << 8 * size - is_signed) - 1, (SIGNED if is_signed else UNSIGNED)[size]
    return dtype, lambda piece: np.fmax(piece.astype(np.float32) / top, -1)


def _face_forward(normal: Value, incident: Value, reference: Value) -> Value:
    return each(lambda part: where(algebra.dot(reference, incident) < 0, part, -part), normal)


_SAME_IN_NUMPY = ("Trunc", "Floor", "Ceil", "Radians", "Degrees", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh")
_INVERSES = ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh", "Atan2")
_NORMS = {f"{kind}norm{4 // size}x{8 * size}": (size, kind == "S") for kind in "SU" for size in (1, 2)}

COMPONENTWISE: dict[str, Function] = {
    **{name: getattr(np, name.lower()) for name in (*_SAME_IN_NUMPY, "Exp", "Log", "Exp2", "Log2", "Sqrt")},
    **{name: getattr(np, "arc" + name[1:]) for name in _INVERSES},
    **dict.fromkeys(("Round", "RoundEven"), np.rint),
    "FAbs": np.abs,
    "SAbs": on_signed(np.abs),
    "FSign": np.sign,
    "SSign": on_signed(np.sign),
    "Fract": lambda value: value - np.floor(value),
    "Pow": np.power,
    "InverseSqrt": lambda value: 1 / np.sqrt(value),
    **dict.fromkeys(("FMin", "NMin", "UMin"), np.fmin),
    **dict.fromkeys(("FMax", "NMax", "UMax"), np.fmax),
    **dict.fromkeys(("FClamp", "NClamp", "UClamp"), _clamp),
    "SMin": on_signed(np.minimum),
    "SMax": on_signed(np.maximum),
    "SClamp": on_signed(_clamp),
    "FMix": lambda start, end, part: start * (1 - part) + end * part,
    "Step": lambda edge, value: (~(value < edge)).astype(value.dtype),
    "SmoothStep": _smooth_step,
    "Fma": lambda left, right, addend: (left.astype(np.float64) * right + addend).astype(left.dtype),
    "Ldexp": bits.scaled,
    "FindILsb": bits.lowest,
    "FindUMsb": bits.highest,
    "FindSMsb": bits.highest_signed,
}

# Modf and Frexp are these, with the second member stored through a pointer.
PAIRS: dict[str, Function] = {"ModfStruct": np.modf, "FrexpStruct": _frexp}

# What each component becomes before they are joined into a word.
PACKS: dict[str, Function] = {
    **{f"Pack{name}": _packer(*format_) for name, format_ in _NORMS.items()},
    "PackHalf2x16": lambda part: part.astype(np.float16),
}
# The type of the pieces that a word is cut into, and what each then becomes.
UNPACKS: dict[str, tuple[np.dtype[np.generic], Function]] = {
    **{f"Unpack{name}": _unpacker(*format_) for name, format_ in _NORMS.items()},
    "UnpackHalf2x16": (np.dtype(np.float16), lambda piece: piece.astype(np.float32)),
}

WHOLE: dict[str, Function] = {
    "Length": algebra.length,
    "Distance": lambda start, end: algebra.length(each(operator.sub, start, end)),
    "Normalize": lambda vector: each(operator.truediv, vector, algebra.length(vector)),
    "Cross": algebra.cross,
    "FaceForward": _face_forward,
    "Reflect": algebra.reflect,
    "Refract": algebra.refract,
    "Determinant": algebra.determinant,
    "MatrixInverse": algebra.inverse,
}
