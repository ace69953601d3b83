"""Make the manual's two pictures of one problem: python scripts/screenshot.py RUN... --problem "dtype=f32 n=4096" """

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright

from uvkbench.report.page import write_page
from uvkbench.results.load import load

_CHOICES = ("benchmark", "device", "problem", "variant")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="run folders or results files")
    parser.add_argument("--out", type=Path, default=Path("docs/images"), help="the folder for chart.png and grid.png")
    for name in _CHOICES:
        parser.add_argument(f"--{name}", default="", help="as the page's address spells it")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        write_page(load(*args.runs), report)
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1000, "height": 3000})
        page.goto(f"{report.as_uri()}#{urlencode({name: getattr(args, name) for name in _CHOICES})}")
        with page.expect_download() as started:
            page.click("#size-chart >> text=Save as PNG")
        started.value.save_as(args.out / "chart.png")
        page.add_style_tag(content="#view { padding: 0.75rem } #view h3 { margin-top: 0 }")
        page.locator("#view").screenshot(path=args.out / "grid.png")


if __name__ == "__main__":
    main()
