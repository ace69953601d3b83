"""`uvkbench ab`: is B faster than A, and is it still right?"""

import argparse
import dataclasses
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from uvkbench.analysis.paired import DEFAULT_THRESHOLD
from uvkbench.cli.compare import percentage
from uvkbench.engine import even_sizes, interrupts
from uvkbench.engine.ab.checkout import Checkout
from uvkbench.engine.ab.comparison import Comparison
from uvkbench.engine.ab.pairs import Pair, compare_pairs, pair_across, pair_equal
from uvkbench.engine.plan.axes import split_axes, values_for
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.plan.settings import Settings, add_keyword_option, add_options
from uvkbench.engine.runner import Attempt, Runner
from uvkbench.engine.source import Source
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
    add("name", metavar="NAME|FILE.py[::TEST]", help="what to compare")
    sides = parser.add_mutually_exclusive_group(required=True)
    sides.add_argument("--between", metavar="AXIS=A,B", help="two values of an axis")
    sides.add_argument("--against", metavar="FOLDER|REV", help="another folder or git revision as A, and this one as B")
    usual = f"{DEFAULT_THRESHOLD * 100:g}%%"
    add(
        "--threshold",
        type=percentage,
        default=DEFAULT_THRESHOLD,
        metavar="PERCENT",
        help=f"what counts (default: {usual})",
    )
    add("--budget", "--max-time", dest="max_time", type=float, metavar="SECONDS", help="sampling per pair (default: 2)")
    add_keyword_option(add)
    add_options(add, without=["max-time", "label", "out", "resume"])
    add("--csv", metavar="FILE", help="write a row per pair; - for standard output")
    add("--markdown", metavar="FILE", help="write the verdicts as Markdown; - for standard output")


def execute(args: argparse.Namespace) -> int:
    settings, wanted = Settings.from_options(args), Wanted.parse([args.name], args.keyword)
    check_outputs([args.csv, args.markdown], [*map(str, wanted.tests), *filter(None, [settings.input])])
    command = _between if args.between is not None else _against
    with interrupts.held():
        return command(args, settings, wanted)


def _between(args: argparse.Namespace, settings: Settings, wanted: Wanted) -> int:
    if (
        args.between.count("=") != 1
        or len([text for text in args.between.split("=")[1].split(",") if text.strip()]) != 2
    ):
        raise UsageError(f"--between takes AXIS=A,B, not {args.between!r}")
    [(axis, texts)] = split_axes([args.between]).items()
    if axis in settings.axis:
        raise UsageError(f"{axis} is given to both --between and --axis")
    plan = _plan(settings)
    plan.ask_for(axis, texts)

    def policy(source: Source) -> int:
        known = {case.axes[axis]: None for case in source.cases if axis in case.axes}
        if not known:
            axes = dict.fromkeys(name for case in source.cases for name in case.axes)
            raise UsageError(f"unknown axis {axis!r}: choose from {', '.join(axes)}")
        sides = []
        for text in texts:
            [value] = values_for(axis, [text], known)
            value = None if value == AUTO and value not in known else value
            sides.append([case for case in source.cases if axis in case.axes and case.axes[axis] == value])
            if not sides[-1]:
                raise UsageError(f"no case has {axis}={text}: see `uvkbench list {args.name}`")
        with Runner(plan) as runner:
            names = [f"{axis}={text}" for text in texts]
            return _compare(args, plan, names, pair_across(axis, *sides), lambda case: runner.build(source, case))

    return with_cases(plan, wanted, policy)


def _against(args: argparse.Namespace, settings: Settings, wanted: Wanted) -> int:
    [(file, tests)] = wanted.tests.items()
    with tempfile.TemporaryDirectory(prefix="uvkbench-") as scratch:
        checkout = Checkout(args.against, file, Path(scratch))
        plan, theirs = _plan(settings), dataclasses.replace(wanted, tests={checkout.file: tests})

        def with_both(a: Source, b: Source) -> int:
            ours = set(b.cases)

            def build(case: Case) -> Attempt:
                if case in ours:
                    return runner.build(b, case)
                with checkout.in_force():
                    attempt = runner.build(a, case)
                    runner.advance(attempt, lambda trial: checkout.require_its_own(trial.bound.sources))
                return attempt

            with Runner(plan) as runner:
                return _compare(args, plan, [args.against, "this checkout"], pair_equal(a.cases, b.cases), build)

        def with_ours(b: Source) -> int:
            try:
                return with_cases(plan, theirs, lambda a: with_both(a, b), check=False, collecting=checkout.in_force)
            except UsageError as error:
                raise UsageError(f"in {args.against}: {error}") from None

        return with_cases(plan, wanted, with_ours)


def _plan(settings: Settings) -> Plan:
    plan = Plan(settings)
    if len(plan.targets) > 1:
        raise UsageError(f"ab compares on one device, and {len(plan.targets)} are named")
    return plan


def _compare(
    args: argparse.Namespace, plan: Plan, sides: Sequence[str], pairs: Sequence[Pair], build: Callable[[Case], Attempt]
) -> int:
    console = sys.stderr if STDOUT in (args.csv, args.markdown) else sys.stdout
    heading = [*plan.notices(), "A is {}, and B is {}.".format(*sides)]
    print("\n".join(map(terminal_text, heading)), file=console, flush=True)
    done: list[Comparison] = []
    sizes: dict[str, list[int]] = {}

    def noting_size(case: Case) -> Attempt:
        if not (attempt := build(case)).error:
            sizes.setdefault(case.benchmark.name, []).append(even_sizes.even_size(case, attempt.trial))
        return attempt

    try:
        for comparison in compare_pairs(
            pairs, noting_size, plan.settings.backend == "auto", args.threshold, args.max_time
        ):
            done.append(comparison)
            print(ab.sentence(comparison), file=console, flush=True)
    finally:
        if args.csv and done:
            write_output(args.csv, ab.csv_text(done))
        if args.markdown and done:
            write_output(args.markdown, as_markdown(ab.document(done, heading, args.threshold)))
    for caution in even_sizes.cautions(sizes):
        print(terminal_text(caution), file=sys.stderr)
    if len(done) > 1:
        print(ab.tally(done, args.threshold), file=console)
    # A baseline that is wrong is what a mend looks like. One that cannot be built would pass every change.
    judged = [one for one in done if one.fails or (one["b_status"] == Status.OK and one["a_status"] != Status.ERROR)]
    if not judged:
        print("Nothing was compared.", file=console)
        return 1
    return int(any(one.fails for one in done))
