"""Runs the races through pytest, so that a benchmark's fixtures, marks and failures work as in `uvkbench run`."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import pytest

from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import Device
from uvkbench.engine.case import Effort, Measurement
from uvkbench.engine.sweeps import Axes
from uvkbench.engine.timing.sampling import Samples
from uvkbench.model.kernel import Kernel
from uvkbench.results.schema import Row
from uvkbench.run.bridge import Bridge, Recorder
from uvkbench.run.plan import Case, Plan
from uvkbench.run.record import Record
from uvkbench.run.runner import Runner
from uvkbench.tune.default import check_default, default_of
from uvkbench.tune.race import Race, Time
from uvkbench.tune.schedule import Contest, run_contests
from uvkbench.tune.search import RACED_IN_FULL

_Result = tuple[Row, Mapping[str, Any] | None]


class _Holder:
    """A recorder that holds rows back, since a case may be measured again and the folder takes one row for each."""

    done: frozenset[str] = frozenset()

    def __init__(self, record: Record) -> None:
        self._record, self.run_id = record, record.run_id
        self.latest: _Result | None = None

    def expect(self, count: int) -> None:
        """How many cases will be tried is not known beforehand."""

    def add(self, row: Row, entry: Mapping[str, Any] | None = None) -> None:
        self.latest = row, entry

    def abandon(self, message: str) -> None:
        self._record.abandon(message)


class Tuner(Bridge):
    """`open_record` is called once the options are known to be good. `show` is as for a Record."""

    def __init__(
        self,
        plan: Plan,
        default: Axes,
        deadline: float,
        first_device: Future[Device],
        open_record: Callable[[], Record],
        show: Callable[[Row, int, int], None],
    ) -> None:
        super().__init__(plan)
        self.record: Record | None = None
        self.contests: list[Contest] = []
        # What has been written, in the order of results.csv.
        self.rows: list[tuple[Case, Row]] = []
        self._default, self._deadline, self._open_record, self._show = default, deadline, open_record, show
        self._first_device: Future[Device] | None = first_device
        self._effort = Effort.SCREEN
        self._sizes: Counter[str] = Counter()
        self._held: dict[str, dict[str, tuple[Case, _Result]]] = defaultdict(dict)
        self._rounds: dict[str, list[Samples]] = defaultdict(list)

    def open_recorder(self, items: Sequence[pytest.Item]) -> Recorder:
        check_default(self._default, [self.case_of(item) for item in items])
        self.record = self._open_record()
        self._holder = _Holder(self.record)
        return self._holder

    def decide_backend(self, runner: Runner, item: pytest.Function) -> None:
        # Waited for only now, so that the first input is made while the clock rises.
        if self._first_device:
            runner.adopt(self._first_device.result())
            self._first_device = None
        # To ask whether Kompute can run every case is to compile them all, which a search exists to avoid.
        if self._sizes[self.case_of(item).ranking] <= RACED_IN_FULL:
            super().decide_backend(runner, item)

    def take_samples(self, runner: Runner, case: Case, kernel: Kernel, found: Measurement) -> None:
        runner.measure(case, kernel, found, self._effort)
        if self._effort is Effort.ROUND and found.samples:
            self._rounds[case.key].append(found.samples)
            found.samples = _pooled(self._rounds[case.key])
            found.flags |= found.samples.flags | {"noisy"}
            if summarise(found.samples.durations).precise:
                found.flags.remove("noisy")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        rankings: dict[str, list[pytest.Item]] = defaultdict(list)
        for item in session.items:
            rankings[self.case_of(item).ranking].append(item)
        for ranking, items in rankings.items():
            self._sizes[ranking] = len(items)
            cases = [self.case_of(item) for item in items]
            configurations, default = [case.configuration for case in cases], default_of(cases, self._default)
            self.contests.append(Contest(cases, Race(configurations, default, functools.partial(self._try, items))))
        try:
            run_contests(self.contests, self._deadline, lambda contest: self._write(contest.cases[0].ranking))
        finally:
            for ranking in list(self._held):
                self._write(ranking)
        return True

    def _try(self, items: Sequence[pytest.Item], index: int, effort: Effort) -> Time | None:
        item, case = items[index], self.case_of(items[index])
        self._effort, self._holder.latest = effort, None
        # With its parent as the next item, only the test's own fixtures are torn down.
        item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        if not self._holder.latest:
            return None
        row, held = self._holder.latest[0], self._held[case.ranking]
        first = case.key not in held
        held[case.key] = case, self._holder.latest
        if first or row["status"] != "ok":
            self._show(row, len(held), len(items))
        if row["status"] != "ok" or "unverified" in str(row["flags"]).split():
            return None
        return Time(*(float(row[name] or 0) for name in ("median_us", "ci_low_us", "ci_high_us")))

    def _write(self, ranking: str) -> None:
        assert self.record
        for key, (case, (row, entry)) in self._held.pop(ranking, {}).items():
            self._rounds.pop(key, None)
            self.record.add(row, entry)
            self.rows.append((case, row))


def _pooled(rounds: Sequence[Samples]) -> Samples:
    """The clock's figures are those of the round in which it was slowest."""
    slowest = max(rounds, key=lambda samples: samples.canary or 0)
    durations = [duration for samples in rounds for duration in samples.durations]
    flags = {flag for samples in rounds for flag in samples.flags}
    return Samples(durations, flags, slowest.canary, slowest.clock_ratio)
