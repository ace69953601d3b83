"""The options of a run, for `uvkbench run` and, behind a prefix, for pytest. Light, since every pytest run loads it."""

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from uvkbench.engine.plan.axes import parse_axes, split_axes
from uvkbench.engine.timing import TIMER_CHOICES
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell

MOST_SECONDS = 86400
# By preset, and by whether the device is a software driver.
_BUDGETS = {("quick", False): 0.1, ("full", False): 0.15, ("quick", True): 0.02, ("full", True): 0.2}

_OPTIONS: dict[str, dict[str, Any]] = {
    "device": {
        "action": "append",
        "metavar": "D",
        "help": "an index, part of a name, all, lavapipe:4|8|16, adb://[SERIAL] or ssh://[user@]host[:port][/D]; "
        "repeats (default: the best GPU)",
    },
    "preset": {"choices": ("quick", "full"), "help": "how much to sweep (default: quick)"},
    "axis": {"action": "append", "metavar": "NAME=V1,V2", "help": "replace an axis's values, as in n=2**20; repeats"},
    "backend": {"choices": ("auto", "kompute", "vulkan"), "help": "auto (the default) uses Kompute where it can"},
    "timer": {"choices": TIMER_CHOICES, "help": "which clock times a run (default: timestamp)"},
    "clocks": {
        "choices": ("hold", "as-is"),
        "help": "hold (the default) keeps the GPU at full clock; as-is shows what a bursty application gets",
    },
    "passes": {"action": "store_const", "const": True, "help": "also time each pass of a kernel"},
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


def add_keyword_option(add: Callable[..., object]) -> None:
    """pytest has its own."""
    add("-k", dest="keyword", metavar="EXPR", help="only the cases whose names match, as in pytest: 'grid and not f16'")


def require_seconds(name: str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) <= MOST_SECONDS):
        raise UsageError(f"{name} takes seconds, above 0 and up to a day, not {value!r}")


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
    passes: bool | None = None
    # The values of `axis` as they were typed, for axes of text.
    axis_text: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_options(cls, options: object, prefix: str = "", stored: Mapping[str, Any] | None = None) -> "Settings":
        """Options that were not given come from `stored`, or else have their defaults."""
        names = [setting.name for setting in fields(cls)]
        given = {name: value for name in names if (value := getattr(options, prefix + name, None)) is not None}
        if "axis" in given:
            given["axis"], given["axis_text"] = parse_axes(given["axis"]), split_axes(given["axis"])
        for name in ("max_time", "timeout"):
            require_seconds(f"--{name.replace('_', '-')}", given.get(name, 1))
        return cls(**{**{name: value for name, value in (stored or {}).items() if name in names}, **given})

    def budget(self, is_software: bool) -> float:
        """The seconds of sampling that a case gets."""
        return self.max_time or _BUDGETS[self.preset, is_software]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
