"""`uvkbench compare`: say which cases got faster or slower, and fail on a regression."""

import argparse
from typing import Any

from uvkbench.analysis.comparison import compare, default_threshold, setup_changes
from uvkbench.model.errors import UsageError
from uvkbench.report.changes import changes, failure
from uvkbench.report.export import as_csv
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.notices import notices
from uvkbench.report.tables import as_markdown, as_text
from uvkbench.results.load import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", nargs="?", metavar="OLD", help="the baseline: a run folder or a results CSV")
    add("new", nargs="?", metavar="NEW", help="the run to compare with the baseline")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "RUN"}
    add("--old", dest="olds", help="several runs of the baseline, in place of OLD", **several)
    add(
        "--new",
        dest="news",
        help="several new runs, in place of NEW; a change must exceed the spread between them",
        **several,
    )
    add(
        "--threshold",
        type=percentage,
        metavar="PERCENT",
        help="the smallest change that counts, such as 5 or 5%% (default: 1%% if both ran on one card, else 2%%)",
    )
    parser.add_argument("--strict", action="store_true", help="also fail if a case of OLD is missing from NEW")
    parser.add_argument("--all", action="store_true", help="list every case, changed or not")
    outputs = parser.add_argument_group("outputs", "Give - as FILE to print that output in place of the usual text.")
    outputs.add_argument("--csv", metavar="FILE", help="write every case with its ratio and verdict")
    outputs.add_argument("--markdown", metavar="FILE", help="write the comparison as Markdown")


def execute(args: argparse.Namespace) -> int:
    olds, news = _sides(args)
    outputs = [args.csv, args.markdown]
    check_outputs(outputs, [*olds, *news])
    with notices():
        old, new = load(*olds), load(*news)
    threshold = default_threshold(old, new) if args.threshold is None else args.threshold
    compared = compare(old, new, threshold)
    if args.strict:
        compared["fails"] |= compared["verdict"] == "vanished"
    notes = setup_changes(old, new)
    if (new["device_type"] == "cpu").any():
        notes.append("A software driver's times follow the load on its host, so only a several-fold change shows.")
    blocks = list(changes(compared, notes, threshold, list_all=args.all))
    if args.csv:
        write_output(args.csv, as_csv(compared))
    if args.markdown:
        write_output(args.markdown, as_markdown(blocks))
    if STDOUT not in outputs:
        write_output(STDOUT, as_text(blocks))
    return 1 if failure(compared) else 0


def _sides(args: argparse.Namespace) -> tuple[list[str], list[str]]:
    given = [[path] for path in (args.old, args.new) if path is not None]
    if len(given) + bool(args.olds) + bool(args.news) != 2:
        raise UsageError("give two sides to compare: either OLD NEW, or --old RUN... --new RUN...")
    return args.olds or given[0], args.news or given[-1]


def percentage(text: str) -> float:
    refusal = argparse.ArgumentTypeError(f"{text!r} is not a percentage of 0 or more, such as 5 or 2.5%")
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        raise refusal from None
    if not 0 <= percent < float("inf"):
        raise refusal
    return percent / 100
