"""The options of a run, for `uvkbench run` and, behind a prefix, for pytest. Light, since every pytest run loads it."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell

TIMERS = ("timestamp", "submit", "submit-minus-empty", "shader")
# Shaders count in 32 bits.
MAX_AXIS_VALUE = 2**32

_OPTIONS: dict[str, dict[str, Any]] = {
    "device": {
        "action": "append",
        "metavar": "D",
        "help": "an index, part of a name, all, lavapipe:4|8|16 or ssh://[user@]host[:port][/D]; repeats "
        "(default: the best GPU)",
    },
    "preset": {"choices": ("quick", "full"), "help": "how much to sweep (default: quick)"},
    "axis": {"action": "append", "metavar": "NAME=V1,V2", "help": "replace an axis's values, as in n=2**20; repeats"},
    "backend": {"choices": ("auto", "kompute", "vulkan"), "help": "auto (the default) uses Kompute where it can"},
    "timer": {"choices": TIMERS, "help": "which clock times a run (default: timestamp)"},
    "clocks": {
        "choices": ("hold", "as-is"),
        "help": "hold (the default) keeps the GPU at full clock; as-is shows what a bursty application gets",
    },
    "input": {"metavar": "FILE.npy", "help": "measure on this array instead of random data"},
    "label": {"metavar": "TEXT", "help": "a note to store in every row"},
    "max-time": {"type": float, "metavar": "SECONDS", "help": "the sampling budget of a case (default: by preset)"},
    "timeout": {"type": float, "metavar": "SECONDS", "help": "when a silent driver counts as hung (default: 30)"},
    "out": {"metavar": "DIR", "help": "the run folder (default: a new one under results/)"},
    "resume": {"action": "store_true", "help": "finish the run in --out; options left out are taken from it"},
}


def add_options(add: Callable[..., object], prefix: str = "", without: Iterable[str] = ()) -> None:
    for name, keywords in _OPTIONS.items():
        if name not in without:
            add(f"--{prefix}{name}", **keywords)


@dataclass(frozen=True)
class Settings:
    """Stored in run.json."""

    device: list[str] = field(default_factory=list)
    preset: str = "quick"
    axis: dict[str, list[Cell]] = field(default_factory=dict)
    backend: str = "auto"
    timer: str = "timestamp"
    clocks: str = "hold"
    input: str | None = None
    label: str | None = None
    max_time: float | None = None
    timeout: float | None = None

    @classmethod
    def from_options(cls, options: object, prefix: str = "", stored: Mapping[str, Any] | None = None) -> "Settings":
        """Options that were not given come from `stored`, or else have their defaults."""
        names = [setting.name for setting in fields(cls)]
        given = {name: value for name in names if (value := getattr(options, prefix + name, None)) is not None}
        if "axis" in given:
            given["axis"] = parse_axes(given["axis"])
        for name in ("max_time", "timeout"):
            if not 0 < given.get(name, 1) <= 86400:
                raise UsageError(f"--{name.replace('_', '-')} takes seconds, above 0 and up to a day")
        return cls(**{**{name: value for name, value in (stored or {}).items() if name in names}, **given})

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def parse_axes(assignments: Iterable[str]) -> dict[str, list[Cell]]:
    axes: dict[str, list[Cell]] = {}
    for assignment in assignments:
        name, _, listed = (part.strip() for part in assignment.partition("="))
        texts = [text.strip() for text in listed.split(",") if text.strip()]
        if not name or not texts:
            raise UsageError(f"--axis takes NAME=V1,V2, not {assignment!r}")
        axes[name] = list(dict.fromkeys([*axes.get(name, []), *(_parse_value(name, text) for text in texts)]))
    return axes


def _parse_value(name: str, text: str) -> Cell:
    number: float
    if match := re.fullmatch(r"(\d{1,20}) *(?:\*\*|\^) *(\d{1,20}) *([+-] *\d{1,20})?", text):
        # Capped before it is computed: any base from 2 up is out of range by then.
        number = int(match[1]) ** min(int(match[2]), 128) + int((match[3] or "0").replace(" ", ""))
    else:
        try:
            number = float(text)
        except ValueError:
            return text
    if abs(number) > MAX_AXIS_VALUE or math.isnan(number):
        raise UsageError(f"--axis {name}={text} is out of range: the limit is 2**32")
    return int(number) if number == int(number) else number
