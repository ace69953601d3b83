"""Runs a plan's cases as pytest items, and hands their device durations to pytest-benchmark."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pytest

from uvkbench.device.client import DeviceGone
from uvkbench.engine.case import Measurement
from uvkbench.engine.sweeps import check_axis
from uvkbench.model.errors import DeviceError, ShaderError, UsageError, WrongResult
from uvkbench.model.family import build
from uvkbench.model.kernel import Kernel
from uvkbench.results.schema import Cell, Row
from uvkbench.run.catalog import Benchmark
from uvkbench.run.plan import Case, Plan, describe_axes
from uvkbench.run.runner import Runner

PLUGIN_NAME = "uvkbench-bridge"


class Recorder(Protocol):
    run_id: str
    done: frozenset[str]

    def expect(self, count: int) -> None: ...

    def add(self, row: Row, entry: Mapping[str, Any] | None = None) -> None: ...

    def abandon(self, message: str) -> None: ...


@dataclass
class _Attempt:
    case: Case
    # pytest's own parameters of the item, some of which the case holds only as text.
    parameters: Mapping[str, object]
    found: Measurement = field(default_factory=Measurement)


_ATTEMPT = pytest.StashKey[_Attempt]()
_reading = [0.0]


def device_time() -> float:
    """The clock that pytest-benchmark reads: it stands still, but for one device sample per round."""
    return _reading[0]


def _replay(benchmark: Any, row: Row, microseconds: Sequence[float]) -> dict[str, Any] | None:
    """`pedantic` is the one entry point that does not calibrate against the clock. Returns the JSON entry."""
    samples = iter(microseconds)
    benchmark.extra_info.update({name: value for name, value in row.items() if value is not None})
    benchmark.pedantic(
        lambda: _reading.__setitem__(0, next(samples, 0.0) / 1e6),
        setup=lambda: _reading.__setitem__(0, 0.0),
        rounds=len(microseconds),
    )
    if benchmark.stats is None:
        return None
    entry: dict[str, Any] = json.loads(json.dumps(benchmark.stats.as_dict(include_data=True), default=str))
    return entry


class Bridge:
    """A pytest plugin for one run, or for the devices of one host in it."""

    def __init__(self, plan: Plan, recorder: Recorder | None = None) -> None:
        self.plan = plan
        self.recorder = recorder
        self.benchmarks: dict[object, Benchmark] = {}
        # What ended the run before its time.
        self.failure: UsageError | None = None
        self._runner: Runner | None = None
        self._rankings: dict[str, list[_Attempt]] = defaultdict(list)
        self._gone: set[str] = set()

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        benchmark = self.benchmarks[metafunc.function] = Benchmark(metafunc.function, metafunc.definition.path)
        names = [name for name in benchmark.sweep.values() if name in metafunc.fixturenames]
        several = len(self.plan.targets) > 1 or len(self.plan.settings.device) > 1
        parameters = []
        for target in self.plan.targets:
            for case in self.plan.cases(benchmark, target):
                # pytest-benchmark compares by id, so the device is left out where that is unambiguous.
                label = describe_axes({**case.axes, "device": target.name if several else None}, "-")
                values = [case.axes[name] for name in names]
                parameters.append(pytest.param(*values, {"device": target.name, **case.axes}, id=label or "default"))
        metafunc.parametrize([*names, "uvk_case"], parameters, indirect=["uvk_case"])

    def case_of(self, item: pytest.Item) -> Case:
        return item.stash[_ATTEMPT].case

    def measure(self, item: pytest.Function, kernel: Any, *arrays: Any, **axes: Any) -> None:
        attempt = item.stash[_ATTEMPT]
        if callable(kernel):
            kernel = build(
                kernel, arrays, axes, {**attempt.case.axes, "capabilities": attempt.case.target.capabilities}
            )
        if not isinstance(kernel, Kernel):
            raise TypeError(f"gpu_benchmark takes a Kernel, not {type(kernel).__name__}")
        if attempt.found.timer:
            raise RuntimeError("gpu_benchmark can be called once per test")
        assert self._runner
        self.decide_backend(self._runner, item)
        self.take_samples(self._runner, attempt.case, kernel, attempt.found)

    def decide_backend(self, runner: Runner, item: pytest.Function) -> None:
        ranked = self._rankings[self.case_of(item).ranking]
        parameters = {id(other.case): other.parameters for other in ranked}

        def kernel_of(case: Case) -> Kernel:
            return case.benchmark.kernel({**item.funcargs, **self.plan.arguments(case), **parameters[id(case)]})

        runner.decide_backend([other.case for other in ranked], kernel_of)

    def take_samples(self, runner: Runner, case: Case, kernel: Kernel, found: Measurement) -> None:
        runner.measure(case, kernel, found)

    def open_recorder(self, items: Sequence[pytest.Item]) -> Recorder:
        assert self.recorder
        return self.recorder

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        ours = [item for item in items if isinstance(item, pytest.Function) and "uvk_case" in item.fixturenames]
        others = [item for item in items if "uvk_case" not in getattr(item, "fixturenames", ())]
        # A benchmark with no case leaves a placeholder.
        ours = [item for item in ours if isinstance(item.callspec.params["uvk_case"], dict)]
        for item in ours:
            self._adopt(item)
        devices = [target.name for target in self.plan.targets]
        ours.sort(key=lambda item: devices.index(self.case_of(item).target.name))
        if ours and not config.option.collectonly:
            recorder = self.recorder = self.open_recorder(ours)
            self._runner = Runner(self.plan, recorder.run_id)
            config.add_cleanup(self._runner.close)
            ours = [item for item in ours if self.case_of(item).key not in recorder.done]
            recorder.expect(len(ours))
        items[:] = [*others, *ours]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if _ATTEMPT in item.stash and self.case_of(item).target.name in self._gone:
            pytest.skip("the device is gone")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Function, call: pytest.CallInfo[None]) -> None:
        """The row is written only now, so that a test which fails after timing gets no time."""
        if _ATTEMPT not in item.stash or call.when == "teardown" or (call.when == "setup" and not call.excinfo):
            return
        attempt = item.stash[_ATTEMPT]
        device = attempt.case.target.name
        if device in self._gone or item.config.getoption("benchmark_skip"):
            return
        assert self.recorder and self._runner
        error = call.excinfo.value if call.excinfo else None
        if not error and not attempt.found.samples:
            error = RuntimeError("the test measured nothing: pass a Kernel to gpu_benchmark")
        row = self._runner.row(attempt.case, attempt.found, error)
        if isinstance(error, DeviceGone):
            self._gone.add(device)
            self.recorder.abandon(f"{device} is gone: {error}. Finish its cases with --resume.")
        else:
            samples = attempt.found.samples
            entry = _replay(item.funcargs["benchmark"], row, samples.durations) if samples and not error else None
            try:
                self.recorder.add(row, entry)
            except UsageError as failure:
                self.failure, item.session.shouldfail = failure, str(failure)
        # The measurement holds the case's arrays.
        attempt.found = Measurement()
        reason = str(row["reason"])
        if row["status"] == "unsupported":
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(reason), call.when).excinfo
        elif isinstance(error, WrongResult | DeviceError | ShaderError) or (error and not call.excinfo):
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail(reason, pytrace=False), call.when).excinfo

    def _adopt(self, item: pytest.Function) -> None:
        parameters = dict(item.callspec.params)
        axes: dict[str, Cell] = dict(parameters.pop("uvk_case"))  # type: ignore[call-overload]
        device = axes.pop("device")
        # The axes of an ordinary parametrize mark. An object stands in the row by its place in the list.
        for name, value in parameters.items():
            value = value.item() if isinstance(value, np.generic) else value
            check_axis(name, value)
            if not isinstance(value, Cell):
                value = f"{name}{item.callspec.indices[name]}"
            axes.setdefault(name, value)
        [target] = [target for target in self.plan.targets if target.name == device]
        case = Case(self.benchmarks[item.function], target, axes)
        item.stash[_ATTEMPT] = _Attempt(case, parameters)
        self._rankings[case.ranking].append(item.stash[_ATTEMPT])
        # Only the closest marker counts, so a test's own would bring the wall clock back unless they are merged.
        options: dict[str, Any] = {"group": f"{case.benchmark.name} {describe_axes(case.problem)}".strip()}
        for marker in reversed(list(item.iter_markers("benchmark"))):
            options |= marker.kwargs
        item.add_marker(pytest.mark.benchmark(**{**options, "timer": device_time}), append=False)
