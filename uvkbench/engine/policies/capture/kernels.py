"""Groups the recorded dispatches into distinct kernels, and keeps the copies of those that took the most time."""

import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from uvkbench.device.capture.spool import Spool, Tally

# A kernel whose sample was dropped is copied again at most so often, since two may keep trading places.
_MOST_RETAKES = 2


@dataclass(frozen=True, eq=False)
class Distinct:
    """One pipeline with one launch, or with many that the layer has stopped telling apart."""

    tallies: list[Tally]

    @property
    def runs(self) -> int:
        return sum(tally.runs for tally in self.tallies)

    @cached_property
    def microseconds(self) -> float | None:
        """The time of one run, or None if no run was timed."""
        timed = [(time, tally.runs) for tally in self.tallies if (time := _usual_time(tally))]
        return statistics.fmean(*zip(*timed, strict=True)) if timed else None

    @property
    def is_roughly_timed(self) -> bool:
        """Whether its only time is that of a run that was copied."""
        return bool(self.microseconds) and not any(tally.microseconds for tally in self.tallies)

    @property
    def cost(self) -> float:
        return self.runs * (self.microseconds or 0)

    @cached_property
    def example(self) -> Tally:
        """The tally to write out: of those that have a sample, the one with the most runs."""
        return max(self.tallies, key=lambda tally: (tally.has_sample, tally.runs))

    @property
    def varies_in(self) -> str:
        """What differs between its runs: "sizes", "push constants", or "" for nothing."""
        levels = {tally.level for tally in self.tallies}
        return "sizes" if levels & {"OF_ALL", "OF_SHADER"} else "push constants" if "OF_LAUNCH" in levels else ""


def _usual_time(tally: Tally) -> float:
    """The run that was copied is often the first, and slow, so it counts only if there is no other."""
    if not tally.microseconds:
        return tally.sample_microseconds
    is_alike = tally.level == "OF_PUSH" and tally.groups
    return statistics.median_low(tally.microseconds) if is_alike else statistics.fmean(tally.microseconds)


def distinct(tallies: Iterable[Tally], pushed: Callable[[Tally], bytes] = lambda tally: tally.push) -> list[Distinct]:
    """The kernels, in the order of their first dispatch. `pushed` gives the push constants that tell them apart."""
    counted = [tally for tally in tallies if tally.runs]
    alike = Counter((tally.device, tally.launch) for tally in counted)
    merged = {(tally.device, tally.launch) for tally in counted if tally.level != "OF_PUSH"}
    groups: dict[Hashable, list[Tally]] = {}
    for tally in counted:
        key = tally.device, tally.launch
        groups.setdefault(key if key in merged or alike[key] == 1 else (*key, pushed(tally)), []).append(tally)
    return list(map(Distinct, groups.values()))


def costliest_first(kernels: Iterable[Distinct]) -> list[Distinct]:
    return sorted(kernels, key=lambda kernel: (-kernel.cost, -kernel.runs))


class Room:
    """A budget of bytes on the disk. Files that have the same name count once."""

    def __init__(self, size: int) -> None:
        self._left, self._names = size, set[str]()

    def fits(self, files: dict[str, int]) -> bool:
        return self._needed(files) <= self._left

    def take(self, files: dict[str, int]) -> bool:
        """Charge all of the files to the budget, or none if they do not fit. Returns whether they fit."""
        if fits := self.fits(files):
            self._left -= self._needed(files)
            self._names.update(files)
        return fits

    def _needed(self, files: dict[str, int]) -> int:
        return sum(size for name, size in files.items() if name not in self._names)


class Warden:
    """Keeps samples within `size` bytes while the program runs. It drops the cheapest, and may ask for one again."""

    def __init__(self, spool: Spool, size: int) -> None:
        self._spool, self._size = spool, size
        self._dropped: dict[Path, dict[str, int]] = {}
        self._retakes = Counter[Path]()

    def patrol(self) -> None:
        if not self._dropped and self._spool.stored_bytes() <= self._size:
            return
        room, spare = Room(self._size), list[Tally]()
        for kernel in costliest_first(distinct(self._spool.tallies())):
            example, folder = kernel.example, kernel.example.sample_folder
            is_kept = room.take(self._dropped.get(folder) or example.arrays())
            spare += [tally for tally in kernel.tallies if tally.has_sample and not (is_kept and tally is example)]
            if is_kept and folder in self._dropped:
                del self._dropped[folder]
                self._retakes[folder] += 1
                example.ask_for_sample()
        while spare and self._spool.stored_bytes() > self._size:
            if self._retakes[(tally := spare.pop()).sample_folder] < _MOST_RETAKES:
                self._dropped[tally.sample_folder] = tally.arrays()
            tally.drop_sample()
