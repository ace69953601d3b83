"""Runs pytest inside a command, to find the cases and to call their functions when the command asks for them."""

import os
import sys
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import pytest

from uvkbench.engine import interrupts
from uvkbench.engine.failure import describe_failure
from uvkbench.engine.plan.benchmarks import Benchmark, Wanted
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.result import Result
from uvkbench.model import paths
from uvkbench.model.errors import UsageError
from uvkbench.model.kernel import Kernel
from uvkbench.plugin.source import PLUGIN_NAME, PytestSource, benchmark_of, function_id

T = TypeVar("T")


@contextmanager
def _without_the_users_settings() -> Iterator[None]:
    """The user's own pytest settings and plugins must not change the run."""
    names = "PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_XDIST_WORKER", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"
    before = {name: os.environ.pop(name) for name in names if name in os.environ}
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    try:
        yield
    finally:
        os.environ.pop("PYTEST_DISABLE_PLUGIN_AUTOLOAD", None)
        os.environ.update(before)


def _root_for(files: list[Path]) -> Path:
    """pytest's root folder. A file is imported by its path from there, which must not start with a name like `random`.

    That would displace Python's own module of that name.
    """
    if all(file.is_relative_to(paths.BENCHMARKS) for file in files):
        return paths.ROOT

    def is_safe(root: Path) -> bool:
        tops = (file.relative_to(root if file.is_relative_to(root) else file.anchor).parts[0] for file in files)
        return sys.stdlib_module_names.isdisjoint(tops)

    return next(filter(is_safe, [Path.cwd(), files[0].parent, *Path.cwd().parents]), Path.cwd())


class _Session(Generic[T]):
    """A pytest session that collects only the wanted benchmarks and then calls `work`. `run` raises what stops it."""

    def __init__(self, wanted: Wanted, source: Any, work: Callable[[list[pytest.Item]], T]) -> None:
        self._wanted, self._source, self._work = wanted, source, work
        self.benchmarks: list[Benchmark] = []
        self.stopped_by: BaseException | None = None

    def run(self) -> T:
        files = list(self._wanted.tests)
        # As under pytest, a file can import its neighbours.
        sys.path += {str(file.parent) for file in files} - {*sys.path, str(paths.BENCHMARKS)}
        root = _root_for(files)
        arguments = ["-c", os.devnull, f"--rootdir={root}", "--noconftest", "--import-mode=importlib", "--capture=no"]
        # pytest-benchmark makes its storage folder even when it stores nothing, by default in the current one.
        arguments += [f"--benchmark-storage=file://{tempfile.gettempdir()}", "--assert=plain"]
        # Without --confcutdir, -k would match the names of the folders above the root too.
        arguments += [f"--confcutdir={root}"]
        arguments += ["-k", f" {self._wanted.keyword}"] if self._wanted.keyword else []
        unwanted = ("terminal", "cacheprovider", "faulthandler", "unraisableexception")
        for plugin in (*(f"no:{name}" for name in unwanted), "pytest_benchmark.plugin", "uvkbench.plugin"):
            arguments += ["-p", plugin]
        with _without_the_users_settings():
            pytest.main([*arguments, *map(str, files)], plugins=[self])
        if self.stopped_by:
            raise self.stopped_by
        if not hasattr(self, "_outcome"):
            raise UsageError("pytest stopped before it had collected these files: run pytest on them to see why")
        return self._outcome

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self._source, PLUGIN_NAME)
        # No traceback is shown, and for its own style pytest would parse every file in each of them.
        config.option.tbstyle = "native"

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector, call: pytest.CallInfo[object]) -> None:
        if isinstance(node, pytest.Collector) and call.excinfo and not self.stopped_by:
            error = call.excinfo.value
            error = (error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None) or error
            self.stopped_by = UsageError(f"cannot load {describe_failure(error, node.path)}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        try:
            items[:] = [] if self.stopped_by else self._named(items)
            yield
        except (UsageError, pytest.UsageError) as error:
            self.stopped_by = UsageError(str(error))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, object]:
        with interrupts.allowed():
            return (yield)

    # Importing a file, and making the items of a large sweep, take seconds too.
    pytest_make_collect_report = pytest_pyfunc_call

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        try:
            if not self.stopped_by:
                self._outcome = self._work(session.items)
        except BaseException as error:
            self.stopped_by = error
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        error = excinfo.value
        self.stopped_by = self.stopped_by or (
            UsageError(error.msg) if isinstance(error, pytest.exit.Exception) else error
        )

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.stopped_by = self.stopped_by or excinfo.value
        return True

    def _named(self, items: list[pytest.Item]) -> list[pytest.Item]:
        ours = [item for item in items if isinstance(item, pytest.Function) and "gpu_benchmark" in item.fixturenames]
        chosen: dict[pytest.Function, None] = {}
        for file, tests in self._wanted.tests.items():
            ids = {item: item.nodeid.partition("::")[2] for item in ours if item.path == file}
            if not ids and self._wanted.is_from_folder(file):
                continue
            if not ids:
                raise UsageError(f"{file.name} has no test function that takes gpu_benchmark")
            for test in tests:
                starts = (f"{test}::", f"{test}[") if test else ""
                if not (matches := [item for item, id_ in ids.items() if id_ == test or id_.startswith(starts)]):
                    known = dict.fromkeys(id_.partition("[")[0] for id_ in ids.values())
                    raise UsageError(f"{file.name} has no benchmark {test!r}: it has {', '.join(known)}")
                chosen |= dict.fromkeys(matches)
        if not chosen:
            raise UsageError(f"no bench_*.py in {self._wanted.folders[0].name} has a function that takes gpu_benchmark")
        self.benchmarks = list(dict.fromkeys(self._source.benchmarks[function_id(item)] for item in chosen))
        return [item for item in ours if item in chosen]


class _CommandSource(PytestSource):
    _users_folder = Path()

    def build(self, case: Case, take: Callable[[Kernel], None]) -> BaseException | None:
        """A fixture may change the working folder. That must not move the files that the command writes."""
        with chdir(self._users_folder if self._users_folder.is_dir() else os.curdir):
            error = super().build(case, take)
            with suppress(FileNotFoundError):
                self._users_folder = Path.cwd()
        return error

    def publish(self, case: Case, result: Result) -> Mapping[str, Any] | None:
        item, entry = self.item_of(case), super().publish(case, result)
        # The run folder gets the samples, and no table will be printed from them.
        item.config.pluginmanager.getplugin("pytest-benchmark").benchmarks.clear()
        self.take_reports(item)
        return entry


def with_cases(plan: Plan, wanted: Wanted, policy: Callable[[PytestSource], T], check: bool = True) -> T:
    """Collect the wanted cases, and give them to the policy. With `check`, first refuse settings that suit none."""
    source = _CommandSource(plan)

    def work(items: list[pytest.Item]) -> T:
        if check:
            plan.check(session.benchmarks, each_named=wanted.names_each)
        source.adopt(items)
        if check and not source.cases:
            raise UsageError(f"no case matches -k {wanted.keyword!r}: a case is named like test_x[n=64-local_size=32]")
        try:
            return policy(source)
        finally:
            source.tear_down(None)

    session = _Session(wanted, source, work)
    return session.run()


class _Lister:
    """Stands in for a source where there is no device, and so no case."""

    def __init__(self) -> None:
        self.benchmarks: dict[tuple[str, str], Benchmark] = {}

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        benchmark = benchmark_of(metafunc.definition, metafunc.fixturenames)
        self.benchmarks[function_id(metafunc.definition)] = benchmark
        for name in benchmark.sweep.values().keys() & set(metafunc.fixturenames):
            metafunc.parametrize(name, [None])


def find_benchmarks(wanted: Wanted) -> list[Benchmark]:
    session: _Session[list[Benchmark]] = _Session(wanted, _Lister(), lambda _: session.benchmarks)
    return session.run()
