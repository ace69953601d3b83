"""The configuration that a winner's gain is stated against."""

import importlib.util
import inspect
from collections.abc import Iterable, Sequence

from uvkbench import kernels
from uvkbench.engine.sweeps import AUTO, Axes
from uvkbench.model.errors import UsageError
from uvkbench.run.catalog import Benchmark
from uvkbench.run.options import parse_axes
from uvkbench.run.plan import Case, describe_axes


def parse_default(assignments: Iterable[str]) -> Axes:
    asked: Axes = {}
    for assignment in assignments:
        if assignment.count("=") != 1 or "," in assignment or not all(map(str.strip, assignment.split("="))):
            raise UsageError(f"--default takes NAME=VALUE, not {assignment!r}")
        [(name, [value])] = parse_axes([assignment]).items()
        asked[name] = None if value == AUTO else value
    return asked


def check_default(asked: Axes, cases: Sequence[Case]) -> None:
    tunable = dict.fromkeys(name for case in cases for name in case.configuration)
    if unknown := [name for name in asked if name not in tunable]:
        raise UsageError(f"--default names {unknown[0]}, which is not a tunable axis: choose from {', '.join(tunable)}")
    if not any(asked.items() <= case.configuration.items() for case in cases):
        raise UsageError(f"--default {describe_axes(asked)} is not among the configurations: add it with --axis")


def default_of(cases: Sequence[Case], asked: Axes) -> int:
    """The position of the case that agrees most with `asked`, then with a built-in family's defaults, then is first."""
    preferences = asked, _family_defaults(cases[0].benchmark)

    def agreement(index: int) -> list[int]:
        return [len(wanted.items() & cases[index].configuration.items()) for wanted in preferences]

    return max(range(len(cases)), key=agreement)


def _family_defaults(benchmark: Benchmark) -> Axes:
    """What `evaluate` uses for the axes that are left out."""
    family = f"{kernels.__name__}.{benchmark.name}"
    if not benchmark.is_built_in or not importlib.util.find_spec(family):
        return {}
    build = importlib.import_module(family).kernel
    defaults = {name: parameter.default for name, parameter in inspect.signature(build).parameters.items()}
    return {name: value for name, value in defaults.items() if isinstance(value, str | int | float)}
