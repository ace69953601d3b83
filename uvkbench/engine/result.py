"""What came of a trial, as a row of `results.csv`."""

import math
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uvkbench.analysis.statistics import summarise
from uvkbench.engine.compiled import columns
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.sweeps import Axes
from uvkbench.engine.timing.sampling import Samples
from uvkbench.engine.trial import Trial
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult
from uvkbench.model.kernel import Kernel
from uvkbench.model.status import Flag, Status
from uvkbench.results.privacy import without_home, without_home_in
from uvkbench.results.schema import COLUMNS, SCHEMA_VERSION, Cell, Row, header


class Result(Mapping[str, Cell]):
    """One measured case. It maps each column of `results.csv` to its value, so `pandas.DataFrame(results)` is a table.

    Times are microseconds, and None unless `status` is "ok". The interval also needs six samples.
    """

    # Not a dataclass, of which pandas would take the fields for the columns.
    def __init__(self, row: Row, samples_us: Sequence[float] = ()) -> None:
        self.row, self.samples_us = row, list(samples_us)

    @property
    def status(self) -> Status:
        return Status(str(self["status"]))

    @property
    def reason(self) -> str:
        """Why the status is not "ok"."""
        return str(self["reason"] or "")

    @property
    def flags(self) -> list[Flag]:
        return [Flag(name) for name in str(self["flags"]).split()]

    @property
    def median_us(self) -> float | None:
        return self._time("median_us")

    @property
    def ci_low_us(self) -> float | None:
        """The lower end of the median's 95% interval."""
        return self._time("ci_low_us")

    @property
    def ci_high_us(self) -> float | None:
        return self._time("ci_high_us")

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
        return f"{case} on {self['device']}: {outcome}"

    def _time(self, column: str) -> float | None:
        value = self[column]
        return None if value is None else float(value)


@dataclass(frozen=True)
class Subject:
    """What a row is about. `file` is the one whose line a failure names, and `notes` are further cells."""

    benchmark: str
    axes: Axes
    tunable: Sequence[str]
    file: Path | None = None
    notes: Mapping[str, Cell] = field(default_factory=dict)


def result_of(subject: Subject, trial: Trial, error: BaseException | None = None) -> Result:
    """`error` is whatever ended the trial early. Such a result has no time."""
    device, program, axes = trial.device.capabilities, trial.program, subject.axes
    samples = None if error else trial.samples
    status, reason = outcome(error, subject.file)
    flags = trial.flags | (samples.flags if samples else set())
    if samples and not summarise(samples.durations).precise:
        flags |= {Flag.NOISY}
    row: Row = {
        **subject.notes,
        "device": device.name,
        "machine_id": device.identity,
        "vendor": device.vendor,
        "device_type": device.device_type,
        "driver": device.driver,
        "backend": trial.backend,
        "benchmark": subject.benchmark,
        **axes,
        "subgroup_size_reported": trial.width.reported if trial.width else device.subgroup_size,
        "subgroup_size_measured": trial.width.measured if trial.width else None,
        "timer": trial.timer,
        "clocks": trial.conditions.clocks,
        "status": status.value,
        "reason": reason,
        "flags": " ".join(sorted(flags)),
        "problem_axes": " ".join(name for name in axes if name not in (*subject.tunable, "cache")),
        "tunable_axes": " ".join(name for name in axes if name in subject.tunable),
        "text_axes": " ".join(name for name, value in axes.items() if isinstance(value, str)),
        "schema_version": SCHEMA_VERSION,
    }
    if program:
        row["footprint_bytes"] = sum(buffer.size for buffer in program.job.buffers)
        row["uses_subgroups"] = int(program.uses_subgroups)
        row["peak_of"] = program.kernel.peak_of
        row["kernel_digest"] = program.digest
        row |= {name: value for name, value in columns(trial.compiled).items() if name not in row}
        if not any(launch.indirect for launch in program.job.launches):
            row["launched_groups"] = sum(math.prod(launch.groups) for launch in program.job.launches)
    if program and samples:
        row |= {"checked_runs": trial.checked_runs, **_figures(program.kernel, samples)}
        row |= {name: value for name, value in trial.metrics.items() if name not in row and name not in COLUMNS}
    rounded = {name: float(f"{cell:.6g}") for name, cell in row.items() if name not in axes and isinstance(cell, float)}
    return Result(without_home_in(row | rounded), samples.durations if samples else [])


def outcome(error: BaseException | None, file: Path | None = None) -> tuple[Status, str | None]:
    if error is None:
        return Status.OK, None
    message = without_home(" ".join(str(error).split()))
    if isinstance(error, Unsupported):
        return Status.UNSUPPORTED, message
    if isinstance(error, WrongResult):
        return Status.WRONG, message
    if isinstance(error, DeviceError | ShaderError):
        return Status.ERROR, message
    return Status.ERROR, without_home(describe_failure(error, file))[:500]


def describe_failure(error: BaseException, file: Path | None) -> str:
    """One line: the last place in that file on the error's way, and the error."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    place = f"{file.name}{f':{lines[-1]}' if lines else ''}: " if file else ""
    return " ".join(f"{place}{type(error).__name__}: {error}".split())


def _figures(kernel: Kernel, samples: Samples) -> Row:
    summary = summarise(samples.durations)
    figures: Row = {
        "samples": summary.samples,
        "median_us": summary.median,
        "min_us": summary.minimum,
        "ci_low_us": summary.low if summary.has_interval else None,
        "ci_high_us": summary.high if summary.has_interval else None,
        "empty_dispatch_us": samples.empty_dispatch,
        "clock_ratio": samples.clock_ratio,
        "canary_us": samples.canary,
    }
    if Flag.BELOW_FLOOR not in samples.flags:
        nanoseconds = 1000 * summary.median
        figures["gbytes_per_s"] = kernel.bytes_moved / nanoseconds if kernel.bytes_moved else None
        figures["gops_per_s"] = kernel.operations / nanoseconds if kernel.operations else None
        figures["step_ns"] = nanoseconds / kernel.dependent_steps if kernel.dependent_steps else None
    return figures
