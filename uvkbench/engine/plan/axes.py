"""Parses and prints the values of axes, as in `n=2**20,1000`."""

import re
from collections.abc import Collection, Iterable, Mapping

from uvkbench.model.errors import UsageError
from uvkbench.results.privacy import with_home, without_home
from uvkbench.results.schema import Cell

# Shaders count in 32 bits.
MAX_AXIS_VALUE = 2**32


def shown_axes(axes: Mapping[str, Cell]) -> dict[str, Cell]:
    """The axes without those that are unset, and without the usual `cache=hot`."""
    return {name: value for name, value in axes.items() if value is not None and (name, value) != ("cache", "hot")}


def describe_axes(axes: Mapping[str, Cell], separator: str = " ") -> str:
    return separator.join(f"{name}={value}" for name, value in shown_axes(axes).items())


def split_axes(assignments: Iterable[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for assignment in assignments:
        name, _, listed = (part.strip() for part in assignment.partition("="))
        texts = [text.strip() for text in listed.split(",") if text.strip()]
        if not name or not texts:
            raise UsageError(f"--axis takes NAME=V1,V2, not {assignment!r}")
        axes[name] = [*axes.get(name, []), *texts]
    return axes


def parse_axes(assignments: Iterable[str]) -> dict[str, list[Cell]]:
    return {name: values_for(name, texts) for name, texts in split_axes(assignments).items()}


def values_for(name: str, texts: Iterable[str], known: Collection[Cell] = ()) -> list[Cell]:
    """Turn typed texts into an axis's values. A text becomes a number if it reads as one and is not in `known`.

    A path may be given as rows and run.json spell it, with `~` for the home folder.
    """
    spelled = {without_home(value): value for value in known if isinstance(value, str)}
    listed = set(known)
    values = (text if text in listed else spelled.get(text) or _parse_value(name, with_home(text)) for text in texts)
    return list(dict.fromkeys(values))


def _parse_value(name: str, text: str) -> Cell:
    number: float
    if match := re.fullmatch(r"(\d{1,20}) *(?:\*\*|\^) *(\d{1,20}) *([+-] *\d{1,20})?", text):
        # The exponent is capped to keep this quick. Any base from 2 up is out of range by then.
        number = int(match[1]) ** min(int(match[2]), 128) + int((match[3] or "0").replace(" ", ""))
    elif not re.search(r"\d", text):
        # Python reads "nan" and "inf" as numbers.
        return text
    else:
        try:
            number = float(text)
        except ValueError:
            return text
    if abs(number) > MAX_AXIS_VALUE:
        raise UsageError(f"--axis {name}={text} is out of range: the limit is 2**32")
    return int(number) if number == int(number) else number
