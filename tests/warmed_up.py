"""Imported by the process that `forked_command` forks: it does once what every command would do alike."""

import gc
import importlib
from pathlib import Path

from _pytest.config import default_plugins

from uvkbench.analysis.overview import analyse
from uvkbench.cli import COMMANDS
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
for name in default_plugins:
    importlib.import_module(f"_pytest.{name}")
for name in (*COMMANDS, "tune_session"):
    importlib.import_module(f"uvkbench.cli.{name}")

# A first page compiles its templates and packs Plotly, and pandas imports much of itself on first use.
_rows = load(Path(__file__).parent / "report/argmax_lavapipe.csv")
page.page(_rows, _analysis := analyse(_rows))
tables.as_text(summary.results(_analysis, summary.Detail.FITTED))
# A collection would write to every page that the fork shares.
gc.freeze()
gc.set_threshold(50_000)
