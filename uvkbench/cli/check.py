"""`uvkbench check`: run benchmarks on the SPIR-V interpreter, and report what another GPU may get wrong."""

import argparse
import functools
import itertools
import sys
from dataclasses import replace

from uvkbench.device.emulated import at_each_size
from uvkbench.device.selection import select
from uvkbench.engine import interrupts
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.policies.check import WIDTHS, CheckPlan, Finding, check_cases
from uvkbench.engine.source import Source
from uvkbench.model.errors import UsageError
from uvkbench.plugin.embedded import with_cases
from uvkbench.report import check as report
from uvkbench.report.files import STDOUT, check_outputs, write_output

_OF_TIMING = ("backend", "timer", "clocks", "passes", "label", "max-time", "timeout", "out", "resume")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME|FOLDER|FILE.py[::TEST]",
        help="the benchmarks to check: a built-in's name, a file, or a folder of bench_*.py (default: every built-in)",
    )
    parser.add_argument(
        "--device",
        action="append",
        metavar="emulator:N[/M]",
        help="an emulated device to check on; may be repeated. emulator:N has subgroups of N lanes, emulator:N/M "
        "reports N lanes but runs only M, and emulator:profile=FILE has the limits of a Vulkan profile "
        "(default: one for each --axis subgroup_size, or else 4, 8, 16, 32, 64, 128 and 32/8)",
    )
    parser.add_argument(
        "--csv", metavar="FILE", help="also write a row for each fault to FILE, or to standard output if FILE is -"
    )
    add_keyword_option(parser.add_argument)
    add_options(parser.add_argument, without=("device", *_OF_TIMING))


def execute(args: argparse.Namespace) -> int:
    settings = Settings.from_options(args)
    widths = settings.axis.get("subgroup_size", ())
    if wrong := [width for width in widths if not isinstance(width, int) or width < 1]:
        raise UsageError(f"--axis subgroup_size of check takes powers of two from 1 to 128, not {wrong[0]!r}")
    devices = settings.device or [f"emulator:{width}" for width in widths or WIDTHS]
    if real := [name for name in devices if not name.startswith("emulator")]:
        raise UsageError(
            f"check runs on emulator:N only, not on {real[0]!r}: leave out --device, or use `uvkbench run` to verify "
            "a kernel on that device"
        )
    wanted, devices = Wanted.parse(args.names, args.keyword), [one for name in devices for one in at_each_size(name)]
    check_outputs([args.csv], [*map(str, wanted.tests), *filter(None, [settings.input])])
    plan = CheckPlan(replace(settings, device=devices), select(devices))
    with interrupts.held():
        return with_cases(plan, wanted, functools.partial(_check, plan, args.csv))


def _check(plan: CheckPlan, csv: str | None, source: Source) -> int:
    console = sys.stderr if csv == STDOUT else sys.stdout
    findings: list[Finding] = []
    for _, of_benchmark in itertools.groupby(check_cases(plan, source), lambda finding: finding.case.benchmark):
        start = len(findings)
        findings += of_benchmark
        print(report.table(findings[start:]), end="\n\n", flush=True, file=console)
    print(report.closing(findings), file=console)
    if csv:
        write_output(csv, report.csv_text(findings))
    return int(any(one.failed for one in findings) or not any(one.passed for one in findings))
