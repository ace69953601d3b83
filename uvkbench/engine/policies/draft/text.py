"""Builds Python source. Names and paths come from the user's files, so they must be escaped by these functions."""

import builtins
import keyword
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from uvkbench.model.arrays import to_dtype

# Leaves room for two more indents.
_WIDTH = 108


class Item(NamedTuple):
    """An expression, and the comment that ends its first line."""

    code: str
    remark: str = ""


def literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text


def number(kind: str, bits: int) -> str:
    """The number that has these bits, where `kind` is f32, i8, bool and so on."""
    if kind == "bool":
        return str(bool(bits))
    dtype = to_dtype(kind)
    value = np.array(bits, f"u{dtype.itemsize}").view(dtype)[()]
    # The shortest digits of the largest float round up, past what its type holds.
    exact = float(value) if dtype.kind == "f" and abs(value) == np.finfo(dtype).max else value
    return str(exact) if np.isfinite(value) else f'float("{value}")'


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else "?" for letter in text)


def indented(text: str) -> str:
    return "".join(f"    {line}\n" for line in text.split("\n"))


def bracketed(opening: str, items: Iterable[Item], closing: str) -> str:
    """The items between brackets, one to a line."""
    lines = []
    for code, remark in items:
        first, newline, rest = f"{code},".partition("\n")
        lines.append(indented(first + (f"  {comment(remark)}" if remark else "") + newline + rest))
    return f"{opening}\n{''.join(lines)}{closing}"


def filled(opening: str, items: Sequence[str], closing: str) -> str:
    """The items between brackets, on one line if they fit, or else with as many to a line as fit."""
    if len(line := opening + ", ".join(items) + closing) <= _WIDTH and "\n" not in line:
        return line
    lines: list[str] = []
    for item in items:
        if lines and len(longer := f"{lines[-1]}, {item}") < _WIDTH - 4 and "\n" not in longer:
            lines[-1] = longer
        else:
            lines.append(item)
    return f"{opening}\n{''.join(indented(f'{line},') for line in lines)}{closing}"


class Variables:
    """The assignments at the top of the function."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.lines: list[str] = []
        self._taken = {*taken, *keyword.kwlist, *dir(builtins)}

    def take(self, name: str) -> str:
        """Reserve a new variable, whose name is as close to `name` as Python allows."""
        words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        variable = "_".join(words if words and words[0][0].isalpha() else ["data", *words])
        while variable in self._taken:
            variable += "_"
        self._taken.add(variable)
        return variable

    def assign(self, name: str, code: str, remark: str = "") -> str:
        """Add an assignment to a new variable, and return that variable's name."""
        variable = self.take(name)
        if remark:
            self.lines.append(comment(remark))
        self.lines.append(f"{variable} = {code}")
        return variable
