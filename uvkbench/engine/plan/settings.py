"""The options of `uvkbench run`, which pytest takes with a `--uvk-` prefix.

Every pytest run in the environment imports this module, so it must not import anything slow.
"""

import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from uvkbench.engine.plan.axes import parse_axes, split_axes
from uvkbench.engine.timing import TIMER_CHOICES
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell

MOST_SECONDS = 86400
# The default `--max-time` in seconds, by preset and by whether the device is a software driver.
_BUDGETS = {("quick", False): 0.1, ("full", False): 0.15, ("quick", True): 0.02, ("full", True): 0.2}

_OPTIONS: dict[str, dict[str, Any]] = {
    "device": {
        "action": "append",
        "metavar": "D",
        "help": "use this device: an index or part of a name from `uvkbench devices`, `all`, `lavapipe:4|8|16` for "
        "the software driver at that subgroup size, `adb://[SERIAL]` for a phone, or `ssh://[user@]host[:port][/D]`. "
        "Repeat the option for several devices (default: this machine's best GPU, or else a software driver)",
    },
    "preset": {
        "choices": ("quick", "full"),
        "help": "sweep each benchmark's short list of axis values (quick) or its long one (full) (default: quick)",
    },
    "axis": {
        "action": "append",
        "metavar": "NAME=V1,V2",
        "help": "give an axis these values in place of the preset's, as in n=2**20,1000. Repeat the option for "
        "several axes. `uvkbench list` shows each benchmark's axes",
    },
    "backend": {
        "choices": ("auto", "kompute", "vulkan"),
        "help": "dispatch through the Kompute library, or directly through Vulkan. auto uses Kompute for a problem "
        "if it can run all of that problem's cases and time them accurately (default: auto)",
    },
    "timer": {
        "choices": TIMER_CHOICES,
        "help": "time each run with the GPU's timestamps (timestamp), with the host's clock around a submission "
        "(submit), with that less the time of an empty dispatch (submit-minus-empty), or with a clock that the "
        "shader itself reads (shader) (default: timestamp)",
    },
    "clocks": {
        "choices": ("hold", "as-is"),
        "help": "hold keeps the GPU at its full clock with background work; as-is adds no such work, and shows what "
        "an application gets that dispatches only now and then (default: hold)",
    },
    "passes": {
        "action": "store_const",
        "const": True,
        "help": "also time each dispatch, copy and fill of a kernel, and write those times to passes.csv",
    },
    "input": {
        "metavar": "FILE.npy",
        "help": "use the array in this NumPy file as the benchmark's input (default: random data)",
    },
    "label": {"metavar": "TEXT", "help": "store this text in the `label` column of every row"},
    "max-time": {
        "type": float,
        "metavar": "SECONDS",
        "help": "sample each case for about this many seconds; a close or noisy ranking may take longer (default: "
        f"{_BUDGETS['quick', False]} in the quick preset and {_BUDGETS['full', False]} in the full one, or "
        f"{_BUDGETS['quick', True]} and {_BUDGETS['full', True]} on a software driver)",
    },
    "timeout": {
        "type": float,
        "metavar": "SECONDS",
        "help": "count the driver as hung, and fail the case, after this many seconds without an answer (default: 30)",
    },
    "out": {"metavar": "DIR", "help": "write the results to this folder (default: a new folder under results/)"},
    "resume": {
        "action": "store_true",
        "help": "finish the interrupted run whose folder --{prefix}out names. Options that you leave out keep the "
        "values that the run had",
    },
}


def add_options(add: Callable[..., object], prefix: str = "", without: Iterable[str] = ()) -> None:
    for name, keywords in _OPTIONS.items():
        if name not in without:
            add(f"--{prefix}{name}", **keywords | {"help": keywords["help"].format(prefix=prefix)})


def add_keyword_option(add: Callable[..., object]) -> None:
    """This is for the commands alone, since pytest has a -k of its own."""
    meaning = "keep only the cases whose names match this expression, as pytest's -k does: 'grid and not f16'"
    add("-k", dest="keyword", metavar="EXPR", help=meaning)


def require_seconds(name: str, value: object) -> None:
    if not (isinstance(value, numbers.Real) and 0 < float(value) <= MOST_SECONDS):
        raise UsageError(f"{name} takes seconds, above 0 and up to a day, not {value!r}")


@dataclass(frozen=True)
class Settings:
    """The values of a run's options, as run.json stores them."""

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
