"""Measure the cases of a plan, one device at a time, and turn each into a row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import pytest

from uvkbench.analysis.statistics import summarise
from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.engine.admission import choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.case import Conditions, Effort, Measurement, measure
from uvkbench.model.errors import DeviceError, IllegalAxis, ShaderError, Unsupported, WrongResult
from uvkbench.model.kernel import Kernel
from uvkbench.results.schema import COLUMNS, SCHEMA_VERSION, Row
from uvkbench.run.catalog import describe_failure
from uvkbench.run.plan import Case, Plan

# After this many driver failures in a row, the rest of that variant is not tried on that device.
MAX_RESTARTS = 8

# Seconds of sampling per case, by preset and by whether the device is a software driver.
_BUDGETS = {("quick", False): 0.1, ("full", False): 0.15, ("quick", True): 0.02, ("full", True): 0.2}


class Runner:
    def __init__(self, plan: Plan, run_id: str) -> None:
        self._plan, self._settings, self._run_id = plan, plan.settings, run_id
        self._device: Device | None = None
        self._backends: dict[str, str] = {}
        self._failures: dict[tuple[object, ...], int] = {}

    def close(self) -> None:
        if self._device:
            self._device.close()

    def adopt(self, device: Device) -> None:
        """Take over a device that was opened ahead of its first case."""
        self.close()
        self._device = device

    def decide_backend(self, ranked_together: Sequence[Case], kernel_of: Callable[[Case], Kernel]) -> None:
        """Settle the back end of one ranking, before the first of its cases is measured."""
        first = ranked_together[0]
        if self._settings.backend == "auto" and first.ranking not in self._backends:
            self._backends[first.ranking] = choose_backend(self._open(first), _programs(ranked_together, kernel_of))

    def measure(self, case: Case, kernel: Kernel, found: Measurement, effort: Effort = Effort.FULL) -> None:
        streak = case.target.name, case.benchmark.name, case.axes.get("variant")
        if self._failures.get(streak, 0) >= MAX_RESTARTS:
            raise DeviceError(f"not run: the driver failed in {MAX_RESTARTS} cases in a row")
        settings = self._settings
        conditions = Conditions(
            backend=self._backend(case),
            budget=settings.max_time or _BUDGETS[settings.preset, case.target.capabilities.is_software],
            timer=settings.timer,
            hold_clock=settings.clocks == "hold",
            cold=case.axes["cache"] == "cold",
            subgroup_size=case.subgroup_size,
            effort=effort,
        )
        try:
            measure(self._open(case), kernel, conditions, found)
        except DeviceError:
            self._failures[streak] = self._failures.get(streak, 0) + 1
            raise
        self._failures.pop(streak, None)

    def row(self, case: Case, found: Measurement, error: BaseException | None = None) -> Row:
        """`error` is whatever ended the case early. Such a row has no time."""
        device, program, tunable = case.target.capabilities, found.program, case.benchmark.sweep.tunable
        # One --axis serves every family in the run. In a sweep's own values the same refusal is a fault.
        if isinstance(error, IllegalAxis) and case.benchmark.is_built_in and self._settings.axis:
            error = Unsupported(str(error))
        status, reason = _verdict(case, error)
        row: Row = {
            "run_id": self._run_id,
            "label": self._settings.label,
            "device": device.name,
            "vendor": device.vendor,
            "device_type": device.device_type,
            "machine_id": device.identity,
            "driver": device.driver,
            "backend": self._backend(case),
            "benchmark": case.benchmark.name,
            **case.axes,
            "subgroup_size_reported": found.width.reported if found.width else device.subgroup_size,
            "subgroup_size_measured": found.width.measured if found.width else None,
            "timer": found.timer or self._settings.timer,
            "clocks": self._settings.clocks,
            "status": status,
            "reason": reason,
            "flags": " ".join(sorted(found.flags)),
            "input": self._plan.input.identity if self._plan.input else None,
            "problem_axes": " ".join(name for name in case.problem if name != "cache"),
            "tunable_axes": " ".join(name for name in case.axes if name in tunable),
            "text_axes": " ".join(name for name, value in case.axes.items() if isinstance(value, str)),
            "schema_version": SCHEMA_VERSION,
        }
        if program:
            row["footprint_bytes"] = sum(buffer.size for buffer in program.job.buffers)
            row["uses_subgroups"] = int(program.uses_subgroups)
            row["peak_of"] = program.kernel.peak_of
        if program and not error:
            row |= _figures(program.kernel, found)
            row |= {name: value for name, value in found.metrics.items() if name not in row and name not in COLUMNS}
        return {
            name: float(f"{value:.6g}") if name not in case.axes and isinstance(value, float) else value
            for name, value in row.items()
        }

    def _backend(self, case: Case) -> str:
        asked = self._settings.backend
        return self._backends.get(case.ranking, "vulkan") if asked == "auto" else asked

    def _open(self, case: Case) -> Device:
        if not self._device or self._device.name != case.target.name:
            self.close()
            self._device = Device(case.target, self._settings.timeout or DEFAULT_TIMEOUT)
        return self._device


def _programs(cases: Sequence[Case], kernel_of: Callable[[Case], Kernel]) -> Iterator[Program]:
    for case in cases:
        # A case that cannot be built has no say here, and reports its failure when its turn comes.
        with suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
            yield Program(kernel_of(case), case.subgroup_size)


def _verdict(case: Case, error: BaseException | None) -> tuple[str, str | None]:
    if error is None:
        return "ok", None
    message = " ".join(str(error).split())
    if isinstance(error, Unsupported | pytest.skip.Exception):
        return "unsupported", message
    if isinstance(error, WrongResult):
        return "wrong", message
    if isinstance(error, DeviceError | ShaderError):
        return "error", message
    return "error", describe_failure(error, case.benchmark.path)[:500]


def _figures(kernel: Kernel, found: Measurement) -> Row:
    assert found.samples
    summary = summarise(found.samples.durations)
    figures: Row = {
        "samples": summary.samples,
        "median_us": summary.median,
        "min_us": summary.minimum,
        "ci_low_us": summary.low,
        "ci_high_us": summary.high,
        "empty_dispatch_us": found.empty_dispatch,
        "clock_ratio": found.samples.clock_ratio,
        "canary_us": found.samples.canary,
    }
    if "below-floor" not in found.flags:
        nanoseconds = 1000 * summary.median
        figures["gbytes_per_s"] = kernel.bytes_moved / nanoseconds if kernel.bytes_moved else None
        figures["gops_per_s"] = kernel.operations / nanoseconds if kernel.operations else None
        figures["step_ns"] = nanoseconds / kernel.dependent_steps if kernel.dependent_steps else None
    return figures
