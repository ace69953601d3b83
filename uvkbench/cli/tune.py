"""`uvkbench tune`."""

import argparse
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from uvkbench import interrupts
from uvkbench.cli import progress
from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.errors import DeviceError, ShaderError, Unsupported, UsageError
from uvkbench.measure.clock import raise_clock
from uvkbench.run import catalog
from uvkbench.run.options import Settings, add_options
from uvkbench.run.plan import Plan

# The rest of the budget is kept for what precedes `execute` and follows the last race.
_RACING_SHARE = 0.95
_OVERHEAD_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME|FILE.py", help="what to tune")
    add_options(add, without=["resume"])
    add("--budget", type=float, metavar="SECONDS", help="how long the whole command may take (default: no limit)")
    add("--default", action="append", metavar="NAME=VALUE", help="the configuration to state the gain against; repeats")
    add("--json", metavar="FILE", help="write the choices as JSON; - for standard output")
    add("--header", metavar="FILE", help="write the choices as GLSL macros; - for standard output")


def execute(args: argparse.Namespace) -> int:
    if args.budget is not None and not args.budget > 0:
        raise UsageError("--budget takes seconds, above 0")
    deadline = time.monotonic() + _RACING_SHARE * (args.budget or math.inf) - _OVERHEAD_SECONDS
    settings = Settings.from_options(args)
    benchmarks = catalog.find([args.name])
    # Starting up is a large part of a short tuning, so the GPU gets ready while pytest, Optuna and pandas load.
    with ThreadPoolExecutor(1) as pool:
        plan = pool.submit(_checked_plan, settings, benchmarks)
        device = pool.submit(_open_first_device, plan)
        try:
            from uvkbench.tune.session import Request, tune

            request = Request(args.name, deadline, args.default or [], args.out, args.json, args.header)
            planned = plan.result()
            with interrupts.held():
                return tune(planned, benchmarks, request, device, progress.show_row, progress.clear)
        finally:
            if not device.exception():
                device.result().close()


def _checked_plan(settings: Settings, benchmarks: Sequence[catalog.Benchmark]) -> Plan:
    plan = Plan(settings)
    plan.check(benchmarks, each_named=True)
    return plan


def _open_first_device(planned: Future[Plan]) -> Device:
    plan = planned.result()
    device = Device(plan.targets[0], plan.settings.timeout or DEFAULT_TIMEOUT)
    # The first case meets the same failure, and reports it.
    with suppress(DeviceError, ShaderError, Unsupported):
        if not device.backend_problem("vulkan") and plan.settings.clocks == "hold":
            raise_clock(device)
    return device
