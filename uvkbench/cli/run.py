"""`uvkbench run`, which verifies and times benchmarks and writes a run folder."""

import argparse
import functools
import sys
from collections.abc import Sequence
from contextlib import suppress

from uvkbench.cli.progress import ShownProgress, add_verbose_option
from uvkbench.device.selection import Target
from uvkbench.engine import interrupts
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.policies.run import run_cases
from uvkbench.engine.recording.manifest import completed, stored_manifest
from uvkbench.engine.recording.record import Record, Recorder
from uvkbench.engine.recording.resuming import require_same_kernels
from uvkbench.engine.recording.several_hosts import by_host, run_at_once
from uvkbench.engine.source import Source
from uvkbench.model.errors import UsageError
from uvkbench.plugin.embedded import with_cases
from uvkbench.report.finishing import finish_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME|FOLDER|FILE.py[::TEST]",
        help="run these built-in benchmarks (see `uvkbench list`), benchmark files, or folders of bench_*.py files "
        "(default: all built-in benchmarks)",
    )
    add_keyword_option(parser.add_argument)
    add_options(parser.add_argument)
    add_verbose_option(parser)


def execute(args: argparse.Namespace) -> int:
    stored = stored_manifest(args.out, args.resume)
    settings = Settings.from_options(args, stored=stored.get("settings"))
    wanted = Wanted.parse(args.names or stored.get("asked", []), args.keyword or stored.get("keyword"))
    with Devices(settings.timeout) as devices:
        plan = Plan(settings, devices.select(settings.device, functools.partial(completed, stored)))
        with interrupts.held():
            return with_cases(plan, wanted, functools.partial(_run, args, plan, wanted, devices))


def _run(args: argparse.Namespace, plan: Plan, wanted: Wanted, devices: Devices, source: Source) -> int:
    benchmarks, hosts = list(dict.fromkeys(case.benchmark for case in source.cases)), by_host(plan.targets)
    progress = ShownProgress(args.verbose)
    record = Record(plan, benchmarks, args.out, args.resume, wanted, progress)
    try:
        require_same_kernels(source, record.done)
    except BaseException:
        record.release()
        raise
    try:
        # A reader that has gone must not cost the measurements. The closing text meets the same error.
        with suppress(BrokenPipeError):
            print("\n".join(plan.notices()), flush=True)
        with progress:
            if len(hosts) == 1:
                run_cases(plan, source, record, devices)
            else:
                devices.keep_only(())
                run_at_once(functools.partial(_run_host, plan.settings, wanted), hosts, record)
    except (KeyboardInterrupt, UsageError, OSError):
        with suppress(UsageError):
            record.put_in_order(source.cases)
            finish_run(record)
        print(
            f"The finished rows are in {record.folder}. To run the rest, give that folder to --out and add --resume.",
            file=sys.stderr,
        )
        raise
    record.put_in_order(source.cases)
    print(finish_run(record))
    return record.exit_status


def _run_host(settings: Settings, wanted: Wanted, targets: Sequence[Target], recorder: Recorder) -> None:
    plan = Plan(settings, targets)
    with_cases(plan, wanted, lambda source: run_cases(plan, source, recorder), check=False)
