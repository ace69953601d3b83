"""One `uvkbench tune`, from its plan to the files and the summary that it leaves."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from uvkbench.device.client import Device
from uvkbench.model.errors import UsageError
from uvkbench.report import page
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.results.schema import Row
from uvkbench.run.catalog import Benchmark
from uvkbench.run.lanes import run_pytest
from uvkbench.run.plan import Plan
from uvkbench.run.record import Record
from uvkbench.tune import emit
from uvkbench.tune.choice import Choice, choose
from uvkbench.tune.default import parse_default
from uvkbench.tune.tuner import Tuner

# Of the run folder, so that --json and --header cannot replace them.
_FOLDER_FILES = ("results.csv", "run.json", "report.html")


@dataclass(frozen=True)
class Request:
    """The options that `run` lacks, or keeps out of its settings. `deadline` is a reading of `time.monotonic`."""

    name: str
    deadline: float
    default: Sequence[str]
    out: str | None
    json: str | None
    header: str | None


def tune(
    plan: Plan,
    benchmarks: Sequence[Benchmark],
    request: Request,
    first_device: Future[Device],
    show_progress: Callable[[Row, int, int], None],
    clear_progress: Callable[[], None],
) -> int:
    """Returns the exit status. The benchmarks are those of one file, and have passed the plan's check."""
    file = benchmarks[0].path
    own_files = [str(Path(request.out, name)) for name in _FOLDER_FILES] if request.out else []
    check_outputs([*own_files, request.json, request.header], [str(file), *filter(None, [plan.settings.input])])
    console = sys.stderr if STDOUT in (request.json, request.header) else sys.stdout

    def open_record() -> Record:
        record = Record(plan, [benchmark.name for benchmark in benchmarks], request.out, asked=[request.name])
        print("\n".join(plan.notices()), file=console, flush=True)
        return record

    # The first device is still being opened, so this costs nothing now.
    page.load_assets()
    tuner = Tuner(plan, parse_default(request.default), request.deadline, first_device, open_record, show_progress)
    try:
        run_pytest(tuner, [file])
    except (KeyboardInterrupt, UsageError):
        clear_progress()
        if tuner.record:
            with suppress(UsageError):
                tuner.record.finish()
            print(f"The rows so far are in {tuner.record.folder}.", file=sys.stderr)
        raise
    clear_progress()
    if not (record := tuner.record):
        raise UsageError(f"{request.name} has no case to tune")
    choices: list[Choice] = []

    def summary(frame: pd.DataFrame) -> str:
        choices.extend(choose(frame, tuner.rows, tuner.contests))
        return emit.as_summary(choices)

    print(record.finish(summary), file=console)
    for output in filter(None, [str(record.folder / "tune.json"), request.json]):
        write_output(output, emit.as_json(choices, record.run_id))
    chosen = any(choice.configuration is not None for choice in choices)
    # A header that an earlier tuning wrote is worth more than an empty one.
    if request.header and chosen:
        write_output(request.header, emit.as_header(choices, record.run_id))
    return record.exit_status or int(not chosen)
