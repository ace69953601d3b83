"""The text of a debugPrintfEXT call: C's formats, with the validation layer's forms for vectors and 64 bits."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from uvkbench.shader.entry import entry_point
from uvkbench.shader.module import PRINTF
from uvkbench.shader.patch import DEBUG_PRINTF

_SPECIFIER = re.compile(
    r"%%|%(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<precision>\d*))?(?:v(?P<count>\d)(?:\.(?P<late>\d*))?)?"
    r"(?:hh?|ll?)?(?P<letter>ul|[a-zA-Z])"
)
_INTEGERS, _FLOATS = "diuoxXp", "aAeEfFgG"
_BASES = {"o": "o", "x": "x", "X": "X", "p": "x"}
# A greater width or precision counts as this.
_WIDEST = 100


class Number(NamedTuple):
    """One component of an argument. `bits` is its bit pattern, as an unsigned integer of `size` bits."""

    value: int | float
    bits: int
    size: int


# The components of a value, with None for one that is undefined, or else the text that stands for it.
Argument = Sequence[Number | None] | str


class _Style(NamedTuple):
    flags: str
    width: int
    precision: int | None
    letter: str


def calls_printf(spirv: bytes, entry: str) -> bool:
    return DEBUG_PRINTF.encode() in spirv and any(found.op == PRINTF for found in entry_point(spirv, entry).code)


def formatted(format_: str, arguments: Sequence[Argument]) -> list[str]:
    """The lines that a call prints. Where the format does not fit, a value is shown as what it is, with a remark."""
    remaining, remarks = list(arguments), list[str]()

    def substitute(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        if not remaining:
            remarks.append(f"{match[0]} has no argument")
            return match[0]
        argument, letter, rest = remaining.pop(0), match["letter"], ""
        numbers = [] if isinstance(argument, str) else [one for one in argument if one]
        if letter == "ul":
            # The layer reads this as %lx. With a smaller value it can only be %u before a word.
            letter, rest = ("x", "") if any(one.size == 64 for one in numbers) else ("u", "l")
        if isinstance(argument, str):
            return argument + rest
        if len(argument) != int(match["count"] or 1):
            remarks.append(f"{match[0]} is given {len(argument)} component{'s' * (len(argument) != 1)}")
        is_float = any(isinstance(one.value, float) for one in numbers)
        # A float's bits are often printed on purpose.
        if numbers and letter not in ((*_FLOATS, *_BASES) if is_float else tuple(_INTEGERS)):
            remarks.append(f"{match[0]} is given {'a float' if is_float else 'an integer'}")
            letter = "g" if is_float else "d" if any(one.value < 0 for one in numbers) else "u"
        precision = match["precision"] if match["late"] is None else match["late"]
        style = _Style(match["flags"], _size(match["width"]), None if precision is None else _size(precision), letter)
        return ", ".join(_text(one, style) for one in argument) + rest

    lines = [line.rstrip("\r") for line in _SPECIFIER.sub(substitute, format_).split("\n")]
    lines = [line for line in lines if line.strip()] or [""]
    if remaining:
        remarks.append(f"the format has no place for {len(remaining)} of the arguments")
    lines[-1] += f" [{'; '.join(remarks)}]" if remarks else ""
    return [_printable(line) for line in lines]


def _size(digits: str) -> int:
    return min(int(digits.lstrip("0")[:4] or 0), _WIDEST)


def _printable(line: str) -> str:
    return "".join(one if one.isprintable() else one.encode("unicode_escape").decode() for one in line.expandtabs())


def _text(number: Number | None, style: _Style) -> str:
    if number is None:
        start, digits, takes_zeros = "", "undefined", False
    elif style.letter in _FLOATS:
        start, digits, takes_zeros = *_float(number.value, style), math.isfinite(number.value)
    else:
        start, digits, takes_zeros = *_integer(number, style), style.precision is None
    if "-" in style.flags:
        return (start + digits).ljust(style.width)
    if "0" in style.flags and takes_zeros:
        return start + digits.rjust(style.width - len(start), "0")
    return (start + digits).rjust(style.width)


def _sign(is_negative: bool, style: _Style) -> str:
    return "-" if is_negative else "+" if "+" in style.flags else " " if " " in style.flags else ""


def _integer(number: Number, style: _Style) -> tuple[str, str]:
    """An integer's sign or prefix, and its digits. As in C, a value of 8 or 16 bits is first widened to 32."""
    letter, size = style.letter, max(number.size, 32)
    value = number.bits if isinstance(number.value, float) else number.value % (1 << size)
    start = ""
    if letter in "di":
        is_negative = bool(value >> size - 1)
        start, value = _sign(is_negative, style), (1 << size) - value if is_negative else value
    elif letter == "p" or (letter in "xX" and "#" in style.flags and value):
        start = "0X" if letter == "X" else "0x"
    digits = format(value, _BASES.get(letter, "d")).lstrip("0").zfill(1 if style.precision is None else style.precision)
    return start, "0" + digits if letter == "o" and "#" in style.flags and digits[:1] != "0" else digits


def _float(value: float, style: _Style) -> tuple[str, str]:
    """A float's sign and prefix, and its digits."""
    start, letter = _sign(math.copysign(1, value) < 0 and not math.isnan(value), style), style.letter.lower()
    if letter == "a" and math.isfinite(value):
        start, digits = start + "0x", _hexadecimal(abs(value), style)
    else:
        precision = 6 if style.precision is None else style.precision
        digits = format(abs(value), f"{'#' * ('#' in style.flags)}.{precision}{letter.replace('a', 'f')}")
    return (start.upper(), digits.upper()) if style.letter.isupper() else (start, digits)


def _hexadecimal(value: float, style: _Style) -> str:
    exponent = int(value.hex().partition("p")[2])
    places = 13 if style.precision is None else style.precision
    digits = f"{round(Fraction(value) / Fraction(2) ** exponent * 16**places):0{places + 1}x}"
    fraction = digits[1:].rstrip("0") if style.precision is None else digits[1:]
    return f"{digits[0]}{'.' * bool(fraction or '#' in style.flags)}{fraction}p{exponent:+d}"
