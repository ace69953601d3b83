"""The policy of `uvkbench tune`: a race for each problem on each device, whose cases are built as they are tried."""

import functools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from uvkbench.analysis.paired import DEFAULT_THRESHOLD
from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import DeviceGone
from uvkbench.engine import host_memory
from uvkbench.engine.ab.interleaving import SideFailed, interleave
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.plan.default import by_ranking, default_of
from uvkbench.engine.recording.entry import Entry, entry_of
from uvkbench.engine.recording.record import Progress, Recorder
from uvkbench.engine.runner import Attempt, Runner
from uvkbench.engine.source import Source
from uvkbench.engine.sweeps import Axes
from uvkbench.engine.trial import Trial
from uvkbench.engine.tune.race import Effort, Race, Time
from uvkbench.engine.tune.schedule import Search, run_searches
from uvkbench.engine.tune.search import RACED_IN_FULL
from uvkbench.model.errors import UsageError
from uvkbench.model.status import UNPROVEN, Flag
from uvkbench.results.schema import Row

# Keeps a screen's one batch short, since it is the slow cases that would fill a long one.
_SCREEN_BUDGET = 0.02
# The most that timing the leader in turn with the default may take.
_CONFIRMING_SECONDS = 10.0


class Tuner:
    """A case may be measured many times and gets one row, so rows wait until their race has ended."""

    def __init__(
        self, runner: Runner, source: Source, recorder: Recorder, progress: Progress, default: Axes, deadline: float
    ) -> None:
        self._runner, self._source, self._recorder, self._progress = runner, source, recorder, progress
        self._deadline = deadline
        self.searches: list[Search] = []
        # What has been written, in the order of results.csv.
        self.rows: list[tuple[Case, Row]] = []
        # A case that can no longer win has only its entry.
        self._tried: dict[Case, Attempt | Entry] = {}
        self._gone: set[str] = set()
        self._problems: dict[str, list[Case]] = defaultdict(list)
        self._first_built: dict[tuple[str, str], tuple[Case, str]] = {}
        for case in source.cases:
            self._problems[case.problem_key].append(case)
        for cases in by_ranking(source.cases):
            progress.expect(cases[0].target.name, len(cases))
            # To ask whether Kompute can run every case is to compile them all, which a search exists to avoid.
            if len(self._problems[cases[0].problem_key]) > RACED_IN_FULL:
                runner.set_backend(cases[0], "vulkan")
            configurations, measure = [case.configuration for case in cases], functools.partial(self._try, cases)
            race = Race(configurations, default_of(cases, default), measure)
            runner.defaults.add(cases[race.default])
            self.searches.append(Search(cases, race))

    def run(self) -> None:
        try:
            run_searches(self.searches, self._deadline, self._end)
        finally:
            self._write([case for search in self.searches for case in search.cases])

    def _try(self, cases: Sequence[Case], index: int, effort: Effort) -> Time | None:
        case, device = cases[index], cases[index].target.name
        known = self._tried.get(case)
        if device in self._gone or isinstance(known, Entry):
            return None
        self._progress.begin(device, case.title)
        attempt = known or self._runner.begin(self._source, case, self._problems[case.problem_key])
        self._require_rivals(attempt)
        if known and Flag.SCREENED in known.trial.flags:
            # An interrupt in the middle of its checks must leave the row that it had.
            attempt = replace(known, trial=known.trial.twin())
        self._runner.advance(attempt, _screen if effort is Effort.SCREEN else _round)
        if self._lost_its_device(attempt):
            return None
        self._tried[case] = attempt
        if not known or attempt.error:
            self._progress.finish(self._runner.result(attempt).row)
        if effort is Effort.SCREEN:
            self._runner.unload(attempt)
        samples = attempt.trial.samples
        if attempt.error or not samples or attempt.trial.flags & (UNPROVEN - {Flag.SCREENED}):
            self._give_up(attempt)
            return None
        self._keep_within_memory()
        return Time(*summarise(samples.durations)[:3])

    def _require_rivals(self, attempt: Attempt) -> None:
        """Races are drawn up before any kernel is built, so they cannot follow what only a kernel's family says."""
        if not attempt.has_kernel:
            return
        built = attempt.case, attempt.gives_up
        first = self._first_built.setdefault(attempt.case.ranking, built)
        if first[1] != built[1]:
            case, words = built if built[1] else first
            raise UsageError(
                f"{case.title} gives up {words}, so it needs a race of its own: say so with `gives_up=` in its @sweep"
            )

    def _lost_its_device(self, attempt: Attempt) -> bool:
        """That is no fault of the case, which keeps what had been measured."""
        if not isinstance(error := attempt.error, DeviceGone):
            return False
        attempt.error = None
        self._gone.add(device := attempt.case.target.name)
        self._recorder.abandon(f"{device} is gone: {error}.")
        return True

    def _keep_within_memory(self) -> None:
        """A function is called once, so a kernel that is let go is out for good. The slowest screened go first."""
        while host_memory.is_over_budget(attempt.trial.host_bytes for attempt in self._attempts()):
            spare = {
                self._tried.get(search.cases[index]): found.median / min(search.race.screened.values()).median
                for search in self.searches
                for index, found in search.race.screened.items()
                if index != search.race.default
            }
            kept = [attempt for attempt in self._attempts() if attempt in spare]
            if not kept:
                return
            self._give_up(max(kept, key=spare.__getitem__))

    def _attempts(self) -> list[Attempt]:
        return [attempt for attempt in self._tried.values() if isinstance(attempt, Attempt)]

    def _give_up(self, attempt: Attempt) -> None:
        self._runner.unload(attempt)
        self._tried[attempt.case] = entry_of(attempt, self._runner.result(attempt), self._source)

    def _end(self, search: Search) -> None:
        self._confirm_gain(search)
        self._write(search.cases)

    def _confirm_gain(self, search: Search) -> None:
        """The leader was picked for its times, so they flatter it. New ones, in turn with the default's, do not."""
        race, seconds = search.race, min(self._deadline - time.monotonic(), _CONFIRMING_SECONDS)
        leader = min(race.verified, key=race.verified.__getitem__, default=race.default)
        if leader == race.default or race.default not in race.verified or seconds <= 0:
            return
        first, second = (self._tried[search.cases[index]] for index in (leader, race.default))
        assert isinstance(first, Attempt) and isinstance(second, Attempt)

        def in_turn(_: Trial) -> None:
            try:
                search.gain = interleave(first.trial, second.trial, DEFAULT_THRESHOLD, None, seconds).paired
            except SideFailed as failure:
                (first if failure.trial is first.trial else second).error = failure.error

        if first.case.target.name not in self._gone:
            self._runner.advance(first, in_turn)
        first.against_default = search.against_default
        for attempt in (first, second):
            self._lost_its_device(attempt)

    def _write(self, cases: Sequence[Case]) -> None:
        """The rows of those that were tried, in the sweep's order, by which a default that failed is replaced."""
        for case in filter(self._tried.__contains__, cases):
            if isinstance(attempt := self._tried[case], Attempt):
                self._give_up(attempt)
            entry = self._tried.pop(case)
            assert isinstance(entry, Entry)
            self._recorder.add(entry)
            self.rows.append((case, entry.row))


def _screen(trial: Trial) -> None:
    trial.verify(screen=True)
    trial.sample(min(trial.conditions.budget, _SCREEN_BUDGET), one_batch=True)


def _round(trial: Trial) -> None:
    if Flag.SCREENED in trial.flags or not trial.samples:
        trial.verify()
    trial.sample(one_batch=True)
