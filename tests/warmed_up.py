"""Imported by the process that `forked_command` forks: it does once what every command would do alike."""

import gc
import importlib
from pathlib import Path

from uvkbench.analysis.overview import analyse
from uvkbench.report import page, summary, tables
from uvkbench.results.load import load

for name in (
    "optuna",
    "pytest",
    "pytest_benchmark.plugin",
    "rich.progress",
    "pdb",
    "unittest",
    "uvkbench.report.capture",
):
    importlib.import_module(name)
for name in ("run", "ab", "check", "compare", "report", "tune", "tune_session", "capture"):
    importlib.import_module(f"uvkbench.cli.{name}")

# A first page compiles its templates and packs Plotly, and pandas imports much of itself on first use.
_rows = load(Path(__file__).parent / "report/argmax_lavapipe.csv")
page.page(_rows, _analysis := analyse(_rows))
tables.as_text(summary.results(_analysis, summary.Detail.FITTED))
# A collection would write to every page that the fork shares.
gc.freeze()
gc.set_threshold(50_000)
