"""The policy of `uvkbench run` and of pytest: every case in turn, fully checked, and sampled until it is known."""

from collections import Counter, defaultdict

from uvkbench.device.client import DeviceGone
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.recording.entry import entry_of
from uvkbench.engine.recording.record import Recorder
from uvkbench.engine.runner import Attempt, Runner
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Trial


def measure_fully(trial: Trial) -> None:
    trial.verify()
    trial.sample()
    trial.unload()


class Run:
    """`cases` are those that the recorder has no row for. Close `runner` afterwards."""

    def __init__(self, plan: Plan, source: Source, recorder: Recorder) -> None:
        self._source, self._recorder = source, recorder
        self.runner = Runner(plan, recorder.run_id)
        self.cases = [case for case in source.cases if case.key not in recorder.done]
        self.gone: set[str] = set()
        self._rankings: dict[str, list[Case]] = defaultdict(list)
        for case in source.cases:
            if case.key in recorder.done:
                self.runner.set_backend(case, recorder.done[case.key])
            else:
                self._rankings[case.ranking].append(case)
        for device, count in Counter(case.target.name for case in self.cases).items():
            recorder.expect(device, count)

    def measure(self, case: Case) -> Attempt:
        """Measure and record one case. One whose device is gone gets no row, and is left for `--resume`."""
        device = case.target.name
        self._recorder.begin(device, case.title)
        attempt = self.runner.begin(self._source, case, self._rankings[case.ranking])
        if device in self.gone:
            attempt.error = DeviceGone("the device is gone")
            return attempt
        self.runner.advance(attempt, measure_fully)
        if isinstance(attempt.error, DeviceGone):
            self.gone.add(device)
            self._recorder.abandon(f"{device} is gone: {attempt.error}. Finish its cases with --resume.")
        else:
            self._recorder.add(entry_of(attempt, self.runner.result(attempt), self._source))
        return attempt


def run_cases(plan: Plan, source: Source, recorder: Recorder) -> None:
    run = Run(plan, source, recorder)
    with run.runner:
        for case in run.cases:
            if case.target.name not in run.gone:
                run.measure(case)
