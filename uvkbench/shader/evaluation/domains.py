"""The operands for which SPIR-V, GLSL.std.450 or Vulkan leaves an instruction's result undefined.

Where they say NaN instead, it comes to the same: Vulkan lets a device assume that no NaN arises.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation import algebra, bits
from uvkbench.shader.evaluation.causes import Cause
from uvkbench.shader.evaluation.values import Function, Lanes, Value, anywhere, signed, with_origin


class Rule(NamedTuple):
    """One way for operands to be invalid.

    `broken` and `detail` take the operands, and `{}` in `text` shows the detail.
    """

    text: str
    broken: Function
    detail: Function | None = None


def _first(*operands: Lanes) -> Lanes:
    return operands[0]


def _second(*operands: Lanes) -> Lanes:
    return operands[1]


def _wide(value: Lanes) -> Lanes:
    return value.astype(np.float64)


def _exact(value: Lanes, is_signed: bool) -> Lanes:
    """The value as Python integers, which are slow but never overflow."""
    return np.asarray(signed(value) if is_signed else value).astype(object)


def _fits(number: Lanes, size: int, is_signed: bool) -> Lanes:
    """Whether a whole number is in the range of an integer of `size` bytes. NaN is in none."""
    half = 2.0 ** (8 * size - 1)
    return np.bool_((number >= -half * is_signed) & (number < half * (2 - is_signed)))


def _field_end(base: Lanes, *operands: Lanes) -> Lanes:
    return _wide(operands[-2]) + _wide(operands[-1])


def _outside(name: str, domain: str, broken: Function) -> list[Rule]:
    return [Rule(f"`{name}` is given {{}}, and is defined only {domain}", broken, _first)]


def _crossed(name: str, view: Function) -> Rule:
    text = f"`{name}` is given the lower bound {{}}, which is above its upper bound"
    return Rule(text, lambda _, low, high: view(low) > view(high), lambda _, low, high: view(low))


def _has_nan(name: str) -> Rule:
    text = f"`{name}` is given a NaN beside a number, and may return either"
    return Rule(text, lambda first, *others: sum(np.isnan(first) != np.isnan(other) for other in others) > 0)


def _same(value: Lanes) -> Lanes:
    return value


_BY_ZERO = Rule("an integer is divided by 0", lambda _, divisor: divisor == 0)
_OVERFLOW = Rule(
    "the lowest integer is divided by -1, which overflows",
    lambda left, right: (signed(right) == -1) & (left == left.dtype.type(1) << 8 * left.itemsize - 1),
)
_NEGATIVE = Rule(
    "`%` is given the negative number {}",
    lambda left, right: signed(left | right) < 0,
    lambda left, right: np.minimum(signed(left), signed(right)),
)
_SHIFT = Rule(
    "a shift by {} bits is as wide as its word or wider", lambda value, shift: shift >= 8 * value.itemsize, _second
)
_FIELD = Rule(
    "a bit field ends at bit {}, past its word",
    lambda base, *operands: _field_end(base, *operands) > 8 * base.itemsize,
    _field_end,
)
_ZERO_BY_ZERO = Rule("the float 0 is divided by 0", lambda left, right: (right == 0) & (left == 0))
# The largest exponent that `ldexp` takes, by the float's bytes.
_LARGEST_EXPONENT = {2: 16, 4: 128, 8: 1024}

# By the instruction's name, core or extended. These take one component of each operand, except the last two.
RULES: dict[str, Sequence[Rule]] = {
    **dict.fromkeys(("UDiv", "UMod"), (_BY_ZERO,)),
    "SDiv": (_BY_ZERO, _OVERFLOW),
    **dict.fromkeys(("SMod", "SRem"), (_NEGATIVE, _BY_ZERO)),
    **dict.fromkeys(("FMod", "FRem"), (Rule("`mod` is given the divisor 0", lambda _, divisor: divisor == 0),)),
    **dict.fromkeys(("ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic"), (_SHIFT,)),
    **dict.fromkeys(("BitFieldInsert", "BitFieldUExtract", "BitFieldSExtract"), (_FIELD,)),
    **{name: _outside(name.lower(), "from -1 to 1", lambda x: abs(x) > 1) for name in ("Asin", "Acos")},
    "Acosh": _outside("acosh", "from 1 up", lambda x: x < 1),
    "Atanh": _outside("atanh", "between -1 and 1", lambda x: abs(x) >= 1),
    "Sqrt": _outside("sqrt", "from 0 up", lambda x: x < 0),
    **{name: _outside(name.lower(), "above 0", lambda x: x <= 0) for name in ("Log", "Log2", "InverseSqrt")},
    **{name: _outside(name.lower(), "for finite numbers", np.isinf) for name in ("Sin", "Cos", "Tan", "Fract")},
    "FrexpStruct": _outside("frexp", "for finite numbers", lambda x: ~np.isfinite(x)),
    "FSign": _outside("sign", "for numbers", np.isnan),
    "Atan2": [Rule("`atan` is given 0 for both coordinates", lambda y, x: (y == 0) & (x == 0))],
    "Pow": [
        Rule("`pow` is given the negative base {}", lambda base, _: base < 0, _first),
        Rule("`pow` is given the base 0 with the exponent {}", lambda base, power: (base == 0) & (power <= 0), _second),
    ],
    "Ldexp": [
        Rule(
            "`ldexp` is given the exponent {}, which is too large for its float",
            lambda x, power: (signed(power) > _LARGEST_EXPONENT[x.itemsize]) | np.isinf(bits.scaled(x, power)),
            lambda _, power: signed(power),
        )
    ],
    "FMin": [_has_nan("min")],
    "FMax": [_has_nan("max")],
    "FClamp": [_has_nan("clamp"), _crossed("clamp", _same)],
    **dict.fromkeys(("NClamp", "UClamp"), (_crossed("clamp", _same),)),
    "SClamp": [_crossed("clamp", signed)],
    "SmoothStep": [
        Rule("`smoothstep` is given the first edge {}, which is not below its second", lambda a, b, _: a >= b, _first)
    ],
    **dict.fromkeys(
        (f"Pack{kind}norm{shape}" for kind in "SU" for shape in ("4x8", "2x16")),
        (Rule("a NaN is packed into a normalised integer", np.isnan),),
    ),
    "Normalize": [Rule("`normalize` is given a vector of length 0", lambda vector: algebra.length(vector) == 0)],
    "MatrixInverse": [Rule("`inverse` is given a singular matrix", lambda matrix: algebra.determinant(matrix) == 0)],
}
_WRAPPING: dict[str, Function] = {
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "SNegate": operator.neg,
    "ShiftLeftLogical": lambda value, shift: value * 2 ** (shift % 64),
}


def rules_for(name: str, dtype: Any, decorations: Mapping[str, Any], keeps_nan: bool) -> list[Rule]:
    """The rules for an instruction whose result has this `dtype` and these `decorations`.

    `keeps_nan` is whether an execution mode makes NaN a defined value.
    """
    rules = list(RULES.get(name, ()))
    if name == "FDiv" and not keeps_nan:
        rules.append(_ZERO_BY_ZERO)
    if name in ("ConvertFToU", "ConvertFToS"):
        is_signed = name == "ConvertFToS"
        text = f"the float {{}} does not fit {'a signed' if is_signed else 'an unsigned'} integer"
        broken = partial(_does_not_fit, dtype.itemsize, is_signed)
        rules.append(Rule(f"{text} of {8 * dtype.itemsize} bits", broken, _first))
    for promise, is_signed in (("NoSignedWrap", True), ("NoUnsignedWrap", False)):
        if promise in decorations and name in _WRAPPING:
            text = f"an integer overflows, though the instruction is marked {promise}"
            rules.append(Rule(text, partial(_wraps, _WRAPPING[name], is_signed)))
    return rules


def _does_not_fit(size: int, is_signed: bool, value: Lanes) -> Lanes:
    return ~_fits(np.trunc(_wide(value)), size, is_signed)


def _wraps(function: Function, is_signed: bool, *operands: Lanes) -> Lanes:
    return ~_fits(function(*(_exact(one, is_signed) for one in operands)), operands[0].itemsize, is_signed)


def saturating_dot(signs: tuple[bool, bool], dtype: Any) -> Rule:
    """The rule for a saturating dot product, in which only the last addition may overflow."""

    def overflows(left: Value, right: Value, _: Lanes) -> Lanes:
        products = algebra.integer_products(signs, np.dtype(np.float64), left, right)
        fitting = (_fits(one, dtype.itemsize, signs[0]) for one in (*products, sum(products)))
        return ~reduce(operator.and_, fitting)

    return Rule("a saturating dot product overflows before its last addition", overflows)


def checked(function: Function, rules: Sequence[Rule], cause: Callable[[Kind, str, Any], Cause]) -> Function:
    """The function, with a result that is Undefined where its operands break a rule."""
    causes: dict[int, Cause] = {}

    def origin(number: int, broken: Lanes, operands: Sequence[Value]) -> Lanes:
        text, _, detail_of = rules[number]
        detail: Lanes = detail_of(*operands) if detail_of else None
        if number not in causes:
            # A detail has 32 bits, in which a float holds a larger integer well enough.
            is_large = detail_of and (detail.dtype.kind == "f" or detail.itemsize > 4)
            causes[number] = cause(Kind.UNDEFINED, text, np.float32 if is_large else np.int32)
        return causes[number].origin(broken, detail)

    def apply(*operands: Value) -> Value:
        result = function(*operands)
        for number, rule in enumerate(rules):
            if anywhere(broken := rule.broken(*operands)):
                result = with_origin(result, origin(number, broken, operands))
        return result

    return apply if rules else function
