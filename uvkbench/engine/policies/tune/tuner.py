"""The policy of `uvkbench tune`: a contest for each problem on each device, whose cases are built as they are tried."""

from collections import Counter

from uvkbench.engine.devices import Devices
from uvkbench.engine.heats import fits_on_host
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.plan.default import by_ranking, default_of
from uvkbench.engine.policies.tune.contest import Contest
from uvkbench.engine.policies.tune.schedule import Search, run_searches
from uvkbench.engine.policies.tune.search import RACED_IN_FULL
from uvkbench.engine.policies.tune.track import DeviceTrack, Tools
from uvkbench.engine.recording.entry import Entries
from uvkbench.engine.recording.record import Progress, Recorder
from uvkbench.engine.sealer import Sealer
from uvkbench.engine.source import Source
from uvkbench.engine.sweeps import Axes
from uvkbench.results.schema import Row


class Tuner:
    """A case may be measured twice and gets one row, so rows wait until their contest has ended."""

    def __init__(
        self, plan: Plan, source: Source, devices: Devices, recorder: Recorder, progress: Progress, default: Axes
    ) -> None:
        self._recorder = recorder
        self.searches = [
            Search(cases, Contest([case.configuration for case in cases], default_of(cases, default)))
            for cases in by_ranking(source.cases)
        ]
        # What has been written, in the order of results.csv.
        self.rows: list[tuple[Case, Row]] = []
        entries = Entries(plan, source, recorder.run_id, {one.cases[one.contest.default] for one in self.searches})
        self._tools = Tools(plan, devices, Sealer(plan, source, devices, recorder.save), entries, progress, {})
        # A search tries only a part of a large space, and cannot know whether Kompute suits the rest.
        sizes, asked = Counter(case.problem_key for case in source.cases), plan.settings.backend
        large = [one for one in self.searches if asked == "auto" and sizes[one.cases[0].problem_key] > RACED_IN_FULL]
        self._tracks = {
            one: DeviceTrack(one, self._tools, "vulkan" if one in large else asked) for one in self.searches
        }
        for search in self.searches:
            progress.expect(search.cases[0].target.name, len(search.cases))

    def run(self, deadline: float) -> None:
        try:
            run_searches(self.searches, deadline, self._track, self._write)
        finally:
            for search in self.searches:
                self._write(search)
            for device, error in self._tools.gone.items():
                self._recorder.abandon(f"{device} is gone: {error}.")

    def _track(self, search: Search) -> DeviceTrack:
        """Finalists wait until their problem has been searched on every device, as far as memory allows."""
        waiting = [track for other, track in self._tracks.items() if other is not search and track.tried]
        if not fits_on_host(tried.trial for track in waiting for tried in track.tried.values()):
            for track in waiting:
                track.let_go(track.tried)
        return self._tracks[search]

    def _write(self, search: Search) -> None:
        """Record the cases that were tried, in the sweep's order, which decides what replaces a failed default."""
        track = self._tracks[search]
        for index in sorted(track.tried):
            case, (trial, result) = search.cases[index], track.tried[index]
            entry = self._tools.entries.entry(case, trial, result)
            track.let_go([index])
            del track.tried[index]
            self._recorder.add(entry)
            self.rows.append((case, entry.row))
