"""Photograph the subgroup-size view of some runs: python scripts/screenshot.py RUN... --benchmark argmax"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from uvkbench.report.page import write_page
from uvkbench.results.load import load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="run folders or results files")
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.png"))
    parser.add_argument("--benchmark", default="")
    parser.add_argument("--problem", default="", help='as the page lists it, such as "dtype=f32 rows=1 n=4096"')
    parser.add_argument("--width", type=int, default=1000, help="in CSS pixels; 390 is a phone")
    parser.add_argument("--whole", action="store_true", help="take the whole page")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        write_page(load(*args.runs), report)
        browser = playwright.chromium.launch(executable_path=chromium)
        # Charts are drawn as they near the screen, so make the screen tall.
        page = browser.new_page(viewport={"width": args.width, "height": 3000})
        page.goto(f"{report.as_uri()}#{urlencode({'benchmark': args.benchmark, 'problem': args.problem})}")
        page.wait_for_selector("#loading", state="hidden")
        if not args.whole:
            page.add_style_tag(content="#view { padding: 0.75rem } #view h3 { margin-top: 0 }")
        page.locator("body" if args.whole else "#view").screenshot(path=args.out)


if __name__ == "__main__":
    main()
