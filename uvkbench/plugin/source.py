"""pytest as a source of cases: it finds the functions, sets up their fixtures and calls them."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pytest

from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.plan.cases import Case, Plan, require_few_enough
from uvkbench.engine.result import Result
from uvkbench.engine.sweeps import check_axis
from uvkbench.model.errors import Unsupported
from uvkbench.model.family import Family, build
from uvkbench.model.giving_up import apart_text
from uvkbench.model.kernel import Kernel
from uvkbench.plugin import replay
from uvkbench.results.folder import case_key
from uvkbench.results.schema import Cell

PLUGIN_NAME = "uvkbench-source"


@dataclass
class _Built:
    """What is kept of an item from its function's call until its result is known."""

    take: Callable[[Kernel], None] | None
    benchmark_fixture: object = None
    reports: list[pytest.TestReport] = field(default_factory=list)


def benchmark_of(definition: pytest.Function, fixturenames: Iterable[str]) -> Benchmark:
    """Name a benchmark after its test. A method gains its class's name only if two tests in the file share a name."""
    function = definition.originalname
    name = function.removeprefix("test").removeprefix("_")
    if definition.cls:
        scopes = [definition.module, *filter(inspect.isclass, vars(definition.module).values())]
        if sum(hasattr(scope, function) for scope in scopes) > 1:
            name = f"{definition.cls.__name__.removeprefix('Test')}_{name}"
    return Benchmark(name, definition.function, definition.path, "gpu_input" in fixturenames)


class PytestSource:
    """A `Source`. An item stays set up until the next is built, which tells pytest what fixtures to keep."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.cases: list[Case] = []
        # By the parent's id and the function's name.
        self.benchmarks: dict[tuple[str, str], Benchmark] = {}
        self._parametrized: Counter[tuple[str, str]] = Counter()
        # By their function's id and their key, before any parametrize mark adds axes.
        self._planned: dict[tuple[tuple[str, str], str], Case] = {}
        # By node id. pytest sets an item up only once, so a case that is built again needs a new one.
        self._spare_items: dict[str, pytest.Function] = {}
        self._items: dict[Case, pytest.Function] = {}
        self._cases: dict[pytest.Item, Case] = {}
        self._built: dict[pytest.Item, _Built] = {}
        self._set_up: pytest.Function | None = None

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        benchmark = benchmark_of(metafunc.definition, metafunc.fixturenames)
        self.benchmarks[function_id(metafunc.definition)] = benchmark
        names = [name for name in benchmark.sweep.values() if name in metafunc.fixturenames]
        several = len(self.plan.targets) > 1 or len(self.plan.settings.device) > 1
        cases = [case for target in self.plan.targets for case in self.plan.cases(benchmark, target)]
        self._parametrized[function_id(metafunc.definition)] = len(cases)
        require_few_enough(self._parametrized.total())
        parameters = []
        for case in cases:
            self._planned[function_id(metafunc.definition), case.key] = case
            # pytest-benchmark compares by id, so the device is left out where that is unambiguous.
            label = describe_axes({**case.axes, "device": case.target.name if several else None}, "-")
            values = [case.axes[name] for name in names]
            parameters.append(pytest.param(*values, {"device": case.target.name, **case.axes}, id=label or "default"))
        metafunc.parametrize([*names, "uvk_case"], parameters, indirect=["uvk_case"])

    def adopt(self, items: Iterable[pytest.Item]) -> None:
        """Make a case of each item of a benchmark, apart from the placeholder that pytest makes for an empty sweep."""
        for item in items:
            if not (isinstance(item, pytest.Function) and "uvk_case" in item.fixturenames):
                continue
            if isinstance(item.callspec.params["uvk_case"], dict):
                case = self._cases[item] = self._case(item)
                self._items[case] = item
                group = f"{case.benchmark.name} {describe_axes(case.problem)}".strip()
                replay.use_device_clock(item, group + apart_text(case.gives_up))
        devices = [target.name for target in self.plan.targets]
        self.cases = sorted(self._items, key=lambda case: devices.index(case.target.name))

    def case_of(self, item: pytest.Item) -> Case | None:
        return self._cases.get(item)

    def item_of(self, case: Case) -> pytest.Function:
        return self._items[case]

    def is_built(self, item: pytest.Item) -> bool:
        return item in self._built

    def build(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        item = self._items[case]
        if item in self._built:
            item = self._spare(item)
            self._cases[item] = case
        self.tear_down(item)
        built = self._built[item] = _Built(take)
        self._set_up = item
        error = self._call(item, "setup") or self._call(item, "call")
        built.benchmark_fixture = item.funcargs.get("benchmark")
        called, built.take = not built.take, None
        if isinstance(error, pytest.skip.Exception):
            return Unsupported(str(error))
        return error or (None if called else RuntimeError("the test measured nothing: pass a Kernel to gpu_benchmark"))

    def hand_over(self, item: pytest.Item, kernel: Kernel | Family, *arrays: Any, **axes: Any) -> None:
        """Do what a test's call of `gpu_benchmark` asks: build the kernel if need be, and pass it on to be verified."""
        built, case = self._built[item], self._cases[item]
        if not built.take:
            raise RuntimeError("gpu_benchmark can be called once per test: use @sweep to measure several kernels")
        if callable(kernel):
            kernel = build(kernel, arrays, axes, {**case.axes, "capabilities": case.target.capabilities})
        elif not isinstance(kernel, Kernel):
            raise TypeError(f"gpu_benchmark takes a Kernel, not {type(kernel).__name__}")
        elif arrays or axes:
            raise TypeError("give gpu_benchmark a Kernel alone: only a family takes arrays and settings after it")
        take, built.take = built.take, None
        take(kernel)

    def publish(self, case: Case, result: Result) -> Mapping[str, Any] | None:
        built = self._built[self._items[case]]
        fixture, built.benchmark_fixture = built.benchmark_fixture, None
        return replay.replay(fixture, result) if result.samples_us else None

    def tear_down(self, next_item: pytest.Item | None) -> None:
        """End the item that is set up, keeping the fixtures that it shares with the next."""
        if item := self._set_up:
            self._set_up = None
            with warnings.catch_warnings():
                # The `benchmark` fixture gets its samples only after the race.
                warnings.filterwarnings("ignore", "Benchmark fixture was not used")
                self._call(item, "teardown", nextitem=next_item)
            # The fixtures' values hold the case's arrays.
            item.funcargs.clear()

    def take_reports(self, item: pytest.Item) -> list[pytest.TestReport]:
        reports, self._built[item].reports = self._built[item].reports, []
        return reports

    def _spare(self, item: pytest.Function) -> pytest.Function:
        if item.nodeid not in self._spare_items:
            parent, name = item.parent, item.originalname
            assert isinstance(parent, pytest.Module | pytest.Class)
            again = item.ihook.pytest_pycollect_makeitem(collector=parent, name=name, obj=getattr(parent.obj, name))
            self._spare_items |= {spare.nodeid: spare for spare in again}
        return self._spare_items.pop(item.nodeid)

    def _call(self, item: pytest.Item, when: Literal["setup", "call", "teardown"], **more: Any) -> BaseException | None:
        hook = getattr(item.ihook, f"pytest_runtest_{when}")
        call = pytest.CallInfo.from_call(
            lambda: hook(item=item, **more), when, reraise=(KeyboardInterrupt, pytest.exit.Exception)
        )
        report = item.ihook.pytest_runtest_makereport(item=item, call=call)
        self._built[item].reports.append(report)
        if report.failed and call.excinfo and not call.excinfo.errisinstance(Unsupported):
            item.ihook.pytest_exception_interact(node=item, call=call, report=report)
        return call.excinfo.value if call.excinfo else None

    def _case(self, item: pytest.Function) -> Case:
        parameters = dict(item.callspec.params)
        axes: dict[str, Cell] = dict(parameters.pop("uvk_case"))  # type: ignore[call-overload]
        device, function = str(axes.pop("device")), function_id(item)
        planned = self._planned[function, case_key(device, self.benchmarks[function].name, axes)]
        # The axes of an ordinary parametrize mark. An object stands in the row by its place in the list.
        for name, value in parameters.items():
            value = value.item() if isinstance(value, np.generic) else value
            check_axis(name, value)
            if not isinstance(value, Cell):
                value = f"{name}{item.callspec.indices[name]}"
            axes.setdefault(name, value)
        return replace(planned, axes=axes)


def function_id(item: pytest.Function) -> tuple[str, str]:
    """Return a key that a test function's definition shares with all its items."""
    assert item.parent
    return f"{item.path}::{item.parent.nodeid}", item.originalname
