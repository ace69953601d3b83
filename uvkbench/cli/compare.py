"""`uvkbench compare`: say which cases got faster or slower, and fail on a regression."""

import argparse

from uvkbench.analysis.comparison import DEFAULT_THRESHOLD, compare, setup_changes
from uvkbench.report.changes import changes, failure
from uvkbench.report.export import as_csv
from uvkbench.report.files import STDOUT, check_outputs, load_with_notices, write_output
from uvkbench.report.tables import as_markdown, as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="the baseline: a run folder or a results CSV")
    parser.add_argument("new", metavar="NEW", help="the run to judge")
    parser.add_argument(
        "--threshold",
        type=_percentage,
        default=DEFAULT_THRESHOLD,
        metavar="PERCENT",
        help=f"the smallest change that counts, such as 5 or 5%% (default: {DEFAULT_THRESHOLD * 100:g}%%)",
    )
    parser.add_argument("--strict", action="store_true", help="also fail if a case vanished, as from an unfinished run")
    parser.add_argument("--all", action="store_true", help="also list the cases that did not change")
    outputs = parser.add_argument_group("outputs", "A FILE of - is standard output, in place of the usual text.")
    outputs.add_argument("--csv", metavar="FILE", help="write every case with its ratio and verdict")
    outputs.add_argument("--markdown", metavar="FILE", help="write the comparison as Markdown")


def execute(args: argparse.Namespace) -> int:
    outputs = [args.csv, args.markdown]
    check_outputs(outputs, [args.old, args.new])
    old, new = load_with_notices(args.old), load_with_notices(args.new)
    compared = compare(old, new, args.threshold)
    if args.strict:
        compared["fails"] |= compared["verdict"] == "vanished"
    notes = setup_changes(old, new)
    if (new["device_type"] == "cpu").any():
        notes.append("A software driver's times follow the load on its host, which the intervals do not cover.")
    blocks = list(changes(compared, notes, args.threshold, list_all=args.all))
    if args.csv:
        write_output(args.csv, as_csv(compared))
    if args.markdown:
        write_output(args.markdown, as_markdown(blocks))
    if STDOUT not in outputs:
        write_output(STDOUT, as_text(blocks))
    return 1 if failure(compared) else 0


def _percentage(text: str) -> float:
    refusal = argparse.ArgumentTypeError(f"{text!r} is not a percentage of 0 or more, such as 5 or 2.5%")
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        raise refusal from None
    if not 0 <= percent < float("inf"):
        raise refusal
    return percent / 100
