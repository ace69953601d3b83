"""Photograph the HTML report of some runs: python scripts/screenshot.py RUN... --out docs/images/report.png"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from uvkbench.report.page import write_page
from uvkbench.results.load import load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="run folders or results files")
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.png"))
    parser.add_argument("--only", nargs="+", metavar="BENCHMARK", help="keep these findings, and chart the first")
    parser.add_argument("--width", type=int, default=1240, help="in CSS pixels; 390 is a phone")
    parser.add_argument("--table", action="store_true", help="go on to the table of rows")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        write_page(load(*args.runs), report)
        # Charts are drawn as they near the screen, so make the screen tall.
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": args.width, "height": 8000}
        )
        page.goto(report.as_uri())
        page.wait_for_selector("#loading", state="hidden")
        if args.only:
            page.select_option("#benchmark", args.only[0])
            hide_others = "(all, kept) => all.forEach(one => one.hidden = !kept.includes(one.querySelector('a').text))"
            page.eval_on_selector_all(".finding", hide_others, args.only)
        page.wait_for_function("[...document.querySelectorAll('.chart')].every(chart => chart.querySelector('svg'))")
        bottom = page.locator("#rows" if args.table else "#charts").evaluate(
            "node => node.getBoundingClientRect().bottom"
        )
        page.screenshot(
            path=args.out, full_page=True, clip={"x": 0, "y": 0, "width": args.width, "height": bottom + 16}
        )


if __name__ == "__main__":
    main()
