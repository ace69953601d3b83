"""One kernel on one emulated device, under other schedules and precisions, and the line to blame if it fails."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from uvkbench.device.client import Device
from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.selection import Target
from uvkbench.emulator.journal import Journal, Known, Suspect
from uvkbench.emulator.settings import Order, Settings
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.work import Work
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.checking.verify import Verifier, nothing_known
from uvkbench.engine.holding import held_briefly
from uvkbench.model.errors import WrongResult
from uvkbench.model.faults import Fault, Kind

# The most runs that are spent on uncovering faults behind others, and on trying suspects one by one.
_MOST_RERUNS = 8
# Another schedule takes up to 12 times as long as lock step. A kernel with less work than this can afford several.
_LITTLE_WORK = 3_000


class Examined(NamedTuple):
    """`wrong` is the complaint about an output that no fault explains. `saw_width` is as in Journal."""

    faults: list[Fault]
    wrong: str
    saw_width: bool


class _Attempt(NamedTuple):
    settings: Settings
    journal: Journal
    wrong: str

    @property
    def failure(self) -> str:
        return self.wrong or next((f"{one.place}: {one.text}" for one in self.journal.faults.values()), "")


def on(target: Target, settings: Settings) -> Device:
    assert isinstance(target.host, EmulatorHost)
    return Device(replace(target, host=replace(target.host, settings=settings)))


class Examination:
    def __init__(self, target: Target, work: Work, expectations: Sequence[Expectation]) -> None:
        self._target, self._work, self._expectations = target, work, expectations
        self._faults: dict[object, Fault] = {}
        self._known = frozenset[Known]()

    def run(self, settings: Settings, thorough: bool) -> Examined:
        """What `settings` leaves open is varied, where the kernel has anything that could depend on it.

        Being `thorough` gives a kernel with little work more seeds, and one with much work any other schedule at all.
        """
        first = self._gather(settings)
        wrong = "" if self._faults else first.wrong and self._explained(first)
        # With other schedules and precision the kernel has the same work to do, in more turns.
        settings = replace(settings, work_limit=settings.work_limit and 100 * settings.work_limit)
        is_endless = any(fault.kind is Kind.ENDLESS for fault in self._faults.values())
        if not settings.order and first.journal.suspects[Kind.SCHEDULE] and not is_endless:
            seeds = (3 if thorough else 1) if first.journal.work < _LITTLE_WORK else int(thorough)
            for schedule in _schedules(settings, seeds):
                before = len(self._faults)
                attempt = self._gather(schedule)
                if attempt.wrong and not first.wrong and len(self._faults) == before:
                    self._explained(attempt)
                if len(self._faults) > before:
                    break
        if not settings.lax and first.journal.suspects[Kind.PRECISION] and not first.wrong and not is_endless:
            attempt = self._attempt(replace(settings, lax=True))
            if self._fails(attempt):
                self._blame_precision(attempt)
        return Examined(list(self._faults.values()), wrong, first.journal.saw_width)

    def _attempt(self, settings: Settings) -> _Attempt:
        journal, work, wrong = Journal(known=self._known), self._work, ""
        with on(self._target, replace(settings, journal=journal)) as device:
            admit(device, work, "vulkan")
            known = nothing_known(self._expectations)
            try:
                with (
                    held_briefly(device, work, "vulkan") as loaded,
                    Verifier(loaded, known, self._expectations) as judge,
                ):
                    judge.poison(UNWRITTEN[0])
                    loaded.run()
                    # Reading shows the undefined values, also in an output that is not checked or follows a wrong one.
                    for slot, expectation in zip(work.outputs, self._expectations, strict=True):
                        loaded.read(slot, expectation.count)
                    judge.inspect()
            except Fault as fault:
                journal.add(fault)
                wrong = fault.text
            except WrongResult as error:
                wrong = str(error)
        return _Attempt(settings, journal, wrong)

    def _gather(self, settings: Settings) -> _Attempt:
        """Where two undefined values meet, only one cause lives on, so a run is repeated with those it found silent."""
        for _ in range(_MOST_RERUNS):
            attempt = self._attempt(settings)
            for key, fault in attempt.journal.faults.items():
                if key not in self._faults:
                    self._add(fault.kind, Suspect(fault.place, fault.pass_name, fault.shader), fault.text, settings)
            if attempt.journal.causes <= self._known:
                break
            self._known |= attempt.journal.causes
        return attempt

    def _fails(self, attempt: _Attempt) -> bool:
        return bool(attempt.wrong or attempt.journal.faults.keys() - self._faults.keys())

    def _passes(self, settings: Settings) -> bool:
        return not self._fails(self._attempt(settings))

    def _explained(self, attempt: _Attempt) -> str:
        """Blame the liberty of the run without which the output is right. If there is none, returns the complaint."""
        settings, suspects = attempt.settings, attempt.journal.suspects
        if settings.lax and self._passes(replace(settings, lax=False)):
            self._blame_precision(attempt)
        elif suspects[Kind.SCHEDULE] and settings.order and self._passes(replace(settings, order=None)):
            likeliest, *others = _likeliest_first(suspects[Kind.SCHEDULE])
            also = f", or at {', '.join(dict.fromkeys(str(one.place) for one in others[:4]))}" if others else ""
            text = f"the result depends on the order in which invocations take their turns here{also}: {attempt.wrong}"
            self._add(Kind.SCHEDULE, likeliest, text, settings)
        elif (lines := frozenset(suspects[Kind.FEWER_LANES])) and self._passes(replace(settings, spared=lines)):
            self._blame_subgroup_size(attempt, lines)
        else:
            return attempt.wrong
        return ""

    def _blame_precision(self, attempt: _Attempt) -> None:
        """Each line that fails the check alone, or else the one that strays furthest."""
        settings, lines = attempt.settings, _likeliest_first(attempt.journal.suspects[Kind.PRECISION])
        # Sparing some lines can bring others into play, which then count with the one that is tried.
        tried = [self._attempt(replace(settings, spared=frozenset(lines) - {line})) for line in lines[:_MOST_RERUNS]]
        guilty = [(line, one) for line, one in zip(lines, tried, strict=False) if self._fails(one)]
        for line, failed in sorted(guilty, key=lambda one: str(one[0])) or [(lines[0], attempt)]:
            text = "a device may compute this with less range or precision"
            self._add(Kind.PRECISION, line, f"{text}, and then the check fails: {failed.failure}", settings)

    def _blame_subgroup_size(self, attempt: _Attempt, lines: frozenset[Suspect]) -> None:
        """The lines that have to be told the truth, or all of them if no one is needed."""
        settings, ordered = attempt.settings, sorted(lines, key=str)
        needed = [line for line in ordered[:_MOST_RERUNS] if not self._passes(replace(settings, spared=lines - {line}))]
        lanes = f"counts on the {settings.reported} lanes of gl_SubgroupSize, and a device may run {settings.running}"
        for line in needed or ordered:
            self._add(Kind.FEWER_LANES, line, f"it {lanes}: {attempt.wrong}", settings)

    def _add(self, kind: Kind, line: Suspect, text: str, settings: Settings) -> None:
        """The text gains the device that shows the fault in one run, if that has options which the target lacks."""
        assert isinstance(self._target.host, EmulatorHost)
        own = self._target.host.settings.name
        if settings.name != own:
            text += f"; repeat it with --device {self._target.name.replace(own, settings.name, 1)}"
        self._faults[kind, line.place, line.pass_name] = Fault(kind, line.place, text, line.pass_name, line.shader)


def _schedules(settings: Settings, seeds: int) -> Iterator[Settings]:
    """The seeds are fixed, so that a check always comes out the same, and each width has its own."""
    if seeds:
        yield replace(settings, order=Order.REVERSE)
    for number in range(seeds):
        yield replace(settings, order=Order.SEEDED, seed=10 * settings.running + number)


def _likeliest_first(suspects: dict[Suspect, float]) -> list[Suspect]:
    return sorted(suspects, key=lambda one: -suspects[one])
