"""`uvkbench tune`: its options, and a start-up that opens the first device while the heavy modules load."""

import argparse
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from uvkbench.cli.progress import add_verbose_option
from uvkbench.device.client import DEFAULT_TIMEOUT, Device, open_first
from uvkbench.engine import interrupts
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.engine.timing.clock import raise_clock
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError

# The rest of the budget is kept for Python's start-up and for writing the results.
_RACING_SHARE = 0.95
_OVERHEAD_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME|FOLDER|FILE.py[::TEST]", help="a built-in benchmark, or your own folder or file")
    add_keyword_option(add)
    add_options(add, without=["resume"])
    add("--budget", type=float, metavar="SECONDS", help="how long the whole command may take (default: no limit)")
    default = "an axis value of the configuration that you ship today, to state the gain against; may be repeated"
    add("--default", action="append", metavar="NAME=VALUE", help=default)
    add("--json", metavar="FILE", help="write the choices as JSON; - for standard output")
    add("--header", metavar="FILE", help="write the choices as macros for GLSL and C; - for standard output")
    add_verbose_option(parser)


def execute(args: argparse.Namespace) -> int:
    if args.budget is not None and not args.budget > 0:
        raise UsageError(f"--budget takes seconds, and needs a number above 0, not {args.budget:g}")
    deadline = time.perf_counter() + _RACING_SHARE * (args.budget or math.inf) - _OVERHEAD_SECONDS
    settings = Settings.from_options(args)
    wanted = Wanted.parse([args.name], args.keyword)
    # Starting up is a large part of a short tuning, so the GPU gets ready while pytest, Optuna and pandas load.
    with ExitStack() as owner, ThreadPoolExecutor(1) as pool:
        started = pool.submit(_start, settings, owner)
        ready = pool.submit(lambda: _get_ready(started.result()[1], settings))
        from uvkbench.cli.tune_session import Request, tune

        request = Request(wanted, deadline, args.default or [], args.out, args.json, args.header, args.verbose)
        plan, device = started.result()
        with interrupts.held():
            return tune(plan, request, (device, ready))


def _start(settings: Settings, owner: ExitStack) -> tuple[Plan, Device]:
    device, targets = open_first(settings.device, settings.timeout or DEFAULT_TIMEOUT, surveyed)
    owner.enter_context(device)
    plan = Plan(settings, targets)
    plan.require_timing()
    return plan, device


def _get_ready(device: Device, settings: Settings) -> None:
    # A failure here is met again by the first case, which reports it.
    with suppress(DeviceError, ShaderError, Unsupported):
        if not device.why_backend_cannot_start("vulkan") and settings.clocks == "hold":
            raise_clock(device)
