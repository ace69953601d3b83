"""Measures and records the benchmarks when pytest itself is the command, as its `--uvk-` options say."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pytest

from uvkbench.device.selection import select
from uvkbench.engine.devices import Devices
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.policies.run import Run
from uvkbench.engine.recording.manifest import completed, stored_manifest
from uvkbench.engine.recording.record import Record
from uvkbench.engine.recording.resuming import require_same_kernels
from uvkbench.model.errors import DeviceError, ShaderError, UsageError, WrongResult
from uvkbench.model.status import Status
from uvkbench.plugin.source import PytestSource
from uvkbench.report.finishing import finish_run


class Standalone(PytestSource):
    """The source of cases under plain pytest.

    A problem's cases are timed together, so an item may be reported only after later items' functions have been called.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._out, self._resume = config.option.uvk_out, config.option.uvk_resume
        stored = stored_manifest(self._out, self._resume)
        settings = Settings.from_options(config.option, "uvk_", stored.get("settings"))
        super().__init__(Plan(settings, [completed(stored, target) for target in select(settings.device)]))
        self._record: Record | None = None
        self._heats: Iterator[Mapping[Case, BaseException | None]] | None = None
        # The error, or None, of each case that has been measured and is yet to be reported.
        self._errors: dict[Case, BaseException | None] = {}
        # The error that ended the whole run early, if one did.
        self._failure: UsageError | None = None
        self._closing = ""
        # The items in pytest's order, from the first one that may still be waiting for its function's call.
        self._uncalled: deque[pytest.Item] = deque()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        waiting = None
        try:
            self.plan.check(list(self.benchmarks.values()), each_named=False)
            self.adopt(items)
            calls_none = any(config.getoption(name) for name in ("collectonly", "setuponly", "benchmark_skip"))
            if self.cases and not calls_none:
                benchmarks = list(dict.fromkeys(case.benchmark for case in self.cases))
                self._record = Record(self.plan, benchmarks, self._out, self._resume)
                devices = Devices(self.plan.settings.timeout)
                config.add_cleanup(lambda: devices.keep_only(()))
                run = Run(self.plan, self, self._record, devices)
                waiting, self._heats = run.cases, self._checked_heats(run, self._record)
        except UsageError as error:
            pytest.exit(str(error), returncode=2)
        others = [item for item in items if "uvk_case" not in getattr(item, "fixturenames", ())]
        self._uncalled.extend(map(self.item_of, self.cases if waiting is None else waiting))
        items[:] = [*others, *self._uncalled]

    def pytest_report_collectionfinish(self) -> list[str]:
        return [f"uvkbench: {notice}" for notice in self.plan.notices()]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not self._heats or not (case := self.case_of(item)):
            return None
        session, start = item.session, time.monotonic()
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        try:
            while case not in self._errors:
                self._errors |= next(self._heats)
        except UsageError as error:
            self._failure, session.shouldfail = error, str(error)
            return True
        while self._uncalled and (self._uncalled[0] is item or self.is_built(self._uncalled[0])):
            self._uncalled.popleft()
        if nextitem and self.is_built(nextitem):
            nextitem = self._uncalled[0] if self._uncalled else None
        self.tear_down(nextitem)
        failure = self._errors.pop(case)
        # A case whose device was already gone has had no call, and so has no report yet.
        for report in self.take_reports(item) if self.is_built(item) else [_report(item, lambda: None, "call")]:
            if report.when == "call" or (report.when == "setup" and not report.passed):
                report = self._amended(item, report, failure)
                report.duration = time.monotonic() - start
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._record:
            return
        try:
            self._record.put_in_order(self.cases)
            self._closing = finish_run(self._record)
        except UsageError as error:
            self._failure = self._failure or error
        if self._failure:
            self._closing, session.exitstatus = str(self._failure), 2
        elif session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = self._record.exit_status

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._closing:
            terminalreporter.section("uvkbench")
            terminalreporter.write_line(self._closing)

    def _checked_heats(self, run: Run, record: Record) -> Iterator[Mapping[Case, BaseException | None]]:
        """Check a resumed run and then yield its heats. As a generator, it calls nothing until pytest runs tests."""
        require_same_kernels(self, record.done)
        yield from run.heats()

    def _amended(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> pytest.TestReport:
        """A fault in the test's own code keeps its traceback. Any other outcome is told by its reason."""
        assert report.when
        status, reason = outcome(error)
        if not error or report.skipped:
            return report
        if status is Status.UNSUPPORTED:
            return _report(item, lambda: pytest.skip(reason or ""), report.when)
        if report.passed or isinstance(error, WrongResult | DeviceError | ShaderError):
            return _report(item, lambda: pytest.fail(reason or "", pytrace=False), report.when)
        return report


def _report(item: pytest.Item, phase: Callable[[], None], when: Any) -> pytest.TestReport:
    """Return pytest's report of the item, as if `phase` had been that phase of its test."""
    call = pytest.CallInfo.from_call(phase, when)
    report: pytest.TestReport = item.ihook.pytest_runtest_makereport(item=item, call=call)
    return report
