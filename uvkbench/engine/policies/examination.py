"""Runs one kernel on one emulated device under several schedules and precisions, and finds the lines to blame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.selection import Target
from uvkbench.emulator.journal import Journal, Known, Suspect
from uvkbench.emulator.printout import Printer, Printout
from uvkbench.emulator.settings import Order, Settings
from uvkbench.engine.binding.work import Work
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.verify import Verifier, nothing_known
from uvkbench.engine.evaluation import open_emulator
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.errors import WrongResult
from uvkbench.model.faults import Fault, Key, Kind, Place

# The most runs that are spent on uncovering faults behind others, and on trying suspects one by one.
_MOST_RERUNS = 8
# Another schedule takes up to 12 times as long as lock step. A kernel with less work than this gets several.
_LITTLE_WORK = 3_000


class Examined(NamedTuple):
    """`wrong` is the complaint about an output that no fault explains. `saw_width` is as in Journal."""

    faults: list[Fault]
    wrong: str
    saw_width: bool
    printout: Printout


class _Attempt(NamedTuple):
    settings: Settings
    journal: Journal
    wrong: str


class Examination:
    """The runs of one kernel, which must already be known to fit the target."""

    def __init__(self, target: Target, work: Work, expectations: Sequence[Expectation]) -> None:
        self._target, self._work, self._expectations = target, work, expectations
        self._faults: dict[Key, Fault] = {}
        self._races: set[tuple[frozenset[Place], str]] = set()
        self._known = frozenset[Known]()

    def run(self, settings: Settings, thorough: bool, printer: Printer) -> Examined:
        """Run in lock step, then under other schedules and the least precision if the kernel could depend on those.

        With `thorough`, a short kernel gets more schedules. Without it, a long one gets none. Only the first run
        prints.
        """
        first = self._gather(replace(settings, lax=False), printer)
        wrong = "" if self._faults else first.wrong and self._explained(first)
        if not any(fault.kind is Kind.ENDLESS for fault in self._faults.values()):
            # The first run has fitted the limit on work, so a slower schedule must not be refused.
            settings = replace(first.settings, work_limit=settings.work_limit and 100 * settings.work_limit)
            if first.journal.suspects[Kind.SCHEDULE] and not settings.order:
                self._try_schedules(
                    _schedules(settings, first.journal.work < _LITTLE_WORK, thorough), was_right=not first.wrong
                )
            if first.journal.suspects[Kind.PRECISION] and not first.wrong:
                self._try_least_precision(replace(settings, lax=True))
        return Examined(list(self._faults.values()), wrong, first.journal.saw_width, printer.printout())

    def _try_schedules(self, schedules: Iterator[Settings], was_right: bool) -> None:
        """Try the schedules in turn, and stop after the first that shows a new fault."""
        before = len(self._faults)
        for schedule in schedules:
            attempt = self._gather(schedule)
            has_race = any(fault.kind is Kind.RACE for fault in attempt.journal.faults.values())
            if attempt.wrong and was_right and len(self._faults) == before and not has_race:
                self._blame_schedule(attempt)
            if len(self._faults) > before:
                return

    def _attempt(self, settings: Settings, printer: Printer | None = None) -> _Attempt:
        journal, work, wrong = Journal(known=self._known), self._work, ""
        with open_emulator(self._target, replace(settings, journal=journal, printer=printer)) as device:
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

    def _gather(self, settings: Settings, printer: Printer | None = None) -> _Attempt:
        """Run and keep the new faults, repeating while new causes of undefined values show.

        Where two undefined values meet, only one cause lives on, so each repeat ignores the causes found so far.
        """
        for _ in range(_MOST_RERUNS):
            attempt = self._attempt(settings, printer)
            for fault in self._new_faults(attempt.journal):
                self._add(fault.kind, Suspect(fault.place, fault.pass_name, fault.shader), fault.text, settings)
                self._races.add(_race(attempt.journal, fault))
            if attempt.journal.causes <= self._known:
                break
            self._known |= attempt.journal.causes
        return attempt

    def _failure(self, attempt: _Attempt) -> str:
        """What went wrong in the attempt, apart from the faults that are known. It is empty if nothing did."""
        return attempt.wrong or next((f"at {one.place}, {one.text}" for one in self._new_faults(attempt.journal)), "")

    def _new_faults(self, journal: Journal) -> Iterator[Fault]:
        """The faults that are not known yet. A race is the same fault whichever of its two accesses comes first."""
        for key, fault in journal.faults.items():
            if key not in self._faults and not (key in journal.earlier and _race(journal, fault) in self._races):
                yield fault

    def _passes(self, settings: Settings) -> bool:
        return not self._failure(self._attempt(settings))

    def _explained(self, attempt: _Attempt) -> str:
        """Blame the schedule or the missing lanes, if the output is right without them.

        Otherwise return the complaint.
        """
        settings, suspects = attempt.settings, attempt.journal.suspects
        if suspects[Kind.SCHEDULE] and settings.order and self._passes(replace(settings, order=None)):
            self._blame_schedule(attempt)
        elif (lines := frozenset(suspects[Kind.FEWER_LANES])) and self._passes(replace(settings, spared=lines)):
            self._blame_subgroup_size(attempt, lines)
        else:
            return attempt.wrong
        return ""

    def _blame_schedule(self, attempt: _Attempt) -> None:
        likeliest, *others = _likeliest_first(attempt.journal.suspects[Kind.SCHEDULE])
        also = f", or at {', '.join(dict.fromkeys(str(one.place) for one in others[:4]))}" if others else ""
        text = (
            f"the output is wrong if invocations come in another order to this line{also}: {_sentence(attempt.wrong)} "
            "A GPU may run workgroups, subgroups and lanes in any order. Make the result independent of that order, or "
            "accept every right result with the Output's `check`"
        )
        self._add(Kind.SCHEDULE, likeliest, text, attempt.settings)

    def _try_least_precision(self, settings: Settings) -> None:
        """Run with the least precision. If that fails, blame each line that fails alone, or else the least accurate."""
        attempt = self._attempt(settings)
        if not self._failure(attempt) or not (lines := _likeliest_first(attempt.journal.suspects[Kind.PRECISION])):
            return
        alone = {
            line: self._attempt(replace(settings, spared=frozenset(lines) - {line})) for line in lines[:_MOST_RERUNS]
        }
        guilty = {line: one for line, one in alone.items() if self._failure(one)} or {lines[0]: attempt}
        for line in sorted(guilty, key=str):
            text = (
                "Vulkan lets a GPU compute this line with less range or precision, and the kernel then fails: "
                f"{_sentence(self._failure(guilty[line]))} Use highp in place of mediump, keep a built-in function's "
                "argument in a safe range, or widen the Output's tolerance"
            )
            self._add(Kind.PRECISION, line, text, settings)

    def _blame_subgroup_size(self, attempt: _Attempt, lines: frozenset[Suspect]) -> None:
        """Blame each line that must read the real lane count for the output to be right, or else all of them."""
        settings, ordered = attempt.settings, sorted(lines, key=str)
        needed = [line for line in ordered[:_MOST_RERUNS] if not self._passes(replace(settings, spared=lines - {line}))]
        text = (
            f"this line counts on the {settings.reported} lanes that gl_SubgroupSize reports, but a GPU may run only "
            f"{settings.running} in each subgroup, and the output is then wrong: {_sentence(attempt.wrong)} "
            "Use gl_NumSubgroups, or count the lanes with subgroupAdd(1u)"
        )
        for line in needed or ordered:
            self._add(Kind.FEWER_LANES, line, text, settings)

    def _add(self, kind: Kind, line: Suspect, text: str, settings: Settings) -> None:
        """Keep a fault. If it needed options that the target lacks, its text names the device that repeats it."""
        assert isinstance(self._target.host, EmulatorHost)
        own = self._target.host.settings.name
        if settings.name != own:
            text += f". You can repeat it with --device {self._target.name.replace(own, settings.name, 1)}"
        fault = Fault(kind, line.place, text, line.pass_name, line.shader)
        self._faults[fault.key] = fault


def _sentence(text: str) -> str:
    return f"{text.removesuffix('.')}."


def _race(journal: Journal, fault: Fault) -> tuple[frozenset[Place], str]:
    earlier = journal.earlier.get(fault.key)
    return frozenset({fault.place, earlier} if earlier else ()), fault.pass_name


def _schedules(settings: Settings, is_short: bool, thorough: bool) -> Iterator[Settings]:
    """The seeds are fixed, so that a check always comes out the same, and each width has its own."""
    if is_short or thorough:
        yield replace(settings, order=Order.REVERSE)
        yield replace(settings, order=Order.SEEDED, seed=10 * settings.running)
    if is_short and thorough:
        yield replace(settings, order=Order.FORWARD)
        yield from (replace(settings, order=Order.SEEDED, seed=10 * settings.running + more) for more in (1, 2))


def _likeliest_first(suspects: dict[Suspect, float]) -> list[Suspect]:
    return sorted(suspects, key=lambda one: -suspects[one])
