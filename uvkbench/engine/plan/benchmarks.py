"""Benchmarks, built in or in a user's file, and which of them a command asks for."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from uvkbench.engine.sweeps import NO_SWEEP, Sweep
from uvkbench.kernels import built_in_family
from uvkbench.model import paths
from uvkbench.model.errors import UsageError


@dataclass(frozen=True)
class Benchmark:
    """A test function that takes `gpu_benchmark`. `takes_input`: it or one of its fixtures takes `gpu_input`."""

    name: str
    function: Callable[..., object]
    path: Path
    takes_input: bool = False

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def sweep(self) -> Sweep:
        return getattr(self.function, "uvk_sweep", NO_SWEEP)

    @property
    def is_built_in(self) -> bool:
        """A benchmark that a user has added to that folder is not."""
        return self.path.parent == paths.BENCHMARKS and built_in_family(self.name) is not None


def built_in() -> dict[str, Path]:
    return {path.stem.removeprefix("bench_"): path for path in sorted(paths.BENCHMARKS.glob("bench_*.py"))}


@dataclass(frozen=True)
class Wanted:
    """`tests` has for each file the names after `::`, where "" means all. `keyword` is for pytest's -k."""

    tests: dict[Path, list[str]]
    keyword: str | None = None
    # As the run folder stores them: they mean the same in any folder. Empty for all that are built in.
    names: Sequence[str] = ()

    @classmethod
    def parse(cls, names: Sequence[str], keyword: str | None = None) -> "Wanted":
        """Each name is a family's, or FILE.py, perhaps with `::test_name`. With none, all that are built in."""
        families, stored = built_in(), []
        tests: dict[Path, list[str]] = {}
        for given in names or families:
            name, colons, test = given.partition("::")
            if name.lower().endswith(".py"):
                if not Path(name).is_file():
                    raise UsageError(f"{name}: no such file")
                name = str(file := Path(name).resolve())
            elif name in families:
                file = families[name]
            else:
                raise UsageError(f"unknown benchmark {name!r}: give a .py file or one of {', '.join(families)}")
            if "[" in str(file):
                raise UsageError(f"pytest cannot run a file whose path has a square bracket: {file}")
            tests.setdefault(file, []).append(test)
            stored.append(name + colons + test)
        return cls(tests, keyword, stored if names else ())
