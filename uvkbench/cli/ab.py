"""`uvkbench ab`: is B faster than A, and is it still right?"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from uvkbench.analysis.paired import DEFAULT_THRESHOLD
from uvkbench.cli.ab_baseline import Baseline
from uvkbench.cli.compare import percentage
from uvkbench.engine import even_sizes, interrupts
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.axes import split_axes, values_for
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.policies.ab.checkout import checked_out
from uvkbench.engine.policies.ab.comparison import Comparison
from uvkbench.engine.policies.ab.pairs import Pairing, pair_across, pair_equal
from uvkbench.engine.sealer import Sealer
from uvkbench.engine.source import Source
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.engine.sweeps import AUTO
from uvkbench.model.errors import UsageError
from uvkbench.model.status import Status
from uvkbench.plugin.embedded import with_cases
from uvkbench.report import ab
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.tables import as_markdown
from uvkbench.report.wording import terminal_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME|FOLDER|FILE.py[::TEST]", help="a built-in benchmark, or your own folder or file")
    sides = parser.add_mutually_exclusive_group(required=True)
    add_side = sides.add_argument
    add_side("--between", metavar="AXIS=A,B", help="compare two values of an axis, or two devices with device=A,B")
    add_side("--against", metavar="FOLDER|REV", help="compare another folder or git revision (A) with your files (B)")
    usual = f"{DEFAULT_THRESHOLD * 100:g}%%"
    add(
        "--threshold",
        type=percentage,
        default=DEFAULT_THRESHOLD,
        metavar="PERCENT",
        help=f"the smallest difference in time that counts as faster or slower (default: {usual})",
    )
    budget = "the most time to spend on timing each pair (default: 2, or up to 60 for long kernels)"
    add("--budget", "--max-time", dest="max_time", type=float, metavar="SECONDS", help=budget)
    add_keyword_option(add)
    add_options(add, without=["max-time", "passes", "label", "out", "resume"])
    add("--csv", metavar="FILE", help="write a row per pair; - for standard output")
    add("--markdown", metavar="FILE", help="write the verdicts as Markdown; - for standard output")


def execute(args: argparse.Namespace) -> int:
    settings, wanted = Settings.from_options(args), Wanted.parse([args.name], args.keyword)
    check_outputs([args.csv, args.markdown], [*map(str, wanted.tests), *filter(None, [settings.input])])
    command = _between if args.between is not None else _against
    with interrupts.held(), Devices(settings.timeout) as devices:
        return command(args, settings, wanted, devices)


def _between(args: argparse.Namespace, settings: Settings, wanted: Wanted, devices: Devices) -> int:
    name, _, listed = args.between.partition("=")
    if not name.strip() or "=" in listed or len([text for text in listed.split(",") if text.strip()]) != 2:
        raise UsageError(f"--between takes AXIS=A,B or device=A,B, not {args.between!r}")
    [(axis, texts)] = split_axes([args.between]).items()
    if axis in settings.axis:
        raise UsageError(f"{axis} is given to both --between and --axis: remove it from --axis")
    plan = _plan_for_two_devices(settings, texts) if axis == "device" else _plan(settings, devices)
    if axis != "device":
        plan.ask_for(axis, texts)

    def policy(source: Source) -> int:
        if axis == "device":
            pairs = pair_equal(*([case for case in source.cases if case.target is one] for one in plan.targets))
        else:
            pairs = pair_across(axis, *(_cases_with(source.cases, axis, text, args.name) for text in texts))
        sealer = Sealer(plan, source, devices)
        pairing = Pairing(sealer, sealer, devices, settings.backend)
        found = pairing.compare(pairs, args.threshold, args.max_time)
        return _show(args, plan, [f"{axis}={text}" for text in texts], found, pairing)

    return with_cases(plan, wanted, policy)


def _cases_with(cases: Sequence[Case], axis: str, text: str, benchmark: str) -> list[Case]:
    known = {case.axes[axis]: None for case in cases if axis in case.axes}
    if not known:
        axes = dict.fromkeys(name for case in cases for name in case.axes)
        raise UsageError(f"unknown axis {axis!r}: choose from {', '.join([*axes, 'device'])}")
    [value] = values_for(axis, [text], known)
    value = None if value == AUTO and value not in known else value
    if not (found := [case for case in cases if axis in case.axes and case.axes[axis] == value]):
        raise UsageError(f"no case has {axis}={text}: see `uvkbench list {benchmark}`")
    return found


def _against(args: argparse.Namespace, settings: Settings, wanted: Wanted, devices: Devices) -> int:
    [target] = wanted.folders or wanted.tests
    with checked_out(args.against, target) as checkout:
        plan = _plan(settings, devices)
        with Baseline(args.against, checkout, plan, wanted, devices) as baseline:

            def policy(source: Source) -> int:
                pairing = Pairing(baseline, Sealer(plan, source, devices), devices, settings.backend)
                pairs = pair_equal(baseline.cases(), source.cases)
                timed = pairing.compare(pairs, args.threshold, args.max_time)
                found = map(partial(baseline.explained, source), pairs, timed)
                return _show(args, plan, [args.against, "this checkout"], found, pairing)

            status = with_cases(plan, wanted, policy)
    # If A could not be built from its own files, a change to those files would pass unseen.
    return status or int(bool(baseline.not_apart))


def _plan(settings: Settings, devices: Devices) -> Plan:
    # Cases are paired by their axes. A family's default is left out, as its axes vary with the device and checkout.
    plan = Plan(settings, devices.select(settings.device, surveyed), adds_defaults=False)
    if len(plan.targets) > 1:
        raise UsageError(f"ab runs on one device, and {len(plan.targets)} are named: for two, use --between device=A,B")
    plan.require_timing()
    return plan


def _plan_for_two_devices(settings: Settings, selectors: Sequence[str]) -> Plan:
    if settings.device:
        raise UsageError("devices are given to both --between and --device: remove --device")
    plan = Plan(replace(settings, device=list(selectors)), adds_defaults=False)
    if len(plan.targets) != 2:
        raise UsageError(f"--between device=A,B needs two different devices, but A and B match {len(plan.targets)}")
    plan.require_timing()
    return plan


def _show(
    args: argparse.Namespace, plan: Plan, sides: Sequence[str], found: Iterable[Comparison], pairing: Pairing
) -> int:
    console = sys.stderr if STDOUT in (args.csv, args.markdown) else sys.stdout
    heading = [*plan.notices(), "A is {}, and B is {}.".format(*sides)]
    print("\n".join(map(terminal_text, heading)), file=console, flush=True)
    done: list[Comparison] = []
    try:
        for comparison in found:
            done.append(comparison)
            print(ab.sentence(comparison), file=console, flush=True)
    finally:
        if args.csv and done:
            write_output(args.csv, ab.csv_text(done))
        if args.markdown and done:
            write_output(args.markdown, as_markdown(ab.document(done, heading, args.threshold)))
    for caution in even_sizes.cautions(pairing.sizes):
        print(terminal_text(caution), file=sys.stderr)
    if len(done) > 1:
        print(ab.tally(done, args.threshold), file=console)
    # A wrong A beside a right B is a bug that was mended. An A that cannot be built would let any change pass.
    judged = [one for one in done if one.fails or (one["b_status"] == Status.OK and one["a_status"] != Status.ERROR)]
    if not judged:
        print("Nothing was compared: every pair lacks a side, or has one that cannot run.", file=console)
        return 1
    return int(any(one.fails for one in done))
