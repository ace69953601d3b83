"""`uvkbench run`."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from uvkbench.cli import progress
from uvkbench.engine import interrupts
from uvkbench.model.errors import UsageError
from uvkbench.run import catalog
from uvkbench.run.lanes import run_lanes
from uvkbench.run.options import Settings, add_options
from uvkbench.run.plan import Plan
from uvkbench.run.record import Record, stored_manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME|FILE.py", help="what to run (default: every built-in)")
    add_options(parser.add_argument)


def execute(args: argparse.Namespace) -> int:
    stored = stored_manifest(args.out, args.resume)
    names = args.names or stored.get("asked", [])
    settings = Settings.from_options(args, stored=stored.get("settings"))
    benchmarks = catalog.find(names)
    plan = Plan(settings)
    plan.check(benchmarks, each_named=bool(names))
    found = [benchmark.name for benchmark in benchmarks]
    with interrupts.held():
        record = Record(plan, found, args.out, args.resume, asked=names, show=progress.show_row)
        return _measure(plan, list(dict.fromkeys(benchmark.path for benchmark in benchmarks)), record)


def _measure(plan: Plan, files: list[Path], record: Record) -> int:
    try:
        print("\n".join(plan.notices()), flush=True)
        run_lanes(plan, files, record)
    except (KeyboardInterrupt, UsageError):
        progress.clear()
        with suppress(UsageError):
            record.finish()
        print(f"The finished rows are in {record.folder}; --resume does the rest.", file=sys.stderr)
        raise
    progress.clear()
    print(record.finish())
    return record.exit_status
