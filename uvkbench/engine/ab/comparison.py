"""What came of one pair."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from uvkbench.analysis.verdict import Change, Standing
from uvkbench.engine.ab.interleaving import SideFailed, blamed_on, interleave
from uvkbench.engine.admission import choose_backend
from uvkbench.engine.result import outcome
from uvkbench.engine.trial import Trial
from uvkbench.model.errors import DeviceError
from uvkbench.model.status import UNPROVEN, Flag, Status
from uvkbench.results.privacy import without_home_in
from uvkbench.results.schema import Cell, Row

COLUMNS = (
    *("benchmark", "a", "b", "device", "backend", "verdict", "ratio", "ratio_low", "ratio_high", "a_us", "b_us"),
    *("blocks", "a_status", "b_status", "a_flags", "b_flags", "reason", "a_gives_up", "b_gives_up"),
)


class Untimed(StrEnum):
    """The verdicts on a pair that has no ratio. A bare status is B's."""

    WRONG = "wrong"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    A_FAILED = "no baseline"
    ONLY_A = "only in A"
    ONLY_B = "only in B"


class Comparison(Mapping[str, Cell]):
    """B against A. It maps each column of `uvkbench ab --csv` to its value; `ratio` is B's time over A's."""

    def __init__(self, row: Row) -> None:
        self.row: Row = without_home_in(row)

    @property
    def verdict(self) -> str:
        return str(self["verdict"])

    @property
    def ratio(self) -> float | None:
        return self._number("ratio")

    @property
    def ratio_low(self) -> float | None:
        return self._number("ratio_low")

    @property
    def ratio_high(self) -> float | None:
        return self._number("ratio_high")

    @property
    def fails(self) -> bool:
        """Whether B should be kept out."""
        lost = self["b_status"] == Status.UNSUPPORTED and self["a_status"] == Status.OK
        return lost or self.verdict in (Change.SLOWER, Untimed.WRONG, Untimed.ERROR)

    def __getitem__(self, column: str) -> Cell:
        return self.row.get(column) if column in COLUMNS else self.row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(COLUMNS)

    def __len__(self) -> int:
        return len(COLUMNS)

    def __repr__(self) -> str:
        """One sentence."""
        cautions = [f"{side.upper()} is flagged {flags}" for side in "ab" if (flags := self[f"{side}_flags"])]
        remark = [str(self["reason"])] if self["reason"] and self.ratio is not None else []
        losses = [f"{side.upper()} gives up {words}" for side in "ab" if (words := self[f"{side}_gives_up"])]
        return "; ".join([self._sentence(), *losses, *remark, *cautions])

    def _sentence(self) -> str:
        ratio, low, high = self.ratio, self.ratio_low, self.ratio_high
        if ratio is None:
            return str(self["reason"])
        if low is None or high is None:
            return f"too noisy to tell: the budget ended after {self['blocks']} blocks, too few for an interval"
        if self.verdict == Change.FASTER:
            return f"B is {1 / ratio:,.3f}× faster ({1 / high:,.3f} to {1 / low:,.3f})"
        if self.verdict == Change.SLOWER:
            return f"B is {ratio:,.3f}× slower ({low:,.3f} to {high:,.3f})"
        leads: dict[str, str] = {Change.SAME: "A and B are tied", Standing.UNPROVEN: "B was not shown to be right"}
        lead = leads.get(self.verdict, "too noisy to tell")
        return f"{lead}: B takes {ratio:,.3f}× A's time ({low:,.3f} to {high:,.3f})"

    def _number(self, column: str) -> float | None:
        value = self[column]
        return None if value is None else float(value)


@dataclass(eq=False)
class Side:
    """A bound trial, and whatever has ended it. `file` is the one whose line a failure names."""

    trial: Trial
    error: BaseException | None = None
    file: Path | None = None
    gives_up: str = ""


def compare(a: Side, b: Side, names: Row, auto_backend: bool, threshold: float, budget: float | None) -> Comparison:
    """Verify both sides, and time them in turn if both pass. `names` are the cells that say what they are."""
    row = {**names, "device": b.trial.device.name}
    if auto_backend:
        programs = [side.trial.program for side in (a, b) if side.trial.program]
        a.trial.backend = b.trial.backend = choose_backend(b.trial.device, programs)
    try:
        for side in (a, b):
            with _noting_failure(a, b), blamed_on(side.trial):
                if not side.error:
                    side.trial.verify()
        with _noting_failure(a, b):
            if not a.error and not b.error:
                (verdict, ratio, low, high), a_us, b_us, blocks = interleave(a.trial, b.trial, threshold, budget)
                figures = {"ratio": ratio, "ratio_low": low, "ratio_high": high, "a_us": a_us, "b_us": b_us}
                row |= {name: value and float(f"{value:.6g}") for name, value in figures.items()}
                is_unearned = verdict is Change.FASTER and b.trial.flags & UNPROVEN
                row |= {"verdict": (Standing.UNPROVEN if is_unearned else verdict).value, "blocks": blocks}
                if a.trial.bound.digest == b.trial.bound.digest and a.trial.conditions == b.trial.conditions:
                    row |= {"reason": "both have the same SPIR-V and launch"}
    finally:
        for side in (a, b):
            with suppress(DeviceError):
                side.trial.unload()
    for name, side in (("a", a), ("b", b)):
        status, reason = outcome(side.error, side.file)
        flags = side.trial.flags - {Flag.NOISY}
        row |= {f"{name}_status": status.value, f"{name}_flags": "" if reason else " ".join(sorted(flags))}
        row |= {f"{name}_gives_up": side.gives_up}
        if reason is not None:
            verb = {Status.WRONG: "is wrong", Status.ERROR: "failed", Status.UNSUPPORTED: "is unsupported"}[status]
            row |= {"verdict": status.value if side is b else Untimed.A_FAILED.value}
            row |= {"reason": f"{name.upper()} {verb}: {reason}"}
    return Comparison(row | {"backend": b.trial.backend})


@contextmanager
def _noting_failure(a: Side, b: Side) -> Iterator[None]:
    try:
        yield
    except SideFailed as failure:
        (a if failure.trial is a.trial else b).error = failure.error
