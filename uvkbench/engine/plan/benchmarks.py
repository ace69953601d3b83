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
    """A test function that takes `gpu_benchmark`. `takes_input` is true if it or a fixture of it takes `gpu_input`."""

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
        """Whether it ships with uvkbench. A user's file in the folder of built-in benchmarks does not count."""
        return self.path.parent == paths.BENCHMARKS and built_in_family(self.name) is not None


def benchmark_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("bench_*.py") if path.is_file())


def built_in() -> dict[str, Path]:
    return {path.stem.removeprefix("bench_"): path for path in benchmark_files(paths.BENCHMARKS)}


@dataclass(frozen=True)
class Wanted:
    """The benchmarks that a command names.

    `tests` has, for each file, the names that follow `::`, where "" means all. `keyword` is the expression of -k.
    """

    tests: dict[Path, list[str]]
    keyword: str | None = None
    # The names as run.json stores them, with absolute paths. No name at all stands for every built-in benchmark.
    names: Sequence[str] = ()
    # The folders among the names, each of which stands for all its bench_*.py.
    folders: Sequence[Path] = ()

    @property
    def names_each(self) -> bool:
        """Whether the user has picked out every benchmark, so that one which cannot be run is a mistake."""
        return bool(self.names) and not self.keyword and not self.folders

    def is_from_folder(self, file: Path) -> bool:
        """Whether the file was found in a folder and not named.

        It may then be a helper with no benchmark of its own.
        """
        return bool(self.folders) and all(name.partition("::")[0] != str(file) for name in self.names)

    @classmethod
    def parse(cls, names: Sequence[str], keyword: str | None = None) -> "Wanted":
        """Each name is a built-in benchmark, a folder, or FILE.py with an optional `::test_name`.

        No names at all mean every built-in benchmark. A folder that is named like one must be written as `./NAME`.
        """
        families, stored, folders = built_in(), [], []
        tests: dict[Path, list[str]] = {}
        for given in names or families:
            name, colons, test = given.partition("::")
            if test and Path(given).is_dir():
                raise UsageError(f"pytest cannot run a file whose path has `::`: rename the folder {given}")
            if name.lower().endswith(".py") and not Path(name).is_dir():
                if not Path(name).is_file():
                    raise UsageError(f"{name}: no such file")
                files = [Path(name := str(Path(name).resolve()))]
            elif name in families:
                files = [families[name]]
            elif name and Path(name).is_dir():
                if not (files := [file.resolve() for file in benchmark_files(Path(name))]):
                    raise UsageError(f"the folder {name} has no bench_*.py")
                if test:
                    raise UsageError(f"{given}: `::` follows a file, so choose among a folder's benchmarks with -k")
                folders.append(Path(name := str(Path(name).resolve())))
            else:
                known = ", ".join(families)
                raise UsageError(f"unknown benchmark {name!r}: give a .py file, a folder or one of {known}")
            for file in files:
                if "[" in str(file):
                    raise UsageError(f"pytest cannot run a file whose path has a square bracket: {file}")
                tests.setdefault(file, []).append(test)
            stored.append(name + colons + test)
        return cls(tests, keyword, stored if names else (), folders)
