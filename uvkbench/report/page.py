"""The HTML report."""

import html
from pathlib import Path

import pandas as pd

from uvkbench.report.closing import closing_tables


def write_page(frame: pd.DataFrame, path: Path) -> None:
    tables = html.escape(closing_tables(frame))
    path.write_text(f'<!doctype html><meta charset="utf-8"><title>uvkbench</title><pre>{tables}</pre>', "utf-8")
