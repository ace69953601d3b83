"""Runs a kernel many times, and checks every run's outputs against the reference.

Before each run the outputs are filled with a poison: a word that shows which elements the run has not written.
"""

import time
from collections.abc import Hashable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import cachetools

from uvkbench.engine.checking import guards
from uvkbench.engine.checking.checksums import MOST_RUNS, Checksums, checksums_work
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import UNWRITTEN, poisons
from uvkbench.engine.timing.limits import submission_seconds
from uvkbench.model.array_identity import fingerprint
from uvkbench.model.arrays import Array
from uvkbench.model.errors import WrongResult

# A kernel gets fewer than MOST_RUNS checks only if they would take longer than this.
_CHECKING_SECONDS = 0.2
_LEAST_RUNS = 3
# A smaller output is fetched as quickly as its checksum.
_LARGE_BYTES = 1 << 20

# Pairs of a large output's expectation and a checksum that met it. A problem's next case often gives the same pair.
_passed: cachetools.LRUCache[Hashable, bool] = cachetools.LRUCache(256)


@dataclass(frozen=True)
class Known:
    """What is known to be right in the first `count` elements of the output with this number. It is plain data."""

    number: int
    count: int
    has_one_answer: bool
    # The device's checksums of right contents, and the host's digests of those that were small.
    right: set[int | str] = field(default_factory=set)


def nothing_known(expectations: Sequence[Expectation]) -> list[Known]:
    """Return an empty `Known` for each output that is checked."""
    return [Known(number, one.count, one.has_one_answer) for number, one in enumerate(expectations) if one.is_checked]


class Unseen(Exception):
    """Outputs, by their numbers, hold what no checked run gave. Only the kernel's own references can judge them."""

    def __init__(self, outputs: dict[int, Array]) -> None:
        self.outputs = outputs


def require_right(expectations: Sequence[Expectation], number: int, actual: Array, poison: int) -> None:
    if fault := expectations[number].fault(actual, poison):
        raise fault.worded(f"output {number}: " if len(expectations) > 1 else "")


class Checked(NamedTuple):
    runs: int
    seconds_per_run: float
    # Whether some run gave other bytes than all the rest, which could not be had again to be compared.
    has_stray: bool = False


class Verifier:
    """Adds to `known` what the expectations pass, and raises WrongResult for what they do not.

    Without expectations it goes by `known` alone, and raises Unseen for any other contents.
    """

    def __init__(self, loaded: Loaded, known: Sequence[Known], expectations: Sequence[Expectation] = ()) -> None:
        self._loaded, self._known, self._expectations = loaded, known, expectations
        self._outputs = loaded.work.outputs
        self._checksums: dict[int, Checksums] = {}
        self._guard = UNWRITTEN[0]
        self._owner = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._owner.close()

    def poison(self, guard: int = UNWRITTEN[1]) -> None:
        """Poison the outputs, and fill their guards with `guard`.

        The default is for the check after timing. It is negative as an int, so it shows a stray signed atomic maximum
        that left no mark on the two guard words of `repeatedly`.
        """
        self._guard = guard
        guards.poison(self._loaded, UNWRITTEN[0], guard)

    def inspect(self) -> None:
        """Judge what the runs since `poison` have left."""
        if self._loaded.epilogue:
            self._loaded.device.submit([self._loaded.epilogue])
        unseen: dict[int, Array] = {}
        for known in self._known:
            try:
                self._judge(known, UNWRITTEN[0], by_checksum=self._is_large(known) and self._can_sum)
            except Unseen as found:
                unseen |= found.outputs
        guards.inspect_padding(self._loaded, UNWRITTEN[0])
        guards.inspect(self._loaded, self._guard)
        if unseen:
            raise Unseen(unseen)

    def once(self) -> Checked:
        self.poison(UNWRITTEN[0])
        seconds = self._loaded.run()
        self.inspect()
        return Checked(int(bool(self._known)), seconds)

    def repeatedly(self) -> Checked:
        first = self.once()
        # Every run of the emulator is the same.
        if not self._known or self._loaded.device.is_emulated:
            return first
        if not self._can_sum:
            return self._fetch_every_run(first.seconds_per_run)
        # The guards now get zeros, since a stray atomic maximum or `or` may have left their large word unchanged.
        guards.fill(self._loaded, self._loaded.work.slots, 0)
        runs, seconds = self._summed_runs(first.seconds_per_run)
        for known, checksum in zip(self._known, runs[0], strict=True):
            known.right.add(checksum)
        guards.inspect(self._loaded, 0)
        count = self._compare_one_by_one(runs) if self._odd(runs) else len(runs)
        strays = [(run, known) for run, known in self._odd(runs) if sum(type(one) is int for one in known.right) == 1]
        for run, known in strays:
            if known.has_one_answer:
                raise WrongResult(f"run {run + 1} of {len(runs)} gave another result just once, as a data race would")
        return Checked(count, seconds, bool(strays))

    @property
    def _can_sum(self) -> bool:
        return checksums_work(self._loaded.device, self._loaded.backend)

    def _affordable(self, seconds_per_run: float, least: int = _LEAST_RUNS) -> int:
        """Return how many runs to check. Devices that share the CPU get more time, so that they get as many runs."""
        return min(max(int(_CHECKING_SECONDS * self._loaded.device.sharers / seconds_per_run), least), MOST_RUNS)

    def _is_large(self, known: Known) -> bool:
        return known.count * self._outputs[known.number].dtype.itemsize > _LARGE_BYTES

    def _sums(self, known: Known) -> Checksums:
        if known.number not in self._checksums:
            self._checksums[known.number] = Checksums(self._loaded, known.number, known.count)
            self._owner.callback(self._checksums[known.number].close)
        return self._checksums[known.number]

    def _judge(self, known: Known, poison: int, by_checksum: bool) -> None:
        number, is_large = known.number, self._is_large(known)
        checksum = self._sums(known).now() if by_checksum else None
        if checksum in known.right:
            return
        expectation = self._expectations[number] if self._expectations else None
        key = (expectation.identity, checksum) if expectation and by_checksum and is_large else None
        digest = None
        if not _passed.get(key):
            actual = self._loaded.read(self._outputs[number], known.count)
            digest = None if is_large else fingerprint(actual)
            if expectation:
                require_right(self._expectations, number, actual, poison)
                # A key with a `check` function would match no other case, and would keep this case's arrays alive.
                if key and not expectation.output.check:
                    _passed[key] = True
            elif digest not in known.right:
                raise Unseen({number: actual})
        known.right.update(one for one in (checksum, digest) if one is not None)

    def _summed_runs(self, seconds: float) -> tuple[list[tuple[int, ...]], float]:
        """The checksums of the run just made and of those that follow, and the least time that one of them took."""
        loaded, device = self._loaded, self._loaded.device
        sums = [self._sums(known) for known in self._known]
        for one in sums:
            one.start()
        summing = [one.job for one in sums]
        cycle, done, first = [*loaded.prelude, loaded.job, *loaded.epilogue, *summing], 1, summing
        while done < self._affordable(seconds):
            count = min(
                max(int(submission_seconds(device.capabilities) / seconds), 1), self._affordable(seconds) - done
            )
            seconds = min(seconds, device.submit([[*first, *cycle * count]])[0].seconds / count)
            done, first = done + count, []
        return list(zip(*(one.taken(done) for one in sums), strict=True)), seconds

    def _odd(self, runs: Sequence[tuple[int, ...]]) -> list[tuple[int, Known]]:
        """Return each pair of a run and an output whose checksum is not known to be right."""
        return [
            (run, known)
            for run, checksums in enumerate(runs)
            for known, checksum in zip(self._known, checksums, strict=True)
            if checksum not in known.right
        ]

    def _compare_one_by_one(self, runs: Sequence[tuple[int, ...]]) -> int:
        """Check runs whose checksums differ from the first run's, and return how many runs are known to be right.

        A right kernel's runs may differ within the tolerance. Their outputs have been overwritten, so the runs are made
        again from the same start, and each new output is fetched.
        """
        done, seconds = 0, _CHECKING_SECONDS
        self._loaded.reset_scratch()
        # Up to the first odd run at least, however long that takes: it is where a fault is likeliest.
        first_odd = self._odd(runs)[0][0]
        while self._odd(runs) and done < self._affordable(seconds, first_odd + 1):
            start = time.perf_counter()
            words = self._run_on_poison(done)
            done += 1
            if done <= first_odd:
                continue
            self._judge_run(done, words)
            seconds = min(seconds, time.perf_counter() - start)
        return max(done, len(runs) - len({run for run, _ in self._odd(runs)}))

    def _fetch_every_run(self, seconds: float) -> Checked:
        """Check each run on the host, for a driver that cannot take checksums."""
        self.poison(0)
        self._loaded.run()
        self.inspect()
        done, end = 2, time.perf_counter() + _CHECKING_SECONDS
        while done < MOST_RUNS and (done < _LEAST_RUNS or time.perf_counter() < end):
            words = self._run_on_poison(done)
            done += 1
            self._judge_run(done, words)
        return Checked(done, seconds)

    def _run_on_poison(self, earlier_runs: int) -> list[int]:
        """Poison the checked outputs and run once. Return the word that each of them was filled with."""
        slots = [self._outputs[known.number] for known in self._known]
        words = [poisons(slot.dtype)[earlier_runs % 8] for slot in slots]
        for slot, word in zip(slots, words, strict=True):
            self._loaded.device.fill(self._loaded.backend, slot.buffer, word)
        self._loaded.run()
        return words

    def _judge_run(self, run: int, words: Sequence[int]) -> None:
        for known, word in zip(self._known, words, strict=True):
            try:
                self._judge(known, word, self._can_sum)
            except WrongResult as error:
                raise error.worded(f"in run {run}, on an output that held {word:#010x}, ") from None
