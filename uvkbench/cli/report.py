"""`uvkbench report`: merge runs and say which configuration to choose."""

import argparse
import gc

from uvkbench.model.errors import UsageError
from uvkbench.report.analysis import analyse
from uvkbench.report.export import as_csv, wide_table
from uvkbench.report.files import STDOUT, check_outputs, load_with_notices, write_output
from uvkbench.report.page import page
from uvkbench.report.summary import summary
from uvkbench.report.tables import as_markdown, as_text

# Without it, Excel reads UTF-8 as the local code page.
_BYTE_ORDER_MARK = "\ufeff"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a run folder or a results CSV")
    outputs = parser.add_argument_group("outputs", "A FILE of - is standard output, in place of the usual report.")
    outputs.add_argument("--html", metavar="FILE", help="write a page with charts, which works offline")
    outputs.add_argument("--csv", metavar="FILE", help="write the merged table, a row per case")
    outputs.add_argument("--pivot", metavar="FILE", help="write a CSV for spreadsheets, with a column per device")
    outputs.add_argument("--markdown", metavar="FILE", help="write the report as Markdown")


def execute(args: argparse.Namespace) -> int:
    # A large report makes millions of cells and few cycles, so frequent collections only cost time.
    gc.set_threshold(200_000)
    outputs = [args.html, args.csv, args.pivot, args.markdown]
    check_outputs(outputs, args.paths)
    frame = load_with_notices(*args.paths)
    if frame.empty:
        raise UsageError(f"no results in {', '.join(args.paths)}: there is a header but no row")
    analysis = analyse(frame)
    blocks = list(summary(analysis))
    if args.csv:
        write_output(args.csv, as_csv(frame))
    if args.pivot:
        write_output(args.pivot, _BYTE_ORDER_MARK + as_csv(wide_table(frame, analysis.ranked)))
    if args.markdown:
        write_output(args.markdown, as_markdown(blocks))
    if args.html:
        write_output(args.html, page(frame, analysis))
    if STDOUT not in outputs:
        write_output(STDOUT, as_text(blocks))
    return 0
