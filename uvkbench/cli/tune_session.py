"""One `uvkbench tune`, from its plan to the files and the summary that it leaves."""

import sys
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from uvkbench.analysis.lookup import Lookup, lookups
from uvkbench.analysis.overview import Analysis
from uvkbench.cli.progress import ShownProgress
from uvkbench.device.client import Device
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.default import parse_default
from uvkbench.engine.policies.tune.choice import Choice, choose
from uvkbench.engine.policies.tune.tuner import Tuner
from uvkbench.engine.recording.record import Record
from uvkbench.engine.source import Source
from uvkbench.model.errors import UsageError
from uvkbench.plugin.embedded import with_cases
from uvkbench.report import page, passes, tuning
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.finishing import finish_run
from uvkbench.report.shipping import table_header
from uvkbench.report.summary import failures_and_flags
from uvkbench.report.tables import Block
from uvkbench.results.folder import CHOICES


@dataclass(frozen=True)
class Request:
    """The options of `tune` that are not in `Settings`. `deadline` is a reading of `time.perf_counter`."""

    wanted: Wanted
    deadline: float
    default: Sequence[str]
    out: str | None
    json: str | None
    header: str | None
    verbose: bool


def tune(plan: Plan, request: Request, first: tuple[Device, Future[None]]) -> int:
    """Returns the exit status. `first` is the first device, already open, and the task that is warming it up."""
    if request.out and request.json and Path(request.json).absolute() == Path(request.out, CHOICES).absolute():
        # The run folder's own tune.json is written anyway, with the same contents.
        request = replace(request, json=None)
    inputs = [*map(str, request.wanted.tests), *filter(None, [plan.settings.input])]
    check_outputs([request.json, request.header], inputs, request.out)
    # The first device is still being opened, so this costs nothing now.
    page.load_assets()
    return with_cases(plan, request.wanted, lambda source: _tune(plan, request, first, source))


def _tune(plan: Plan, request: Request, first: tuple[Device, Future[None]], source: Source) -> int:
    default = parse_default(request.default, source.cases)
    console = sys.stderr if STDOUT in (request.json, request.header) else sys.stdout
    benchmarks = list(dict.fromkeys(case.benchmark for case in source.cases))
    progress = ShownProgress(request.verbose, request.deadline)
    record = Record(plan, benchmarks, request.out, wanted=request.wanted)
    try:
        print("\n".join(plan.notices()), file=console, flush=True)
        with progress, Devices(plan.settings.timeout, first) as devices:
            tuner = Tuner(plan, source, devices, record, progress, default)
            tuner.run(request.deadline)
    except (KeyboardInterrupt, UsageError, OSError):
        with suppress(UsageError):
            finish_run(record)
        print(f"The rows so far are in {record.folder}.", file=sys.stderr)
        raise
    choices: list[Choice] = []
    table: list[Lookup] = []

    def summary(frame: pd.DataFrame, analysis: Analysis) -> list[Block]:
        choices.extend(choose(frame, analysis, tuner.rows, tuner.searches))
        table.extend(lookups(frame, analysis))
        return [*tuning.summary(choices), *passes.blocks(analysis), *failures_and_flags(analysis.rows)]

    closing = finish_run(record, summary)
    as_json = tuning.as_json(choices, table, record.run_id)
    (record.folder / CHOICES).write_text(as_json, encoding="utf-8", newline="")
    if request.json:
        write_output(request.json, as_json)
    chosen = any(choice.configuration is not None for choice in choices)
    # A header that an earlier tuning wrote is worth more than an empty one.
    if request.header and any(found.winner for choice in choices for found in choice.devices):
        write_output(request.header, f"{tuning.as_header(choices, record.run_id)}\n{table_header(table)}")
    elif request.header:
        closing += "\nNo device has a winner, so the header was not written."
    print(closing, file=console)
    return record.exit_status or int(not chosen)
