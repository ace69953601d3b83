"""Screens and races the cases of one problem on a real device for `tune`, and keeps the results until it is decided."""

import statistics
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from uvkbench.device.client import Device
from uvkbench.device.transport import DeviceGone
from uvkbench.engine import interrupts, stages
from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.devices import Devices
from uvkbench.engine.heats import fits_on_host
from uvkbench.engine.plan.cases import SPARE_SECONDS, Case, Plan
from uvkbench.engine.policies.tune.schedule import Search
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import Review, Timing, finish, run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.recording.entry import Entries
from uvkbench.engine.recording.record import Progress
from uvkbench.engine.result import Result
from uvkbench.engine.running.holding import unload
from uvkbench.engine.sealer import Sealer
from uvkbench.engine.trial import Trial
from uvkbench.model.arrays import Array
from uvkbench.model.errors import UsageError
from uvkbench.model.kernel import Number
from uvkbench.model.status import UNPROVEN, Flag


@dataclass
class Tools:
    """What the tracks of one tuning share. `gone` has each lost device's error."""

    plan: Plan
    devices: Devices
    sealer: Sealer
    entries: Entries
    progress: Progress
    gone: dict[str, BaseException]


class Tried(NamedTuple):
    trial: Trial
    result: Result


class DeviceTrack:
    """A `Track`. A case that looks promising is verified in the call that screens it, so it needs no second one."""

    def __init__(self, search: Search, tools: Tools, backend: str) -> None:
        self._search, self._tools, self._cases = search, tools, search.cases
        self._target, self._backend = search.cases[0].target, backend
        self.tried: dict[int, Tried] = {}
        self._gives_up: dict[str, int] = {}

    def screen(self, index: int) -> float | None:
        contest, tools = self._search.contest, self._tools
        timings: list[Timing] = []

        def in_the_call(device: Device, bound: Bound, trial: Trial) -> None:
            stages.screen(device, bound, trial)
            timings.append(self._beside_the_leader(trial, lambda _, new: stages.review(device, bound, trial, new)))
            if contest.is_promising(index, statistics.median(timings[0].durations)):
                stages.verify(device, bound, trial)

        if not (trial := self._seal(index, in_the_call)):
            return None
        self._keep_screened(index, trial, None if trial.error else timings[0])
        tools.progress.finish(self.tried[index].result.row)
        if not fits_on_host(tried.trial for tried in self.tried.values()):
            self.let_go(self.tried.keys() - {index, *contest.finalists})
        for other in (self.tried[one].trial for one in self.tried.keys() - set(contest.finalists)):
            unload(tools.devices.get(self._target), other.work, other.backend)
        return None if trial.flags & (UNPROVEN - {Flag.SCREENED}) else self.tried[index].result.median_us

    def final(self, indices: Collection[int], deadline: float) -> Mapping[int, float]:
        tools, trials = self._tools, {}
        tools.devices.keep_only([self._target.name])
        for index in indices:
            known = self.tried.get(index)
            is_ready = known and known.trial.seal and Flag.SCREENED not in known.trial.flags
            if trial := known.trial if known and is_ready else self._seal(index, stages.verify):
                trials[index] = trial
        if self._backend == "vulkan":
            trials = {one: tools.sealer.on_direct_backend(self._cases[one], trial) for one, trial in trials.items()}
        device = tools.devices.get(self._target)
        entrants = {Entrant(device, trial): index for index, trial in trials.items() if not trial.error}
        rule = tools.plan.rule(self._target, len(entrants), SPARE_SECONDS / len(tools.entries.defaults))
        race = Race(list(entrants), rule, deadline)
        with interrupts.allowed():
            timings = run_race(race, lambda one, new: self._review(self._cases[entrants[one]], one, new))
        if any(self._is_lost(entrant.error) for entrant in entrants):
            return {}
        results = {}
        for entrant, index in entrants.items():
            if entrant.error:
                tools.sealer.fail(self._cases[index], entrant.trial, entrant.error)
            else:
                yardstick = self._cases[entrants[race.yardstick(entrant)]]
                results[index] = tools.entries.result(self._cases[index], entrant.trial, timings[entrant], yardstick)
        for index, trial in trials.items():
            result = results.get(index) or tools.entries.result(self._cases[index], trial)
            if index not in self.tried or trial.error:
                tools.progress.finish(result.row)
            self.tried[index] = Tried(trial, result)
        self._time_again_without_kompute()
        return {index: result.median_us or 0 for index, result in results.items() if not trials[index].flags & UNPROVEN}

    def let_go(self, indices: Collection[int]) -> None:
        """Free these cases' memory. Their functions are called again if they reach a final."""
        for index in indices:
            self._tools.sealer.let_go(self._cases[index], self.tried[index].trial)

    def _beside_the_leader(self, trial: Trial, review: Review) -> Timing:
        """Time a trial beside the leader, scaled to the leader's first time, so that the device's drift cancels."""
        device, times = self._tools.devices.get(self._target), self._search.contest.screened
        rivals = {one: tried.trial for one, tried in self.tried.items() if one in times and tried.trial is not trial}
        usable = [one for one, rival in rivals.items() if rival.seal and rival.backend == trial.backend]
        entrants = [entrant := Entrant(device, trial)]
        if (leader := min(usable, key=times.__getitem__, default=None)) is not None:
            entrants.append(Entrant(device, rivals[leader], anchor_us=times[leader]))
        (race := Race(entrants, Rule())).run()
        if not (timing := finish(race, entrant, review)):
            assert entrant.error
            raise entrant.error
        return timing

    def _keep_screened(self, index: int, trial: Trial, timing: Timing | None) -> None:
        timing = timing and replace(timing, flags=timing.flags | {Flag.SCREENED})
        self.tried[index] = Tried(trial, self._tools.entries.result(self._cases[index], trial, timing))

    def _time_again_without_kompute(self) -> None:
        """One ranking has one back end, and a later case may have turned out to need the direct one."""
        sealer = self._tools.sealer
        for index, (trial, _) in list(self.tried.items()):
            if self._backend == "vulkan" and trial.backend != "vulkan" and self._target.name not in self._tools.gone:
                case, timing = self._cases[index], None
                trial = sealer.on_direct_backend(case, trial)
                try:
                    if not trial.error:
                        timing = self._beside_the_leader(trial, partial(self._review, case))
                except Exception as error:
                    sealer.fail(case, trial, error)
                self._keep_screened(index, trial, timing)

    def _review(self, case: Case, entrant: Entrant, unseen: Mapping[int, Array]) -> Mapping[str, Number]:
        return self._tools.sealer.review(case, entrant.trial, unseen)

    def _seal(self, index: int, verify: stages.Verify) -> Trial | None:
        """Build and verify a case. Returns None if the device is gone, and the case then keeps any earlier result."""
        tools, case = self._tools, self._cases[index]
        if self._target.name in tools.gone:
            return None
        tools.devices.keep_only([self._target.name])
        tools.progress.begin(self._target.name, case.title)
        trial = tools.sealer.seal(case, self._backend, verify)
        if trial.work:
            self._backend = "vulkan" if trial.backend == "vulkan" else self._backend
            self._require_rivals(index, trial.gives_up)
        return None if self._is_lost(trial.error) else trial

    def _is_lost(self, error: BaseException | None) -> bool:
        if isinstance(error, DeviceGone):
            self._tools.gone.setdefault(self._target.name, error)
        return isinstance(error, DeviceGone)

    def _require_rivals(self, index: int, gives_up: str) -> None:
        """Refuse kernels that give up different things. Contests are formed before any kernel is built."""
        self._gives_up.setdefault(gives_up, index)
        if len(self._gives_up) > 1:
            words, title = max(self._gives_up), self._cases[self._gives_up[max(self._gives_up)]].title
            raise UsageError(
                f"{title} gives up {words}, so it must be tuned apart: say so with `gives_up=` in its @sweep"
            )
