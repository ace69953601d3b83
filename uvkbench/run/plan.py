"""Which cases a run has. Bad settings are refused here, before anything is measured or written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from uvkbench.device.selection import Target, select
from uvkbench.engine.sweeps import AUTO, MAX_CASES, Axes
from uvkbench.model.arrays import Array, random_array
from uvkbench.model.errors import UsageError
from uvkbench.results.folder import case_key
from uvkbench.results.schema import Cell
from uvkbench.run.catalog import Benchmark, describe_failure
from uvkbench.run.options import Settings
from uvkbench.run.user_input import UserInput
from uvkbench.shader.module import require_tools


@dataclass(frozen=True)
class Case:
    benchmark: Benchmark
    target: Target
    axes: Axes

    @property
    def key(self) -> str:
        return case_key(self.target.name, self.benchmark.name, self.axes)

    @property
    def problem(self) -> Axes:
        return {name: value for name, value in self.axes.items() if name not in self.benchmark.sweep.tunable}

    @property
    def configuration(self) -> Axes:
        return {name: value for name, value in self.axes.items() if name in self.benchmark.sweep.tunable}

    @property
    def ranking(self) -> str:
        """Shared by the cases that are ranked together."""
        return case_key(self.target.name, self.benchmark.name, self.problem)

    @property
    def subgroup_size(self) -> int | None:
        size = self.axes["subgroup_size"]
        return None if size is None else int(size)


def describe_axes(axes: Axes, separator: str = " ") -> str:
    shown = {name: value for name, value in axes.items() if value is not None and (name, value) != ("cache", "hot")}
    return separator.join(f"{name}={value}" for name, value in shown.items())


class Plan:
    def __init__(self, settings: Settings, targets: Sequence[Target] | None = None) -> None:
        self.settings = settings
        self.input = UserInput.read(settings.input) if settings.input is not None else None
        self.overrides: dict[str, list[Cell]] = dict(settings.axis)
        if self.input:
            for name, values in self.input.axes.items():
                if self.overrides.setdefault(name, values) != values:
                    raise UsageError(f"--axis {name} disagrees with the input, whose {name} is {values[0]}")
        require_tools()
        self.targets = list(targets or select(settings.device))

    def notices(self) -> list[str]:
        """Which devices the run uses, and whether they are GPUs at all."""
        lines = [] if self.settings.device or not self.targets[0].capabilities.is_software else ["No GPU found."]
        for device in (target.capabilities for target in self.targets):
            kind = "a software driver, so its times are the CPU's" if device.is_software else device.driver
            lines.append(f"Device: {device.name}, {kind}")
        return lines

    def check(self, benchmarks: Sequence[Benchmark], each_named: bool) -> None:
        """Every `--axis` value must suit some benchmark. The input must suit some, or all if they were named."""
        for name, count in Counter(benchmark.name for benchmark in benchmarks).items():
            if count > 1:
                raise UsageError(f"{count} benchmarks are named {name}: rename one, or run them apart")
        for name, values in self.settings.axis.items():
            sweeps = [benchmark.sweep for benchmark in benchmarks if name in benchmark.sweep.values()]
            if not sweeps:
                known = dict.fromkeys(axis for benchmark in benchmarks for axis in benchmark.sweep.values())
                raise UsageError(f"unknown axis {name!r}: choose from {', '.join(known)}")
            for value in values:
                reasons = [sweep.why_illegal(name, value) for sweep in sweeps]
                if all(reasons):
                    raise UsageError(f"--axis {name} cannot be {value!r}: {reasons[0]}")
        refusals = [refusal for benchmark in benchmarks if (refusal := self._input_refusal(benchmark))]
        if refusals and (each_named or len(refusals) == len(benchmarks)):
            raise UsageError(refusals[0])
        self._check_cases(benchmarks, each_named)

    def _check_cases(self, benchmarks: Sequence[Benchmark], each_named: bool) -> None:
        axes, total = self.settings.axis, 0
        # A number may fairly apply to no variant in the run, but a choice that no case has is a mistake.
        unmet = {name for name, values in axes.items() if isinstance(values[0], str) and AUTO not in values}
        for benchmark in benchmarks:
            before = total
            for target in self.targets:
                cases = self.cases(benchmark, target)
                unmet -= {name for name in unmet for case in cases if case.axes.get(name) in axes[name]}
                total += len(cases)
                if total > MAX_CASES:
                    raise UsageError(f"the run has more than {MAX_CASES:,} cases: narrow it with --axis")
            if each_named and total == before:
                raise self._no_case(f"no case of {benchmark.name}")
        if not total or unmet:
            raise self._no_case("no case")

    def _no_case(self, subject: str) -> UsageError:
        asked = " ".join(f"{name}={','.join(map(str, values))}" for name, values in self.settings.axis.items())
        hint = ", or try --preset full" if self.settings.preset == "quick" else ""
        return UsageError(f"{subject} has {asked or 'a place on this device'}: see `uvkbench list`{hint}")

    def cases(self, benchmark: Benchmark, target: Target) -> list[Case]:
        if self._input_refusal(benchmark):
            return []
        pin_sizes = self.settings.backend != "kompute"
        try:
            spanned = benchmark.sweep.cases(self.settings.preset, self.overrides, target.capabilities, pin_sizes)
        except UsageError:
            raise
        except Exception as error:
            # A constraint or an axis can be a function of the user's.
            raise UsageError(f"cannot expand the sweep of {describe_failure(error, benchmark.path)}") from None
        return [Case(benchmark, target, axes) for axes in spanned]

    def array(self, axes: Axes) -> Array:
        """`gpu_input`: the user's array, or random data of the case's `rows`, `n` and `dtype`."""
        if self.input:
            return self.input.array
        if axes.get("n") is None:
            raise ValueError("gpu_input needs an axis named n")
        rows, n = int(axes.get("rows") or 1), int(axes["n"] or 0)
        return random_array((rows, n) if rows > 1 else n, str(axes.get("dtype") or "f32"))

    def arguments(self, case: Case) -> dict[str, object]:
        """What uvkbench itself passes to a benchmark's function."""
        given: dict[str, object] = {**case.axes, "gpu_capabilities": case.target.capabilities}
        if case.benchmark.takes_input:
            given["gpu_input"] = self.array(case.axes)
        return given

    def _input_refusal(self, benchmark: Benchmark) -> str | None:
        if not self.input:
            return None
        reason = self.input.why_illegal(benchmark.sweep) if benchmark.takes_input else "it makes its own inputs"
        return reason and f"{benchmark.name} cannot take {self.settings.input}: {reason}"
