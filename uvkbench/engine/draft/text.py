"""Python source as text. Names and paths come from the user's files, so they enter it only through here."""

import builtins
import keyword
import re
from collections.abc import Iterable
from typing import NamedTuple


class Item(NamedTuple):
    """An expression, and the comment that ends its first line."""

    code: str
    remark: str = ""


def literal(value: object) -> str:
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else "?" for letter in text)


def indented(text: str) -> str:
    return "".join(f"    {line}\n" for line in text.split("\n"))


def bracketed(opening: str, items: Iterable[Item], closing: str) -> str:
    """One item to a line."""
    lines = []
    for code, remark in items:
        first, newline, rest = f"{code},".partition("\n")
        lines.append(indented(first + (f"  {comment(remark)}" if remark else "") + newline + rest))
    return f"{opening}\n{''.join(lines)}{closing}"


class Variables:
    """The assignments at the top of the function."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.lines: list[str] = []
        self._taken = {*taken, *keyword.kwlist, *dir(builtins)}

    def assign(self, name: str, code: str, remark: str = "") -> str:
        """Returns the variable, which is as close to `name` as Python allows."""
        words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        variable = "_".join(words if words and words[0][0].isalpha() else ["data", *words])
        while variable in self._taken:
            variable += "_"
        self._taken.add(variable)
        self.lines += [comment(remark)] * bool(remark) + [f"{variable} = {code}"]
        return variable
