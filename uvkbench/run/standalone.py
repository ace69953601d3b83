"""The run that plain `pytest` makes, from its `--uvk-` options."""

from collections.abc import Sequence
from typing import Any

import pytest

from uvkbench.model.errors import UsageError
from uvkbench.run.bridge import Bridge
from uvkbench.run.options import Settings
from uvkbench.run.plan import Plan
from uvkbench.run.record import Record, stored_manifest


class StandaloneBridge(Bridge):
    def __init__(self, config: pytest.Config) -> None:
        self._out, self._resume = config.option.uvk_out, config.option.uvk_resume
        stored = stored_manifest(self._out, self._resume)
        super().__init__(Plan(Settings.from_options(config.option, "uvk_", stored.get("settings"))))
        self._record: Record | None = None
        self._closing = ""

    def open_recorder(self, items: Sequence[pytest.Item]) -> Record:
        names = dict.fromkeys(self.case_of(item).benchmark.name for item in items)
        self._record = Record(self.plan, list(names), self._out, self._resume)
        return self._record

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        try:
            self.plan.check(list(self.benchmarks.values()), each_named=False)
            super().pytest_collection_modifyitems(config, items)
        except UsageError as error:
            pytest.exit(str(error), returncode=2)

    def pytest_report_collectionfinish(self) -> list[str]:
        return [f"uvkbench: {notice}" for notice in self.plan.notices()]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._record:
            return
        try:
            self._closing = self._record.finish()
        except UsageError as error:
            self.failure = self.failure or error
        if self.failure:
            self._closing, session.exitstatus = str(self.failure), 2
        elif session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = 0 if session.config.getoption("benchmark_skip") else self._record.exit_status

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._closing:
            terminalreporter.section("uvkbench")
            terminalreporter.write_line(self._closing)
