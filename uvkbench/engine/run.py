"""The policy of `uvkbench run` and of pytest: every case in turn, fully checked, and sampled until it is known."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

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
        attempt = self._begin(case)
        self._finish(attempt, measure_fully)
        return attempt

    def measure_together(self, cases: Sequence[Case]) -> None:
        """One case on each of several devices. They are verified at once, and then each is timed alone."""
        attempts = []
        for attempt in map(self._begin, cases):
            if attempt.trial.callbacks and not attempt.case.benchmark.is_built_in:
                # A user's function may be tied to this thread, and only here can Ctrl-C stop it.
                self._finish(attempt, measure_fully)
            else:
                attempts.append(attempt)
        verified = self.runner.verify_at_once(attempts)

        def sample(trial: Trial) -> None:
            verified[trial.device].result()
            trial.sample()
            trial.unload()

        for attempt in attempts:
            self._finish(attempt, sample)

    def _begin(self, case: Case) -> Attempt:
        self._recorder.begin(case.target.name, case.title)
        attempt = self.runner.begin(self._source, case, self._rankings[case.ranking])
        if case.target.name in self.gone:
            attempt.error = DeviceGone("the device is gone")
        return attempt

    def _finish(self, attempt: Attempt, stages: Callable[[Trial], None]) -> None:
        device = attempt.case.target.name
        self.runner.advance(attempt, stages)
        if not isinstance(attempt.error, DeviceGone):
            self._recorder.add(entry_of(attempt, self.runner.result(attempt), self._source))
        elif device not in self.gone:
            self.gone.add(device)
            self._recorder.abandon(f"{device} is gone: {attempt.error}. Finish its cases with --resume.")


def run_cases(plan: Plan, source: Source, recorder: Recorder) -> None:
    """The targets are those of one machine.

    A software driver spends most of a short case compiling on one core, so several of them go through their cases in
    step. That also puts the times that will be compared close together.
    """
    run = Run(plan, source, recorder)
    software = [target.name for target in plan.targets if target.capabilities.is_software]
    run.runner.together = together = software if len(software) > 1 else []
    with run.runner:
        for case in run.cases:
            if case.target.name not in (*together, *run.gone):
                run.measure(case)
        for cases in _in_step([case for case in run.cases if case.target.name in together]):
            run.measure_together([case for case in cases if case.target.name not in run.gone])


def _in_step(cases: Sequence[Case]) -> Iterator[list[Case]]:
    """Benchmark by benchmark, the next case of each device."""
    queues: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        queues[case.benchmark.name][case.target.name].append(case)
    for by_device in queues.values():
        yield from (list(filter(None, step)) for step in itertools.zip_longest(*by_device.values()))
