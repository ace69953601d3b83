"""What `uvkbench run` and pytest do: verify each problem's cases one by one, and then time them together."""

import time
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from uvkbench.device.client import Device
from uvkbench.device.transport import DeviceGone
from uvkbench.engine import interrupts
from uvkbench.engine.at_once import at_once
from uvkbench.engine.devices import Devices
from uvkbench.engine.heats import Heat
from uvkbench.engine.look_ahead import LookAhead
from uvkbench.engine.plan.cases import SPARE_SECONDS, Case, Plan
from uvkbench.engine.plan.default import by_ranking, default_of
from uvkbench.engine.plan.problems import by_problem
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import Timing, run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.recording.entry import Entries, Entry, race_id
from uvkbench.engine.recording.record import RESUME_ADVICE, Recorder
from uvkbench.engine.running.holding import unload
from uvkbench.engine.sealer import Sealer
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Trial


@dataclass
class _Problem:
    """What passes from one heat of a problem to the next."""

    # The back end for each device. Under "auto" it is Kompute, until some case needs the direct back end.
    backends: dict[str, str] = field(default_factory=dict)
    # The cases to which earlier heats took their ratios, each with its trial and the median µs in its row.
    yardsticks: dict[Case, tuple[Trial, float]] = field(default_factory=dict)


class Run:
    """`cases` are those that the recorder has no row for, in about the order in which they will get one."""

    def __init__(self, plan: Plan, source: Source, recorder: Recorder, devices: Devices) -> None:
        self._plan, self._recorder, self._devices = plan, recorder, devices
        self._places = {case: place for place, case in enumerate(source.cases)}
        self._problems = by_problem(source.cases)
        waiting = [[case for case in problem if case.key not in recorder.done] for problem in self._problems]
        self.cases = [case for problem in waiting for case in sorted(problem, key=self._places.__getitem__)]
        order = [case for problem in waiting for case in problem]
        self._ahead = LookAhead(source, order, devices, lambda case: self._sealer.has_failed_too_often(case))
        self._sealer: Sealer = Sealer(plan, self._ahead, devices, recorder.save)
        defaults = {cases[default_of(cases, {})] for cases in by_ranking(source.cases)}
        self._entries = Entries(plan, source, recorder.run_id, defaults)
        self._gone: set[str] = set()
        self._cases_left, self._spare_seconds = len(order), SPARE_SECONDS
        for device, count in Counter(case.target.name for case in self.cases).items():
            recorder.expect(device, count)

    def heats(self) -> Iterator[Mapping[Case, BaseException | None]]:
        """Measure and record a heat at a time, and yield each of its cases with whatever ended it.

        A case whose device is gone gets no row, and is left for `--resume`.
        """
        for cases in self._problems:
            if not (waiting := deque(case for case in cases if case.key not in self._recorder.done)):
                continue
            self._devices.keep_only({case.target.name for case in cases})
            problem, sealed = self._resumed(cases), dict[Case, Trial]()
            while waiting or sealed:
                heat = self._gather(problem, waiting, sealed)
                self._race(problem, heat)
                yield {case: trial.error for case, trial in heat.trials.items()}

    def _resumed(self, cases: Sequence[Case]) -> _Problem:
        """Return a problem's starting state. If it has rows already, it keeps their back ends and their yardsticks."""
        problem = _Problem()
        for case, row in ((case, self._recorder.done[case.key]) for case in cases if case.key in self._recorder.done):
            if row.get("kernel_digest"):
                problem.backends[case.target.name] = str(row["backend"])
            if row.get("race_id") == race_id(case) and not (trial := self._seal(problem, case)).error:
                problem.yardsticks[case] = trial, float(row["median_us"] or 0)
        return problem

    def _gather(self, problem: _Problem, waiting: deque[Case], sealed: dict[Case, Trial]) -> Heat:
        """Fill the next heat, from `sealed` first. A case that is verified and finds no room is left in `sealed`."""
        rule = self._plan.rule(next(iter(sealed or waiting)).target, 0, 0)
        heat = Heat(rule, self._devices, {case: trial for case, (trial, _) in problem.yardsticks.items()})
        while (sealed or waiting) and not heat.is_long_enough:
            if not sealed:
                sealed |= self._seal_next(problem, waiting)
            case, trial = next(iter(sealed.items()))
            if not heat.has_room_for(case, trial):
                break
            heat.trials[case] = sealed.pop(case)
        return heat

    def _seal_next(self, problem: _Problem, waiting: deque[Case]) -> dict[Case, Trial]:
        """Verify the next case, or the next built-in case of several devices at once. A user's function runs alone."""
        step: dict[Device, Case] = {}
        while waiting and self._ahead.has_called(waiting[0]) and self._devices.get(waiting[0].target) not in step:
            case = waiting.popleft()
            step[self._devices.get(case.target)] = case
        if len(step) < 2:
            return {case: self._seal(problem, case) for case in step.values() or [waiting.popleft()]}
        with interrupts.allowed():
            trials = at_once({device: partial(self._seal, problem, case) for device, case in step.items()})
        return dict(zip(step.values(), trials, strict=True))

    def _seal(self, problem: _Problem, case: Case) -> Trial:
        device = case.target.name
        if device in self._gone:
            return replace(self._sealer.blank(case, "vulkan"), error=DeviceGone("the device is gone"))
        self._recorder.begin(device, case.title)
        asked = "vulkan" if problem.backends.get(device) == "vulkan" else self._plan.settings.backend
        trial = self._sealer.seal(case, asked)
        if trial.work:
            problem.backends[device] = trial.backend
        self._note_loss(case, trial)
        return trial

    def _race(self, problem: _Problem, heat: Heat) -> None:
        heat.trials = {case: self._on_its_backend(problem, case, trial) for case, trial in heat.trials.items()}
        cases = {self._entrant(case, trial): case for case, trial in heat.trials.items() if not trial.error}
        contests = {entrant.contest for entrant in cases}
        for case, (trial, median) in problem.yardsticks.items():
            is_usable = not trial.error and trial.backend == problem.backends[case.target.name]
            if is_usable and (entrant := self._entrant(case, trial, median)).contest in contests:
                cases[entrant] = case
        target, start = next(iter(heat.trials)).target, time.perf_counter()
        spare = self._spare_seconds * len(heat.trials) / self._cases_left
        race = Race(list(cases), self._plan.rule(target, len(cases), spare), heat.deadline())
        with interrupts.allowed():
            timings = run_race(race, lambda one, unseen: self._sealer.review(cases[one], one.trial, unseen))
        self._cases_left -= len(heat.trials)
        # What a race leaves of its share goes to those after it.
        self._spare_seconds -= min(time.perf_counter() - start, spare)
        timed: dict[Case, tuple[Timing, Case]] = {}
        for entrant, case in cases.items():
            unload(entrant.device, entrant.trial.work, entrant.trial.backend)
            if entrant.error:
                self._sealer.fail(case, entrant.trial, entrant.error)
                self._note_loss(case, entrant.trial)
            elif case in heat.trials:
                timed[case] = timings[entrant], cases[race.yardstick(entrant)]
            self._sealer.count(case, "timing", entrant.error)
        self._record(problem, heat, timed)

    def _entrant(self, case: Case, trial: Trial, anchor_us: float | None = None) -> Entrant:
        contest: Hashable = case.target.name, trial.gives_up, trial.conditions.timer
        return Entrant(self._devices.get(case.target), trial, contest, anchor_us)

    def _on_its_backend(self, problem: _Problem, case: Case, trial: Trial) -> Trial:
        """Move the trial to its problem's back end, since only times from one back end can be ranked together."""
        backend = problem.backends.get(case.target.name, trial.backend)
        return self._sealer.on_direct_backend(case, trial) if backend == "vulkan" else replace(trial, backend=backend)

    def _record(self, problem: _Problem, heat: Heat, timed: Mapping[Case, tuple[Timing, Case]]) -> None:
        """`timed` has each timed case with its yardstick."""
        entries: list[Entry] = []
        for case in sorted(heat.trials, key=self._places.__getitem__):
            trial, (timing, yardstick) = heat.trials[case], timed.get(case, (None, None))
            result = self._entries.result(case, trial, timing, yardstick)
            if case is yardstick and result.median_us and result["timer"] == trial.conditions.timer:
                problem.yardsticks[case] = trial, result.median_us
            if not isinstance(trial.error, DeviceGone):
                # A yardstick's row comes first, so that no kill leaves rows whose yardstick will be timed again.
                entries.insert(0 if case is yardstick else len(entries), self._entries.entry(case, trial, result))
        for entry in entries:
            self._recorder.add(entry)

    def _note_loss(self, case: Case, trial: Trial) -> None:
        if isinstance(trial.error, DeviceGone) and case.target.name not in self._gone:
            self._gone.add(case.target.name)
            self._recorder.abandon(f"{case.target.name} is gone: {trial.error}.{RESUME_ADVICE}")


def run_cases(plan: Plan, source: Source, recorder: Recorder, opened: Devices | None = None) -> None:
    """Measure and record the cases of one machine's devices, and then close them and any that were `opened`."""
    with opened or Devices(plan.settings.timeout) as devices:
        deque(Run(plan, source, recorder, devices).heats(), maxlen=0)
