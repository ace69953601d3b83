"""Run a loaded program many times, each on freshly poisoned outputs, and compare every run with the reference."""

import time
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import cachetools

from uvkbench.engine.checking import guards
from uvkbench.engine.checking.checksums import MOST_RUNS, Checksums
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.poisons import UNWRITTEN, poisons
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing.sampling import submission_seconds
from uvkbench.model.errors import WrongResult

# A kernel gets fewer than MOST_RUNS checks only if they would take longer than this.
_CHECKING_SECONDS = 0.2
_LEAST_RUNS = 3
# A smaller output is fetched as quickly as its checksum.
_LARGE_BYTES = 1 << 20

# The expectations of large outputs, each with a checksum that met it. The next case of a problem often has the same.
_passed: cachetools.LRUCache[Hashable, bool] = cachetools.LRUCache(256)


class Checked(NamedTuple):
    runs: int
    seconds_per_run: float
    # Whether some run gave other bytes than all the rest, which could not be had again to be compared.
    has_stray: bool = False


class Verifier:
    """Every method raises WrongResult for a run that is not right."""

    def __init__(self, loaded: Loaded, expectations: Sequence[Expectation]) -> None:
        self.loaded = loaded
        self._several = len(expectations) > 1
        self._expectations = {number: one for number, one in enumerate(expectations) if one.is_checked}
        self._right: dict[int, set[int]] = {number: set() for number in self._expectations}
        self._checksums: dict[int, Checksums] = {}
        self._owner = ExitStack()
        self._allowed_seconds = _CHECKING_SECONDS

    def close(self) -> None:
        self._owner.close()

    def poison(self, word: int) -> None:
        guards.poison(self.loaded, word)

    def inspect(self, word: int) -> None:
        """Judge what the runs since `poison(word)` have left."""
        if self.loaded.epilogue:
            self.loaded.device.submit([self.loaded.epilogue])
        for number, expectation in self._expectations.items():
            self._judge(number, word, by_checksum=expectation.nbytes > _LARGE_BYTES and self._can_sum)
        guards.inspect(self.loaded, word)

    def once(self) -> Checked:
        self.poison(UNWRITTEN[0])
        seconds = self.loaded.run()
        self.inspect(UNWRITTEN[0])
        guards.inspect_padding(self.loaded, UNWRITTEN[0])
        return Checked(int(bool(self._expectations)), seconds)

    def repeatedly(self, sharers: int = 1) -> Checked:
        """Runs that share the CPU get as much longer, so that sharing costs no check."""
        self._allowed_seconds = _CHECKING_SECONDS * sharers
        if not self._expectations or not self._can_sum:
            return self.once()
        self.poison(UNWRITTEN[0])
        first_seconds = self.loaded.run()
        for number, expectation in self._expectations.items():
            self._judge(number, UNWRITTEN[0], by_checksum=expectation.nbytes > _LARGE_BYTES)
        guards.inspect_padding(self.loaded, UNWRITTEN[0])
        guards.inspect(self.loaded, UNWRITTEN[0])
        # An atomic maximum or `or` leaves no mark on a large word.
        guards.fill(self.loaded, self.loaded.program.memory, 0)
        runs, seconds = self._summed_runs(first_seconds)
        for number, checksum in runs[0].items():
            self._right[number].add(checksum)
        guards.inspect(self.loaded, 0)
        count = self._compare_one_by_one(runs) if self._odd(runs) else len(runs)
        strays = [(run, number) for run, number in self._odd(runs) if len(self._right[number]) == 1]
        for run, number in strays:
            if self._expectations[number].has_one_answer:
                raise WrongResult(f"run {run + 1} of {len(runs)} gave another result, just once, as a race would")
        return Checked(count, min(seconds, first_seconds), bool(strays))

    @property
    def _can_sum(self) -> bool:
        """The emulator would take as long over a checksum as over the kernel, and every run of it is the same."""
        return self.loaded.device.capabilities.device_type != "emulator"

    def _affordable(self, seconds_per_run: float, least: int = _LEAST_RUNS) -> int:
        return min(max(int(self._allowed_seconds / seconds_per_run), least), MOST_RUNS)

    def _sums(self, number: int) -> Checksums:
        if number not in self._checksums:
            self._checksums[number] = Checksums(self.loaded, self._expectations[number], number)
            self._owner.callback(self._checksums[number].close)
        return self._checksums[number]

    def _judge(self, number: int, poison: int, by_checksum: bool = True) -> None:
        expectation = self._expectations[number]
        checksum = self._sums(number).now() if by_checksum else None
        if checksum in self._right[number]:
            return
        key = (expectation.identity, checksum) if by_checksum and expectation.nbytes > _LARGE_BYTES else None
        if not _passed.get(key):
            if fault := expectation.fault(self.loaded.read(expectation.output, expectation.count), poison):
                raise WrongResult(f"output {number}: {fault}" if self._several else fault)
            # A check is a function of its own case, and holds that case's arrays.
            if key and not expectation.output.check:
                _passed[key] = True
        if checksum is not None:
            self._right[number].add(checksum)

    def _summed_runs(self, seconds: float) -> tuple[list[dict[int, int]], float]:
        """The checksums of the run just made and of those that follow, and the least time that one of them took."""
        loaded, device = self.loaded, self.loaded.device
        sums = {number: self._sums(number) for number in self._expectations}
        for one in sums.values():
            one.start()
        summing = [one.job for one in sums.values()]
        cycle, done, first = [*loaded.prelude, loaded.job, *loaded.epilogue, *summing], 1, summing
        while done < self._affordable(seconds):
            count = min(
                max(int(submission_seconds(device.capabilities) / seconds), 1), self._affordable(seconds) - done
            )
            seconds = min(seconds, device.submit([[*first, *cycle * count]])[0].seconds / count)
            done, first = done + count, []
        taken = [one.taken(done) for one in sums.values()]
        return [dict(zip(sums, run, strict=True)) for run in zip(*taken, strict=True)], seconds

    def _odd(self, runs: Sequence[dict[int, int]]) -> list[tuple[int, int]]:
        """The runs, each with an output's number, whose bytes have not been seen to be right."""
        return [
            (run, number)
            for run, checksums in enumerate(runs)
            for number, checksum in checksums.items()
            if checksum not in self._right[number]
        ]

    def _compare_one_by_one(self, runs: Sequence[dict[int, int]]) -> int:
        """Some runs differed from the first, which a right kernel's may. Returns how many runs are known to be right.

        Their outputs are gone, so the runs are made again from the same start, and each new output is fetched.
        """
        loaded, done, seconds = self.loaded, 0, self._allowed_seconds
        loaded.reset_scratch()
        # Up to the first odd run at least, however long that takes: it is where a fault is likeliest.
        first_odd = self._odd(runs)[0][0]
        while self._odd(runs) and done < self._affordable(seconds, first_odd + 1):
            start = time.monotonic()
            words = {number: poisons(one.dtype)[done % 8] for number, one in self._expectations.items()}
            for number, word in words.items():
                loaded.device.fill(loaded.backend, loaded.program.memory[self._expectations[number].output], word)
            loaded.run()
            done += 1
            if done <= first_odd:
                continue
            for number, word in words.items():
                try:
                    self._judge(number, word)
                except WrongResult as error:
                    raise WrongResult(f"in run {done}, on an output that held {word:#010x}, {error}") from None
            seconds = min(seconds, time.monotonic() - start)
        return max(done, len(runs) - len({run for run, _ in self._odd(runs)}))
