"""Benchmarks, built in or in a user's file: test functions that take `gpu_benchmark`."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from uvkbench.engine.sweeps import NO_SWEEP, Sweep
from uvkbench.model import paths
from uvkbench.model.errors import UsageError
from uvkbench.model.family import build
from uvkbench.model.kernel import Kernel


class _Captured(BaseException):
    """Stops a test function where it hands over its kernel. Not an Exception, so that the function cannot catch it."""


@dataclass(frozen=True)
class Benchmark:
    function: Callable[..., object]
    path: Path

    @property
    def name(self) -> str:
        return self.function.__name__.removeprefix("test").removeprefix("_")

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n")[0]

    @property
    def sweep(self) -> Sweep:
        return getattr(self.function, "uvk_sweep", NO_SWEEP)

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)

    @property
    def is_built_in(self) -> bool:
        return self.path.parent == paths.BENCHMARKS

    @property
    def takes_input(self) -> bool:
        return "gpu_input" in self.parameters

    def kernel(self, arguments: Mapping[str, Any]) -> Kernel:
        """The kernel that the function would measure, given these arguments or more."""

        def capture(kernel: Any, *arrays: Any, **axes: Any) -> NoReturn:
            offered = {**arguments, "capabilities": arguments.get("gpu_capabilities")}
            raise _Captured(build(kernel, arrays, axes, offered) if callable(kernel) else kernel)

        available = {**arguments, "gpu_benchmark": capture}
        try:
            self.function(**{name: available[name] for name in self.parameters if name in available})
        except _Captured as captured:
            kernel: Kernel = captured.args[0]
            return kernel
        raise UsageError(f"{self.function.__name__} never calls gpu_benchmark")


def built_in() -> dict[str, Path]:
    return {path.stem.removeprefix("bench_"): path for path in sorted(paths.BENCHMARKS.glob("bench_*.py"))}


def find(names: Sequence[str]) -> list[Benchmark]:
    """The benchmarks that these family names and Python files hold. With no names, all that are built in."""
    families = built_in()
    files = []
    for name in names or families:
        if name.lower().endswith(".py"):
            if not Path(name).is_file():
                raise UsageError(f"{name}: no such file")
            files.append(Path(name).resolve())
        elif name in families:
            files.append(families[name])
        else:
            raise UsageError(f"unknown benchmark {name!r}: give a .py file or one of {', '.join(families)}")
    return [benchmark for path in dict.fromkeys(files) for benchmark in _read(path)]


def _read(path: Path) -> list[Benchmark]:
    if "[" in str(path):
        raise UsageError(f"pytest cannot run a file whose path has a square bracket: {path}")
    spec = importlib.util.spec_from_file_location(f"uvkbench_catalog_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As under pytest, a file can import its neighbours.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(f"cannot load {describe_failure(error, path)}") from None
    functions = [value for name, value in vars(module).items() if name.startswith("test") and inspect.isfunction(value)]
    benchmarks = [Benchmark(function, path) for function in functions]
    if found := [benchmark for benchmark in benchmarks if "gpu_benchmark" in benchmark.parameters]:
        return found
    raise UsageError(f"{path.name} has no test function that takes gpu_benchmark")


def describe_failure(error: BaseException, path: Path) -> str:
    """One line: the last place in that file on the error's way, and the error."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
    return " ".join(f"{path.name}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}".split())
