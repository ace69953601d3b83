"""Which cases a run has. Bad settings are refused here, before anything is measured or written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from uvkbench.device.selection import Target, select
from uvkbench.device.support import require_buffer_fits
from uvkbench.engine.failure import describe_failure
from uvkbench.engine.plan.axes import describe_axes, values_for
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.family_default import FamilyDefaults
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.plan.user_input import UserInput
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.engine.survey.tried import has_been_tried
from uvkbench.engine.sweeps import AUTO, MAX_CASES, Axes
from uvkbench.model.arrays import Array, to_dtype
from uvkbench.model.errors import IllegalAxis, Unsupported, UsageError
from uvkbench.model.giving_up import given_up
from uvkbench.model.random_arrays import random_array
from uvkbench.model.system import quoted
from uvkbench.results.folder import case_key
from uvkbench.results.schema import Cell
from uvkbench.shader.tools import require_tools

# While its order is unclear, a race may go on for this many seconds per entrant.
_OVERTIME = 1.5
# The seconds that all of a command's races share to settle close calls.
SPARE_SECONDS = 32.0


@dataclass(frozen=True, eq=False)
class Case:
    """One benchmark with one set of axis values on one device. It becomes one row.

    `further_tunable` are the axes that the family's default sets and the sweep lacks.
    """

    benchmark: Benchmark
    target: Target
    axes: Axes
    is_family_default: bool = False
    further_tunable: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        return case_key(self.target.name, self.benchmark.name, self.axes)

    @property
    def tunable(self) -> tuple[str, ...]:
        return self.benchmark.sweep.tunable + self.further_tunable

    @property
    def problem(self) -> Axes:
        return {name: value for name, value in self.axes.items() if name not in self.tunable}

    @property
    def configuration(self) -> Axes:
        return {name: value for name, value in self.axes.items() if name in self.tunable}

    @cached_property
    def gives_up(self) -> str:
        """What its sweep says that this configuration gives up, such as accuracy, or "" if nothing."""
        return given_up(self.benchmark.sweep.gives_up, self.axes)

    @cached_property
    def problem_key(self) -> str:
        """A key that the cases of one problem on one device share.

        They get one back end, so that their times compare.
        """
        return case_key(self.target.name, self.benchmark.name, self.problem)

    @property
    def ranking(self) -> tuple[str, str]:
        """A key that is shared by the cases that are ranked together."""
        return self.problem_key, self.gives_up

    @property
    def title(self) -> str:
        return f"{self.benchmark.name} {describe_axes(self.axes)}".strip()

    @property
    def subgroup_size(self) -> int | None:
        size = self.axes["subgroup_size"]
        return None if size is None else int(size)


def refusal_of(case: Case, error: BaseException | None, axes_were_asked: bool) -> BaseException | None:
    """Count an illegal axis value as unsupported if `--axis` gave it to a built-in benchmark.

    One `--axis` serves every benchmark of a run, so it need not suit all. A sweep's own illegal value stays an error.
    """
    if isinstance(error, IllegalAxis) and case.benchmark.is_built_in and axes_were_asked:
        return Unsupported(str(error))
    return error


def require_few_enough(cases: int) -> None:
    if cases > MAX_CASES:
        raise UsageError(f"the run has more than {MAX_CASES:,} cases: narrow it with --axis")


class Plan:
    """A command's settings and devices, and the cases that they give each benchmark.

    Without `targets`, it selects the devices that the settings name. With `adds_defaults`, a built-in benchmark on a
    GPU also gets its family's default as a case, if its sweep lacks that.
    """

    def __init__(self, settings: Settings, targets: Sequence[Target] | None = None, adds_defaults: bool = True) -> None:
        self.settings, self._adds_defaults = settings, adds_defaults
        self.input = UserInput.read(settings.input) if settings.input is not None else None
        self.overrides: dict[str, list[Cell]] = dict(settings.axis)
        if self.input:
            for name, values in self.input.axes.items():
                if self.overrides.setdefault(name, values) != values:
                    raise UsageError(f"--axis {name} disagrees with the input, whose {name} is {values[0]}")
        self._also_asked: dict[str, list[str]] = {}
        self._with_defaults: dict[tuple[Benchmark, str], list[Case]] = {}
        require_tools()
        self.targets = list(targets or map(surveyed, select(settings.device)))

    def ask_for(self, axis: str, texts: list[str]) -> None:
        """Ask for values as `--axis` does. The axis may also be a parametrize mark's, whose values are not replaced."""
        self._also_asked[axis] = texts

    def notices(self) -> list[str]:
        """Return lines that name each device, and say if it is a software driver or one that uvkbench has not met."""
        lines = [] if self.settings.device or not self.targets[0].capabilities.is_software else ["No GPU found."]
        for device in (target.capabilities for target in self.targets):
            kind = "a software driver, so its times are the CPU's" if device.is_software else device.driver
            lines.append(f"Device: {device.name}, {kind}")
        if not all(has_been_tried(target.capabilities) for target in self.targets):
            devices = "".join(f" --device {quoted(selector)}" for selector in self.settings.device)
            lines.append(f"This driver is new to uvkbench: check it with `uvkbench doctor --self-test{devices}`.")
        return lines

    def rule(self, target: Target, entrants: int, spare_seconds: float) -> Rule:
        """Return the stopping rule for a race of this many entrants, which may spend `spare_seconds` on close calls.

        A `--max-time` below the default shrinks the extra time in proportion.
        """
        is_software = target.capabilities.is_software
        budget = self.settings.budget(is_software)
        share = min(budget / replace(self.settings, max_time=None).budget(is_software), 1)
        most, spare = share * _OVERTIME * entrants, share * min(spare_seconds, _OVERTIME * entrants)
        # A software driver is always noisy, so there a large run cannot afford to settle everything.
        return Rule.for_ranking(budget, is_software, spare if is_software else most, spare)

    def require_timing(self) -> None:
        for target in self.targets:
            if reason := target.capabilities.why_untimed:
                raise UsageError(reason)

    def check(self, benchmarks: Sequence[Benchmark], each_named: bool) -> None:
        """Every `--axis` value must suit some benchmark. The input must suit some, or all if they were named."""
        for name, count in Counter(benchmark.name for benchmark in benchmarks).items():
            if count > 1:
                raise UsageError(f"{count} benchmarks are named {name}: rename one, or run them apart")
        for name, texts in self._typed().items():
            sweeps = [benchmark.sweep for benchmark in benchmarks if name in benchmark.sweep.values()]
            if not sweeps:
                known = dict.fromkeys(axis for benchmark in benchmarks for axis in benchmark.sweep.values())
                raise UsageError(f"unknown axis {name!r}: choose from {', '.join(known)}")
            for text in texts:
                values = [values_for(name, [text], sweep.values()[name])[0] for sweep in sweeps]
                reasons = [sweep.why_illegal(name, value) for sweep, value in zip(sweeps, values, strict=True)]
                if all(reasons):
                    raise UsageError(f"--axis {name} cannot be {values[0]!r}: {reasons[0]}")
        reasons = [reason for benchmark in benchmarks if (reason := self._why_input_is_refused(benchmark))]
        if reasons and (each_named or len(reasons) == len(benchmarks)):
            raise UsageError(reasons[0])
        self._check_cases(benchmarks, each_named)

    def _check_cases(self, benchmarks: Sequence[Benchmark], each_named: bool) -> None:
        axes, total = self.settings.axis, 0
        # A number may fairly apply to no variant in the run, but a choice that no case has is a mistake.
        unmet = {name for name, values in axes.items() if isinstance(values[0], str) and AUTO not in values}
        for benchmark in benchmarks:
            before, asked = total, self.overrides_of(benchmark)
            for target in self.targets:
                cases = self._swept(benchmark, target)
                unmet -= {name for name in unmet for case in cases if case.axes.get(name) in asked[name]}
                total += len(cases)
                require_few_enough(total)
            if each_named and total == before:
                raise self._no_case(f"no case of {benchmark.name}")
        if not total or unmet:
            raise self._no_case("no case")

    def _no_case(self, subject: str) -> UsageError:
        asked = " ".join(f"{name}={','.join(map(str, values))}" for name, values in self.settings.axis.items())
        hint = ", or try --preset full" if self.settings.preset == "quick" else ""
        return UsageError(f"{subject} has {asked or 'axis values that suit this device'}: see `uvkbench list`{hint}")

    def cases(self, benchmark: Benchmark, target: Target) -> list[Case]:
        """Return the sweep's cases. On a GPU a built-in benchmark also has its family's default for each problem."""
        cases = self._swept(benchmark, target)
        is_gpu = target.capabilities.is_real_gpu or target.capabilities.profile
        if not (cases and self._adds_defaults and benchmark.is_built_in and is_gpu):
            return cases
        if (key := (benchmark, target.name)) not in self._with_defaults:
            device, asked = target.capabilities, self.overrides_of(benchmark)
            found = FamilyDefaults(
                benchmark, device, asked, self.settings, lambda axes: self.array(Case(benchmark, target, axes))
            ).added_to([case.axes for case in cases])
            further = tuple(name for name in found[0][0] if name not in cases[0].axes)
            self._with_defaults[key] = [Case(benchmark, target, *one, further) for one in found]
        return self._with_defaults[key]

    def _swept(self, benchmark: Benchmark, target: Target) -> list[Case]:
        if self._why_input_is_refused(benchmark):
            return []
        pin_sizes = self.settings.backend != "kompute"
        # A user names a profile to learn which of their cases its device could not run.
        fitted = benchmark.is_built_in or not target.capabilities.profile
        try:
            spanned = benchmark.sweep.cases(
                self.settings.preset, self.overrides_of(benchmark), target.capabilities, pin_sizes, fitted
            )
            # A fault in `gives_up` must show before anything is measured.
            for axes in spanned:
                given_up(benchmark.sweep.gives_up, axes)
        except UsageError:
            raise
        except Exception as error:
            # A constraint or an axis can be a function of the user's.
            raise UsageError(f"cannot expand the sweep of {describe_failure(error, benchmark.path)}") from None
        return [Case(benchmark, target, axes) for axes in spanned]

    def overrides_of(self, benchmark: Benchmark) -> dict[str, list[Cell]]:
        """Return the values that replace those of its axes. `1.10` stays text only on an axis that has that text."""
        known = benchmark.sweep.values()
        asked = self._typed() | self._also_asked
        typed = {name: values_for(name, texts, known.get(name, [])) for name, texts in asked.items()}
        return self.overrides | typed

    def _typed(self) -> dict[str, list[str]]:
        typed = self.settings.axis_text
        return {name: typed.get(name) or list(map(str, values)) for name, values in self.settings.axis.items()}

    def array(self, case: Case) -> Array:
        """Return the case's `gpu_input`: the array of `--input`, or random data of its `rows`, `n` and `dtype`."""
        if self.input:
            return self.input.array
        axes = case.axes
        if axes.get("n") is None:
            raise ValueError("gpu_input takes its length from an axis named n: add one to the @sweep")
        rows, n = int(axes.get("rows") or 1), int(axes["n"] or 0)
        dtype = str(axes.get("dtype") or "f32")
        require_buffer_fits(rows * n * to_dtype(dtype).itemsize, case.target.capabilities)
        return random_array((rows, n) if rows > 1 else n, dtype)

    def _why_input_is_refused(self, benchmark: Benchmark) -> str | None:
        if not self.input:
            return None
        reason = self.input.why_illegal(benchmark.sweep) if benchmark.takes_input else "it makes its own inputs"
        return reason and f"{benchmark.name} cannot take {self.settings.input}: {reason}"
