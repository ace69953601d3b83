"""Start pytest for `uvkbench run`: here for one host, and in a process per host for several at once."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from uvkbench.device.selection import Target
from uvkbench.engine import interrupts
from uvkbench.model import paths
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Row
from uvkbench.run.bridge import PLUGIN_NAME, Bridge
from uvkbench.run.options import Settings
from uvkbench.run.plan import Plan
from uvkbench.run.record import Record


class _Session:
    """Makes pytest a library: it runs benchmarks alone, and what stops it comes back as an exception."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self.stopped_by: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.register(self._bridge, PLUGIN_NAME)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if "gpu_benchmark" in getattr(item, "fixturenames", ())]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.stopped_by = UsageError(f"cannot collect {report.nodeid}: {report.longreprtext.splitlines()[-1]}")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_pyfunc_call(self) -> Generator[None, object, object]:
        with interrupts.allowed():
            return (yield)

    # Making the items of a large sweep takes seconds too.
    pytest_pycollect_makeitem = pytest_pyfunc_call

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        # The run folder has the samples by now, and no table will be printed from them.
        item.config.pluginmanager.getplugin("pytest-benchmark").benchmarks.clear()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.stopped_by = self.stopped_by or excinfo.value

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.stopped_by = excinfo.value
        return True


def run_pytest(bridge: Bridge, files: Sequence[Path]) -> None:
    # The user's own pytest settings, conftest files and plugins must not change the run.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_XDIST_WORKER"):
        os.environ.pop(name, None)
    root = paths.ROOT if all(file.is_relative_to(paths.BENCHMARKS) for file in files) else Path.cwd()
    arguments = ["-c", os.devnull, f"--rootdir={root}", "--noconftest", "--import-mode=importlib", "--capture=no"]
    # pytest-benchmark makes its storage folder even when it stores nothing, by default in the current one.
    arguments.append(f"--benchmark-storage=file://{tempfile.gettempdir()}")
    unwanted = ("terminal", "cacheprovider", "faulthandler", "unraisableexception")
    for plugin in (*(f"no:{name}" for name in unwanted), "pytest_benchmark.plugin", "uvkbench.plugin"):
        arguments += ["-p", plugin]
    session = _Session(bridge)
    status = pytest.main([*arguments, "--assert=plain", *map(str, files)], plugins=[session])
    if failure := bridge.failure or session.stopped_by:
        raise failure
    if status == pytest.ExitCode.USAGE_ERROR:
        raise UsageError("pytest cannot run these files")


class _Relay:
    """A lane's recorder. Only the first process writes to the folder, so a lane that outlives it can add no row."""

    def __init__(self, connection: Any, run_id: str, done: frozenset[str]) -> None:
        self._connection, self.run_id, self.done = connection, run_id, done

    def expect(self, count: int) -> None:
        self._connection.send(("expect", count))

    def add(self, row: Row, entry: Mapping[str, Any] | None = None) -> None:
        self._connection.send(("add", row, entry))

    def abandon(self, message: str) -> None:
        self._connection.send(("abandon", message))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _lane(settings: Settings, targets: Sequence[Target], files: Sequence[Path], relay: _Relay) -> None:
    # Windows does not pass this on from the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.path += [str(file.parent) for file in files]
    try:
        run_pytest(Bridge(Plan(settings, targets), relay), files)
    except UsageError as error:
        relay.abandon(str(error))


def run_lanes(plan: Plan, files: Sequence[Path], record: Record) -> None:
    """Different hosts run at the same time, and the devices of one host in turn."""
    by_host: dict[object, list[Target]] = {}
    for target in plan.targets:
        by_host.setdefault(target.host.machine, []).append(target)
    if len(by_host) == 1:
        run_pytest(Bridge(plan, record), files)
        return
    context = multiprocessing.get_context("spawn")
    lanes: dict[Any, tuple[Any, str]] = {}
    try:
        for targets in by_host.values():
            reader, writer = context.Pipe(duplex=False)
            relay = _Relay(writer, record.run_id, record.done)
            process = context.Process(target=_lane, args=(plan.settings, targets, files, relay))
            with interrupts.ignored():
                process.start()
            writer.close()
            lanes[reader] = process, targets[0].name
        while lanes:
            with interrupts.allowed():
                ready = multiprocessing.connection.wait(list(lanes))
            for reader in ready:  # type: ignore[assignment]
                try:
                    method, *arguments = reader.recv()
                except EOFError:
                    process, device = lanes.pop(reader)
                    process.join()
                    if process.exitcode:
                        record.abandon(f"The process for {device} died. Finish its cases with --resume.")
                else:
                    getattr(record, method)(*arguments)
    finally:
        for process, _ in lanes.values():
            process.kill()
            process.join()
