"""The cases that a built-in benchmark gains on a GPU: for each problem, what `measure` runs when it is given no axes.

A family chooses that from its arrays, so the benchmark's function is called for them while the run is planned.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from uvkbench.device.support import why_device_cannot_run, why_kompute_cannot_run
from uvkbench.engine.binding.compiling import Compilers
from uvkbench.engine.binding.program import Program
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.sweeps import AUTO, Axes, Overrides
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.model.arrays import Array
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import Unsupported
from uvkbench.model.family import Family, build, build_preferred, defaults, preference_of
from uvkbench.model.kernel import Indirect, Kernel


@dataclass(frozen=True)
class _Call:
    """What a benchmark's function hands to `gpu_benchmark`."""

    family: Family
    arrays: Sequence[Any]
    axes: Mapping[str, Any]

    @property
    def axis_names(self) -> list[str]:
        """The family's parameters that follow its arrays."""
        return list(inspect.signature(self.family).parameters)[len(self.arrays) :]


@dataclass(frozen=True)
class FamilyDefaults:
    """Finds the default cases of one benchmark on one device. `array` gives a case's `gpu_input`."""

    benchmark: Benchmark
    capabilities: Capabilities
    overrides: Overrides
    settings: Settings
    array: Callable[[Axes], Array]

    def added_to(self, cases: Sequence[Axes]) -> list[tuple[Axes, bool]]:
        """Return the cases and any missing defaults, each with whether it is a default.

        All have the same axis names.
        """
        problems: dict[tuple[object, ...], list[Axes]] = {}
        for case in cases:
            problems.setdefault(tuple(self._problem_of(case).values()), []).append(case)
        self._compile_first_choices([rivals[0] for rivals in problems.values()])
        found, by_variant = [], _axes_by_variant(cases)
        for rivals in problems.values():
            default = None
            # Whatever keeps the default from being built is reported by the problem's other cases.
            with suppress(Exception):
                default = self._default_among(rivals, by_variant)
            joined = [*rivals, default] if default and default not in rivals else rivals
            found += [(case, case == default) for case in joined]
        blank = dict.fromkeys(name for case, _ in found for name in case)
        return [({**blank, **case}, is_default) for case, is_default in found]

    def _problem_of(self, case: Axes) -> Axes:
        return {name: value for name, value in case.items() if name not in self.benchmark.sweep.tunable}

    def _compile_first_choices(self, cases: Sequence[Axes]) -> None:
        """Compile each problem's preferred kernel in parallel, since the search would compile them one by one."""
        with closing(Compilers()) as compilers:
            start = partial(compilers.start, for_metal=self.capabilities.runs_on_metal)
            for case in cases:
                with suppress(Exception):
                    self._preferred(self._call(case), self._problem_of(case), start)
            compilers.wait()

    def _preferred(
        self, call: _Call, problem: Axes, require_runnable: Callable[[Kernel], None]
    ) -> tuple[Kernel, Mapping[str, Any]]:
        # The problem's axes count as the caller's own, as they would in `measure`.
        given = {name: problem[name] for name in call.axis_names if problem.get(name) is not None} | dict(call.axes)
        return build_preferred(call.family, call.arrays, given, {"capabilities": self.capabilities}, require_runnable)

    def _default_among(self, rivals: Sequence[Axes], by_variant: Mapping[object, set[str]]) -> Axes | None:
        """Return the rival that builds the default's kernel, or else a new case. None if the settings rule it out."""
        call, problem = self._call(rivals[0]), self._problem_of(rivals[0])
        kernel, chosen = self._preferred(call, problem, self._require_runnable)
        unfilled, offered = call.axis_names, {"capabilities": self.capabilities}
        usual, tunable = defaults(call.family), [name for name in rivals[0] if name not in problem]

        def is_the_default(case: Axes) -> bool:
            with suppress(Unsupported, ValueError):
                return _launches(build(call.family, call.arrays, call.axes, case | offered)) == _launches(kernel)
            return False

        default: Axes = rivals[0] | {name: usual.get(name) for name in tunable}
        default |= {name: value for name, value in chosen.items() if name in default or value != usual.get(name)}
        for rival in rivals:
            agrees = all(rival[name] is None or default[name] in (None, rival[name]) for name in tunable)
            if agrees and rival["subgroup_size"] is None and is_the_default(rival):
                return rival
        # The quick preset already runs a default that is the same for every problem, so the full preset leaves it out.
        prefers = preference_of(call.family)
        has_rule = prefers.rule if isinstance(prefers, Portable) else prefers
        if self.settings.preset == "full" and not has_rule and not chosen:
            return None
        # The family chooses these axes itself, so their values are found by trying which ones build the same kernel.
        known = self.benchmark.sweep.values()
        for name in (name for name in tunable if name in unfilled and name != "subgroup_size" and name not in usual):
            tries = (default | {name: value} for value in known[name] if value != AUTO and default[name] is None)
            default = next(filter(is_the_default, tries), default)
        # An axis that the sweep does not give this variant stays empty, as in the variant's other rows.
        variant = default.get("variant")
        here = _axes_by_variant(rivals)
        if used := here.get(None, set()) | here.get(variant, set()) or by_variant.get(variant):
            default |= {name: None for name in tunable if name not in chosen and name not in used}
        return default if all(self._is_asked_for(name, default[name]) for name in tunable) else None

    def _is_asked_for(self, name: str, value: object) -> bool:
        return name not in self.overrides or (AUTO if value is None else value) in self.overrides[name]

    def _call(self, case: Axes) -> _Call:
        """Call the function without pytest, which works since a built-in benchmark takes only uvkbench's fixtures."""
        calls: list[_Call] = []
        wanted = inspect.signature(self.benchmark.function).parameters
        offered: dict[str, object] = {
            **case,
            "gpu_benchmark": lambda family, *arrays, **axes: calls.append(_Call(family, arrays, axes)),
            "gpu_capabilities": self.capabilities,
            "gpu_input": self.array(case) if "gpu_input" in wanted else None,
        }
        self.benchmark.function(**{name: offered[name] for name in wanted})
        return calls[0]

    def _require_runnable(self, kernel: Kernel) -> None:
        for job in Program(kernel, capabilities=self.capabilities).work.jobs:
            reason = why_device_cannot_run(job, self.capabilities)
            if self.settings.backend == "kompute":
                reason = reason or why_kompute_cannot_run(job, self.capabilities)
            if reason:
                raise Unsupported(reason)


def _axes_by_variant(cases: Sequence[Axes]) -> dict[object, set[str]]:
    """For each variant, the axes that have a value in some case of that variant."""
    found: dict[object, set[str]] = {}
    for case in cases:
        found.setdefault(case.get("variant"), set()).update(name for name, value in case.items() if value is not None)
    return found


def _launches(kernel: Kernel) -> list[str]:
    """Describe the dispatches without compiling them. Two kernels of one problem are the same if these are equal."""
    return [
        repr((one.path, one.defines, one.constants, one.local_size, one.push, one.barrier))
        + ("" if isinstance(one.groups, Indirect) else repr(one.groups))
        for one in kernel.dispatches
    ]
