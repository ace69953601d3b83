"""Times two verified kernels against each other, and holds the outcome as a `Comparison`."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from uvkbench.analysis.paired import judge
from uvkbench.analysis.statistics import FEWEST_RATIOS
from uvkbench.analysis.verdict import Change, Standing
from uvkbench.device.client import Device
from uvkbench.engine.failure import outcome
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import Timing, run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.running.holding import unload
from uvkbench.engine.trial import Trial
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Number
from uvkbench.model.status import Flag, Status
from uvkbench.results.privacy import without_home_in
from uvkbench.results.schema import Cell, Row

DEFAULT_SECONDS = 2.0
# With no budget given, a long kernel may take this many seconds to reach the rounds that an interval needs.
_MOST_SECONDS = 60.0

COLUMNS = (
    *("benchmark", "a", "b", "device", "backend", "verdict", "ratio", "ratio_low", "ratio_high", "a_us", "b_us"),
    *("blocks", "a_status", "b_status", "a_flags", "b_flags", "reason", "a_gives_up", "b_gives_up"),
)


class Untimed(StrEnum):
    """The verdicts on a pair that has no ratio. The first three are B's status."""

    WRONG = "wrong"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    A_FAILED = "no baseline"
    ONLY_A = "only in A"
    ONLY_B = "only in B"


class Comparison(Mapping[str, Cell]):
    """How kernel B did against kernel A. `ab` returns one, and printing it gives the verdict and its explanation.

    It is a read-only mapping with the columns of `uvkbench ab --csv`, so `pandas.DataFrame(comparisons)` makes a table
    of a list of them. A value that is unknown is `None`, and a key that is not a column raises `KeyError`.

    - `benchmark`, `a`, `b`: what was compared. From `ab`, `a` and `b` name each kernel's first shader.
    - `device`, `backend`: where the kernels ran.
    - `verdict`, `ratio`, `ratio_low`, `ratio_high`: the same as the properties of those names.
    - `a_us`, `b_us`: each side's median time in µs.
    - `blocks`: the number of rounds in which both sides were timed.
    - `a_status`, `b_status`: each side's `Status`, as text.
    - `a_flags`, `b_flags`: the names of each side's flags, separated by spaces.
    - `reason`: why there is no ratio, or a remark that both sides have the same SPIR-V and launch.
    - `a_gives_up`, `b_gives_up`: what each side gives up for its speed, such as accuracy.
    """

    def __init__(self, row: Row) -> None:
        self.row: Row = without_home_in(row)

    @property
    def verdict(self) -> str:
        """How B did against A: `"faster"`, `"slower"`, `"same"`, `"inconclusive"` or `"unproven"` if both were timed.

        Otherwise it is B's status (`"wrong"`, `"error"` or `"unsupported"`), or `"no baseline"` if only A has failed.
        """
        return str(self["verdict"])

    @property
    def ratio(self) -> float | None:
        """B's time divided by A's, as the median over the rounds, or `None` if the pair was not timed."""
        return self._number("ratio")

    @property
    def ratio_low(self) -> float | None:
        """The lower end of the ratio's 99.9% interval, or `None` if there were fewer than 11 rounds."""
        return self._number("ratio_low")

    @property
    def ratio_high(self) -> float | None:
        """The upper end of the ratio's 99.9% interval, or `None` if there were fewer than 11 rounds."""
        return self._number("ratio_high")

    @property
    def fails(self) -> bool:
        """Whether B is a regression: it is slower, is wrong, has failed, or is unsupported although A runs."""
        lost = self["b_status"] == Status.UNSUPPORTED and self["a_status"] == Status.OK
        return lost or self.verdict in (Change.SLOWER, Untimed.WRONG, Untimed.ERROR)

    def __getitem__(self, column: str) -> Cell:
        return self.row.get(column) if column in COLUMNS else self.row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(COLUMNS)

    def __len__(self) -> int:
        return len(COLUMNS)

    def __repr__(self) -> str:
        """The verdict, in the same word as in the CSV, and then what it rests on."""
        cautions = [f"{side.upper()} is flagged {flags}" for side in "ab" if (flags := self[f"{side}_flags"])]
        remark = [str(self["reason"])] if self["reason"] and self.ratio is not None else []
        losses = [f"{side.upper()} gives up {words}" for side in "ab" if (words := self[f"{side}_gives_up"])]
        clauses = "; ".join([self._grounds(), *losses, *remark, *cautions])
        # A reason may end in a compiler's own lines.
        return f"{self.verdict}. {clauses}" + ("" if self.ratio is None else ".")

    def _grounds(self) -> str:
        ratio, low, high = self.ratio, self.ratio_low, self.ratio_high
        if ratio is None:
            return str(self["reason"])
        if low is None or high is None:
            return f"The budget ended after {self['blocks']} of the {FEWEST_RATIOS} rounds that a verdict needs"
        if self.verdict == Change.FASTER:
            return f"B is {1 / ratio:,.3f} times as fast as A (interval {1 / high:,.3f} to {1 / low:,.3f})"
        doubt = ", but B was not shown to be right" if self.verdict == Standing.UNPROVEN else ""
        return f"B takes {ratio:,.3f} times as long as A (interval {low:,.3f} to {high:,.3f}){doubt}"

    def _number(self, column: str) -> float | None:
        value = self[column]
        return None if value is None else float(value)


class Side(NamedTuple):
    """One kernel of a pair, after verification. `review` checks outputs whose checksums verification did not see."""

    device: Device
    trial: Trial
    review: Callable[[Mapping[int, Array]], object]


def compare(a: Side, b: Side, names: Row, threshold: float, budget: float | None) -> Comparison:
    """Time the sides in turn, if both were verified. `names` has the row's `benchmark`, `a` and `b`."""
    first, second = Entrant(a.device, a.trial), Entrant(b.device, b.trial)
    backend = next((side.trial.backend for side in (b, a) if side.trial.backend != "auto"), "vulkan")
    row: Row = {**names, "device": " / ".join(dict.fromkeys((a.device.name, b.device.name))), "backend": backend}
    timings: dict[Entrant, Timing] = {}

    def review(entrant: Entrant, unseen: Mapping[int, Array]) -> Mapping[str, Number]:
        # A comparison has no columns for metrics, so the user's function is called again only for a new output.
        if unseen:
            (a if entrant is first else b).review(unseen)
        return {}

    try:
        if not a.trial.error and not b.trial.error:
            each, overrun = (budget or DEFAULT_SECONDS) / 2, (budget or _MOST_SECONDS) / 2
            rule = Rule(each, overrun, threshold=threshold, resolution=threshold, only_ratios=True)
            timings = run_race(Race([first, second], rule), review)
    finally:
        for side in (a, b):
            unload(side.device, side.trial.work, side.trial.backend)
    if len(timings) == 2:
        row |= _ratio(first, second, threshold)
    for name, entrant in (("a", first), ("b", second)):
        status, reason = outcome(entrant.trial.error or entrant.error)
        flags = entrant.trial.flags | (timings[entrant].flags if entrant in timings else set())
        row |= {
            f"{name}_status": status.value,
            f"{name}_flags": "" if reason else " ".join(sorted(flags - {Flag.NOISY})),
        }
        row |= {f"{name}_gives_up": entrant.trial.gives_up}
        if reason is not None:
            verb = {Status.WRONG: "is wrong", Status.ERROR: "failed", Status.UNSUPPORTED: "is unsupported"}[status]
            row |= {"verdict": status.value if entrant is second else Untimed.A_FAILED.value}
            row |= {"reason": f"{name.upper()} {verb}: {reason}"}
    return Comparison(row)


def _ratio(a: Entrant, b: Entrant, threshold: float) -> Row:
    rounds = [number for number in a.times if number in b.times]
    verdict, ratio, low, high = judge([b.times[number] / a.times[number] for number in rounds], threshold)
    a_us, b_us = (statistics.median(side.times[number] for number in rounds) for side in (a, b))
    figures = {"ratio": ratio, "ratio_low": low, "ratio_high": high, "a_us": a_us, "b_us": b_us}
    row: Row = {name: value and float(f"{value:.6g}") for name, value in figures.items()}
    is_unearned = verdict is Change.FASTER and not b.is_proven
    row |= {"verdict": (Standing.UNPROVEN if is_unearned else verdict).value, "blocks": len(rounds)}
    if (a.device, a.work.digest, a.trial.conditions) == (b.device, b.work.digest, b.trial.conditions):
        row |= {"reason": "both have the same SPIR-V and launch"}
    return row
