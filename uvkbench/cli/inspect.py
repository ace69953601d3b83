"""`uvkbench inspect`: show what a driver's compiler makes of each configuration."""

import argparse
import functools
import itertools
import sys
from dataclasses import replace

from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.device.mesa.host import CHIPS, USUAL_CHIP
from uvkbench.device.selection import Target, select
from uvkbench.engine import interrupts
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.policies.inspection import Inspected, inspect_cases, inspect_measured, measured
from uvkbench.engine.running.compiled import can_inspect
from uvkbench.engine.source import Source
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.model.errors import UsageError
from uvkbench.plugin.embedded import with_cases
from uvkbench.report import inspection
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.tables import as_text
from uvkbench.results.schema import FAILED

_OF_TIMING = ("backend", "timer", "clocks", "label", "max-time", "out", "resume")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="+", metavar="NAME|FOLDER|FILE.py[::TEST]", help="built-in benchmarks, or your own")
    device = f"a device as for `run`, or mesa:{'|'.join(CHIPS)} to compile without that GPU; may be repeated"
    add("--device", action="append", metavar="D", help=device)
    add_keyword_option(add)
    add_options(add, without=("device", "passes", *_OF_TIMING))
    add("--passes", action="store_const", const=True, help="also run the kernels, and give each pass's time")
    add("--all", action="store_true", help="show every statistic, under the driver's own names")
    add("--code", action="store_true", help="also print the machine code")
    add("--csv", metavar="FILE", help="write a row per pipeline; - for standard output")


def execute(args: argparse.Namespace) -> int:
    settings, wanted = Settings.from_options(args), Wanted.parse(args.names, args.keyword)
    check_outputs([args.csv], [*map(str, wanted.tests), *filter(None, [settings.input])])
    # The statistics are those of the direct back end's pipelines.
    plan = Plan(replace(settings, backend="vulkan"), _targets(settings.device, bool(settings.passes)))
    if settings.passes:
        plan.require_timing()
    with interrupts.held():
        return with_cases(plan, wanted, functools.partial(_inspect, args, plan))


def _targets(selectors: list[str], is_timed: bool) -> list[Target]:
    targets = select(selectors)
    silent = next((target for target in targets if not can_inspect(target.capabilities)), None)
    if not silent:
        return list(map(surveyed, targets))
    lack = f"{silent.name} gives no compiler statistics (it lacks VK_KHR_pipeline_executable_properties)"
    if is_timed:
        print(as_text([f"{lack}, so only times are shown."]), end="", file=sys.stderr)
        return list(map(surveyed, targets))
    if selectors:
        raise UsageError(f"{lack}: name a GPU, or a chip such as --device mesa:{USUAL_CHIP}")
    print(as_text([f"{lack}, so this compiles for --device mesa:{USUAL_CHIP}."]), end="", file=sys.stderr)
    return select([f"mesa:{USUAL_CHIP}"])


def _inspect(args: argparse.Namespace, plan: Plan, source: Source) -> int:
    console = sys.stderr if args.csv == STDOUT else sys.stdout
    done: list[Inspected] = []
    timed = measured(plan, source) if plan.settings.passes else {}
    for target in plan.targets:
        with Device(target, plan.settings.timeout or DEFAULT_TIMEOUT) as device:
            if timed:
                found = inspect_measured(device, timed, args.code)
            else:
                found = inspect_cases(device, source, args.code, bool(plan.settings.axis))
            for _, of_benchmark in itertools.groupby(found, lambda one: one.case.benchmark):
                done += (cases := list(of_benchmark))
                print(as_text(inspection.blocks(cases, args.all)), file=console, flush=True)
                if args.code:
                    print(inspection.code(cases), end="\n\n", file=console, flush=True)
    if not timed and any(len(one.steps) > 1 and not one.case.target.capabilities.why_untimed for one in done):
        print("For the time of each pass, add --passes.", file=console)
    if args.csv:
        write_output(args.csv, inspection.csv_text(done, bool(plan.settings.passes)))
    return int(any(one.status in FAILED for one in done) or not any(one.pipelines or one.passes for one in done))
