"""The outcome of checking and timing one kernel, as a row of `results.csv`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from uvkbench.analysis.statistics import summarise
from uvkbench.engine.binding.work import Work
from uvkbench.engine.failure import outcome
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.race.finish import Timing
from uvkbench.engine.running.compiled import columns
from uvkbench.engine.sweeps import Axes
from uvkbench.engine.trial import Trial
from uvkbench.model.arrays import Array
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import WrongResult
from uvkbench.model.status import Flag, Status
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.passes import PassTime, adds_up, pass_header, pass_rows
from uvkbench.results.privacy import without_home_in
from uvkbench.results.schema import COLUMNS, SCHEMA_VERSION, Cell, Row, header, rounded

if TYPE_CHECKING:
    import pandas as pd


class Result(Mapping[str, Cell]):
    """One case, as `measure` returns it.

    It is a read-only mapping from each column of `results.csv` to its value, so `result["gbytes_per_s"]` works and
    `pandas.DataFrame(results)` makes a table of a list of them. docs/results.md describes the columns.

    - `samples_us`: a list of the time of each sample in µs. It is empty if the case was not timed.
    """

    # This is not a dataclass, because pandas would take a dataclass's fields as the columns.
    def __init__(
        self,
        row: Row,
        samples_us: Sequence[float] = (),
        pass_times: Sequence[PassTime] = (),
        wrong_output: WrongOutput | None = None,
    ) -> None:
        self.row, self.samples_us = row, list(samples_us)
        self.pass_times, self.wrong_output = pass_times, wrong_output

    @property
    def status(self) -> Status:
        """The `Status` of the case: `"ok"`, `"unsupported"`, `"wrong"` or `"error"`."""
        return Status(str(self["status"]))

    @property
    def reason(self) -> str:
        """A text that says why the status is not `"ok"`, or `""` if it is."""
        return str(self["reason"] or "")

    @property
    def flags(self) -> list[Flag]:
        """A list with a `Flag` for each warning about the case."""
        return [Flag(name) for name in str(self["flags"]).split()]

    @property
    def median_us(self) -> float | None:
        """The median time of one run in µs, or `None` if the case was not timed."""
        return self._time("median_us")

    @property
    def ci_low_us(self) -> float | None:
        """The lower end of the median's 95% confidence interval in µs, or `None` with fewer than six samples."""
        return self._time("ci_low_us")

    @property
    def ci_high_us(self) -> float | None:
        """The upper end of the median's 95% confidence interval in µs, or `None` with fewer than six samples."""
        return self._time("ci_high_us")

    @property
    def passes(self) -> "pd.DataFrame":
        """A DataFrame with the time of each step, as in `passes.csv`. It is empty without `passes=True`."""
        # Importing pandas is slow, and most scripts never come here.
        import pandas as pd

        rows = pass_rows(self.row, self.pass_times)
        return pd.DataFrame(rows, columns=pass_header(rows[0] if rows else ()))

    @property
    def got(self) -> Array | None:
        """The array that a wrong output held, or `None` if no wrong output was kept."""
        return self.wrong_arrays.get("got")

    @property
    def expected(self) -> Array | None:
        """The array that `got` should have been, or `None` if there is no `got` or it has no reference."""
        return self.wrong_arrays.get("expected")

    @property
    def wrong_arrays(self) -> Mapping[str, Array]:
        """A dict of the arrays that a run saves for a wrong output, or an empty dict. docs/wrong.md lists them.

        If the output is large they hold only a part of it, which begins at the index `start`.
        """
        return self.wrong_output.arrays if self.wrong_output else {}

    def __getitem__(self, column: str) -> Cell:
        return self.row.get(column) if column in COLUMNS else self.row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(header(self.row))

    def __len__(self) -> int:
        return len(header(self.row))

    def __repr__(self) -> str:
        names = f"{self['problem_axes']} {self['tunable_axes']} cache".split()
        case = f"{self['benchmark']} {describe_axes({name: self[name] for name in names})}".strip()
        outcome = f"{self.status}: {self.reason}"
        if self.median_us is not None:
            interval = f"{self.ci_low_us:,.2f} to {self.ci_high_us:,.2f}, " if self.ci_low_us else ""
            outcome = f"{self.median_us:,.2f} us ({interval}{self['samples']} samples) {self['flags']}".strip()
            if (total := sum(one.median_us for one in self.pass_times)) and not adds_up(total, self.median_us):
                outcome += f"; its passes do not add up to that, but to {total:,.2f} us"
        return f"{case} on {self['device']}: {outcome}"

    def _time(self, column: str) -> float | None:
        value = self[column]
        return None if value is None else float(value)


@dataclass(frozen=True)
class Subject:
    """The benchmark and axes that a row is about. `notes` are further cells for the row."""

    benchmark: str
    axes: Axes
    tunable: Sequence[str]
    notes: Mapping[str, Cell] = field(default_factory=dict)


def result_of(subject: Subject, device: Capabilities, trial: Trial, timing: Timing | None) -> Result:
    """The row of a trial. `timing` is None if the trial has an error."""
    work, axes = trial.work, subject.axes
    status, reason = outcome(trial.error)
    wrong = trial.error.output if isinstance(trial.error, WrongResult) else None
    flags = trial.flags | (timing.flags if timing else set())
    if timing and not summarise(timing.durations).precise:
        flags |= {Flag.NOISY}
    row: Row = {
        **subject.notes,
        "device": device.name,
        "machine_id": device.identity,
        "vendor": device.vendor,
        "device_type": device.device_type,
        "driver": device.driver,
        "backend": "vulkan" if trial.backend == "auto" else trial.backend,
        "benchmark": subject.benchmark,
        **axes,
        "subgroup_size_reported": trial.width.reported if trial.width else device.subgroup_size,
        "subgroup_size_measured": trial.width.measured if trial.width else None,
        "timer": timing.timer if timing else trial.conditions.timer,
        "clocks": trial.conditions.clocks,
        "status": status.value,
        "reason": reason,
        "flags": " ".join(sorted(flags)),
        "problem_axes": " ".join(name for name in axes if name not in (*subject.tunable, "cache")),
        "tunable_axes": " ".join(name for name in axes if name in subject.tunable),
        "text_axes": " ".join(name for name, value in axes.items() if isinstance(value, str)),
        "schema_version": SCHEMA_VERSION,
    }
    if wrong and wrong.error_map:
        row["error_map"] = wrong.error_map
    if work:
        row["footprint_bytes"] = sum(buffer.size for buffer in work.job.buffers)
        row["uses_subgroups"] = int(work.uses_subgroups)
        row |= {"peak_of": work.peak_of, "kernel_digest": work.digest, "job_fingerprint": work.fingerprint}
        row |= {name: value for name, value in columns(trial.compiled).items() if name not in row}
        if not any(launch.indirect for launch in work.job.launches):
            row["launched_groups"] = sum(math.prod(launch.groups) for launch in work.job.launches)
    if work and trial.seal and timing:
        row |= {"checked_runs": trial.seal.checked_runs, **timing.figures, **_figures(work, timing)}
        row |= {name: value for name, value in timing.metrics.items() if name not in row and name not in COLUMNS}
    row |= {name: rounded(cell) for name, cell in row.items() if name not in axes and isinstance(cell, float)}
    return Result(without_home_in(row), timing.durations if timing else [], timing.passes if timing else [], wrong)


def _figures(work: Work, timing: Timing) -> Row:
    summary = summarise(timing.durations)
    figures: Row = {
        "samples": summary.samples,
        "median_us": summary.median,
        "min_us": summary.minimum,
        "ci_low_us": summary.low if summary.has_interval else None,
        "ci_high_us": summary.high if summary.has_interval else None,
    }
    if Flag.BELOW_FLOOR not in timing.flags:
        nanoseconds = 1000 * summary.median
        figures["gbytes_per_s"] = work.bytes_moved / nanoseconds if work.bytes_moved else None
        figures["gops_per_s"] = work.operations / nanoseconds if work.operations else None
        figures["step_ns"] = nanoseconds / work.dependent_steps if work.dependent_steps else None
    return figures
