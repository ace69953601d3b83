"""The integer arithmetic of OpSpecConstantOp, which array lengths may be made with."""

import operator
from collections.abc import Callable, Sequence


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_COMPARISONS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_ON_SIGNED: dict[str, Callable[..., int]] = {
    "SConvert": int,
    "SNegate": operator.neg,
    "SDiv": _quotient,
    "SRem": lambda a, b: a - b * _quotient(a, b),
    "SMod": operator.mod,
    "ShiftRightArithmetic": lambda a, b: a >> b % 64,
    **{f"S{name}": function for name, function in _COMPARISONS.items()},
}
OPERATIONS: dict[str, Callable[..., int]] = {
    **_ON_SIGNED,
    **{f"U{name}": function for name, function in _COMPARISONS.items()},
    "UConvert": int,
    "Not": operator.invert,
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": operator.floordiv,
    "UMod": operator.mod,
    "ShiftRightLogical": lambda a, b: a >> b % 64,
    "ShiftLeftLogical": lambda a, b: a << b % 64,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "BitwiseAnd": operator.and_,
    "IEqual": operator.eq,
    "INotEqual": operator.ne,
    "LogicalOr": operator.or_,
    "LogicalAnd": operator.and_,
    "LogicalNot": operator.not_,
    "LogicalEqual": operator.eq,
    "LogicalNotEqual": operator.ne,
    "Select": lambda condition, a, b: a if condition else b,
}


def wrap(value: int, kind: str) -> int:
    """The value that a variable of that kind (i32, u16, bool ...) holds, given these bits."""
    if kind == "bool":
        return int(bool(value))
    span = 1 << int(kind[1:])
    return (value + span // 2) % span - span // 2 if kind.startswith("i") else value % span


def apply(operation: str, operands: Sequence[tuple[int, str]]) -> int:
    """Operands are values with their kinds. The operation, and not the kind, says whether they are signed."""
    sign = "i" if operation in _ON_SIGNED else "u"
    values = [wrap(value, kind if kind == "bool" else sign + kind[1:]) for value, kind in operands]
    try:
        return int(OPERATIONS[operation](*values))
    except ZeroDivisionError:
        # Undefined, but harmless on the side of a Select that is not taken. A length of 0 is refused later.
        return 0
