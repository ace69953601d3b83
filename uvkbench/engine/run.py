"""The policy of `uvkbench run` and of pytest: every case in turn, fully checked, and sampled until it is known."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from uvkbench.device.client import DeviceGone
from uvkbench.engine.holding import MOST_PROGRAMS
from uvkbench.engine.look_ahead import LookAhead
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.plan.default import by_ranking, default_of
from uvkbench.engine.recording.entry import entry_of
from uvkbench.engine.recording.record import Recorder
from uvkbench.engine.runner import Attempt, Runner
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Trial

# Of one device. An edge case is loaded beside them.
_ROUND_CASES = MOST_PROGRAMS - 1


def measure_fully(trial: Trial) -> None:
    trial.verify()
    trial.sample()
    trial.unload()


class Run:
    """`cases` are those that the recorder has no row for. Close `runner` afterwards."""

    def __init__(self, plan: Plan, source: Source, recorder: Recorder) -> None:
        self._source, self._recorder = source, recorder
        self.runner = Runner(plan, recorder.run_id)
        self.runner.defaults = {cases[default_of(cases, {})] for cases in by_ranking(source.cases)}
        self.cases = [case for case in source.cases if case.key not in recorder.done]
        self.gone: set[str] = set()
        self._problems: dict[str, list[Case]] = defaultdict(list)
        for case in source.cases:
            if case.key in recorder.done:
                self.runner.set_backend(case, recorder.done[case.key])
            else:
                self._problems[case.problem_key].append(case)
        for device, count in Counter(case.target.name for case in self.cases).items():
            recorder.expect(device, count)

    def measure(self, case: Case) -> Attempt:
        """Measure and record one case. One whose device is gone gets no row, and is left for `--resume`."""
        attempt = self._begin(case)
        self._finish(attempt, measure_fully)
        return attempt

    def measure_together(self, cases: Iterable[Case]) -> None:
        """Cases of several devices. A round of them is verified at once, and then each is timed alone."""
        waiting: list[Attempt] = []
        for attempt in (self._begin(case) for case in cases if case.target.name not in self.gone):
            if attempt.trial.callbacks and not attempt.case.benchmark.is_built_in:
                # A user's function may be tied to this thread, and only here can Ctrl-C stop it.
                self._finish(attempt, measure_fully)
                continue
            if _is_too_much([*waiting, attempt]):
                self._measure_round(waiting)
                waiting = []
            waiting.append(attempt)
        self._measure_round(waiting)

    def _measure_round(self, attempts: Sequence[Attempt]) -> None:
        verified = self.runner.verify_at_once(attempts)

        def sample(trial: Trial) -> None:
            if trial not in verified:
                trial.verify()
            elif error := verified[trial]:
                raise error
            trial.sample()
            trial.unload()

        for attempt in attempts:
            self._recorder.begin(attempt.case.target.name, attempt.case.title)
            self._finish(attempt, sample)

    def _begin(self, case: Case) -> Attempt:
        self._recorder.begin(case.target.name, case.title)
        attempt = self.runner.begin(self._source, case, self._problems[case.problem_key])
        if case.target.name in self.gone:
            attempt.error = DeviceGone("the device is gone")
        return attempt

    def _finish(self, attempt: Attempt, stages: Callable[[Trial], None]) -> None:
        device = attempt.case.target.name
        if device in self.gone:
            return
        self.runner.advance(attempt, stages)
        if not isinstance(attempt.error, DeviceGone):
            self._recorder.add(entry_of(attempt, self.runner.result(attempt), self._source))
        else:
            self.gone.add(device)
            self._recorder.abandon(f"{device} is gone: {attempt.error}. Finish its cases with --resume.")


def run_cases(plan: Plan, source: Source, recorder: Recorder) -> None:
    """The targets are those of one machine.

    A software driver spends most of a short case compiling on one core, so several of them go through their cases in
    step. That also puts the times that will be compared close together.
    """
    software = [target.name for target in plan.targets if target.capabilities.is_software]
    together = software if len(software) > 1 else []
    cases = [case for case in source.cases if case.key not in recorder.done]
    alone = [case for case in cases if case.target.name not in together]
    in_step = list(_in_step([case for case in cases if case.target.name in together]))
    ahead = LookAhead(source, [*alone, *in_step], lambda kernels: run.runner.compile_ahead(kernels))
    run: Run = Run(plan, ahead, recorder)
    run.runner.together = together
    with run.runner:
        for case in alone:
            if case.target.name not in run.gone:
                run.measure(case)
        run.measure_together(in_step)


def _in_step(cases: Sequence[Case]) -> Iterator[Case]:
    """Benchmark by benchmark, the next case of each device."""
    queues: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        queues[case.benchmark.name][case.target.name].append(case)
    for by_device in queues.values():
        yield from (case for step in itertools.zip_longest(*by_device.values()) for case in step if case)


def _is_too_much(attempts: Sequence[Attempt]) -> bool:
    """Whether the last one's device could not keep its share of these loaded until they are timed."""
    device = attempts[-1].trial.device
    jobs = [one.trial.bound.job for one in attempts if one.trial.device is device and not one.error]
    size = sum(buffer.size for buffer in {buffer for job in jobs for buffer in job.buffers})
    return len(jobs) > _ROUND_CASES or (len(jobs) > 1 and size > device.memory_budget // 2)
