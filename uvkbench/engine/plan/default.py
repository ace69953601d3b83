"""Picks a sweep's default configuration. Gains are stated against it, and it is advised if nothing beats it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from uvkbench.engine.plan.axes import describe_axes, split_axes, values_for
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.sweeps import AUTO, Axes
from uvkbench.kernels import built_in_family
from uvkbench.model.errors import UsageError
from uvkbench.model.family import FAMILIES, defaults


def parse_default(assignments: Iterable[str], cases: Sequence[Case]) -> Axes:
    asked: Axes = {}
    for assignment in assignments:
        if assignment.count("=") != 1 or "," in assignment or not all(map(str.strip, assignment.split("="))):
            raise UsageError(f"--default takes NAME=VALUE, not {assignment!r}")
        [(name, texts)] = split_axes([assignment]).items()
        [value] = values_for(name, texts, {case.axes.get(name) for case in cases})
        asked[name] = None if value == AUTO else value
    _check_default(asked, cases)
    return asked


def _check_default(asked: Axes, cases: Sequence[Case]) -> None:
    tunable = dict.fromkeys(name for case in cases for name in case.configuration)
    if unknown := [name for name in asked if name not in tunable]:
        raise UsageError(f"--default names {unknown[0]}, which is not a tunable axis: choose from {', '.join(tunable)}")
    if not any(asked.items() <= case.configuration.items() for case in cases):
        raise UsageError(f"--default {describe_axes(asked)} is not among the configurations: add it with --axis")


def by_ranking(cases: Iterable[Case]) -> list[list[Case]]:
    """Each group of cases that are ranked together, and so have one default."""
    rankings = defaultdict(list)
    for case in cases:
        rankings[case.ranking].append(case)
    return list(rankings.values())


def default_of(cases: Sequence[Case], asked: Axes) -> int:
    """Return the index of the case that agrees most with `asked`. Ties go to the family's default, then the first."""
    usual = _family_defaults(cases[0].benchmark)

    def agreement(index: int) -> tuple[int, bool, int]:
        axes = cases[index].configuration.items()
        return len(asked.items() & axes), cases[index].is_family_default, len(usual.items() & axes)

    return max(range(len(cases)), key=agreement)


def _family_defaults(benchmark: Benchmark) -> Axes:
    """The defaults of the family with the benchmark's name: a built-in benchmark's own, or else the user's."""
    family = built_in_family(benchmark.name) if benchmark.is_built_in else FAMILIES.get(benchmark.name)
    return dict(defaults(family)) if family else {}
