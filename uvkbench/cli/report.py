"""`uvkbench report`: merge runs and say which configuration to choose."""

import argparse
import gc

from uvkbench.analysis.cases import natural_key
from uvkbench.analysis.lookup import lookups
from uvkbench.analysis.overview import analyse
from uvkbench.model.errors import UsageError
from uvkbench.report.export import as_csv, wide_table
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.notices import notices
from uvkbench.report.page import page
from uvkbench.report.shipping import table_header, table_json
from uvkbench.report.summary import Detail, summary
from uvkbench.report.tables import as_markdown, as_text
from uvkbench.report.wording import listed
from uvkbench.results.load import load, load_passes

# Without it, Excel reads UTF-8 as the local code page.
_BYTE_ORDER_MARK = "\ufeff"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a run folder or a results CSV; several are merged")
    parser.add_argument(
        "--only",
        action="append",
        metavar="BENCHMARK",
        help="show every problem of this benchmark, and leave out the other benchmarks; may be given several times",
    )
    parser.add_argument(
        "--all", action="store_true", help="print every problem in full, and every failed or flagged case"
    )
    outputs = parser.add_argument_group("outputs", "Give - as FILE to print that output in place of the usual report.")
    outputs.add_argument("--html", metavar="FILE", help="write a page with charts, which works offline")
    outputs.add_argument(
        "--csv", metavar="FILE", help="write all the rows as one CSV, which report and compare can read"
    )
    outputs.add_argument("--pivot", metavar="FILE", help="write a CSV of median times, with a column per device")
    outputs.add_argument("--markdown", metavar="FILE", help="write the whole report as Markdown")
    outputs.add_argument(
        "--json", metavar="FILE", help="write the configuration to use for each vendor and subgroup size, as JSON"
    )
    outputs.add_argument("--header", metavar="FILE", help="write those configurations as macros for C and GLSL")


def execute(args: argparse.Namespace) -> int:
    # A large report makes millions of cells and few cycles, so frequent garbage collections only cost time.
    gc.set_threshold(200_000)
    outputs = [args.html, args.csv, args.pivot, args.markdown, args.json, args.header]
    check_outputs(outputs, args.paths)
    with notices():
        frame, passes = load(*args.paths), load_passes(*args.paths)
    if frame.empty:
        raise UsageError(f"no results in {', '.join(args.paths)}: there is a header but no row")
    known = sorted(frame["benchmark"].unique(), key=natural_key)
    only = [name for text in args.only or [] for name in ([text] if text in known else text.split(","))]
    if unknown := [name for name in only if name not in known]:
        raise UsageError(f"no benchmark is named {unknown[0]!r}: these results hold {listed(known, most=30)}")
    analysis = analyse(frame, passes)
    chosen = analysis.only(only) if only else analysis
    table = lookups(frame, chosen) if args.json or args.header else []
    kept = frame[frame["benchmark"].isin(only)] if only else frame
    if args.json:
        write_output(args.json, table_json(table))
    if args.header:
        write_output(args.header, table_header(table))
    if args.csv:
        write_output(args.csv, as_csv(kept))
    if args.pivot:
        write_output(args.pivot, _BYTE_ORDER_MARK + as_csv(wide_table(frame, chosen.ranked)))
    if args.markdown:
        write_output(args.markdown, as_markdown(summary(chosen)))
    if args.html:
        write_output(args.html, page(kept, chosen))
    if STDOUT not in outputs:
        detail = Detail.ALL if args.all else Detail.EVERY_PROBLEM if only else Detail.FITTED
        write_output(STDOUT, as_text(summary(chosen, detail)))
    return 0
