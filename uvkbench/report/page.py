"""The HTML report: one file, which works offline."""

import base64
import gzip
import json
from importlib import resources
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from uvkbench.report import answers
from uvkbench.report.analysis import Analysis, analyse, overview
from uvkbench.report.findings import cautions, findings
from uvkbench.report.grid import with_grid_places

_CHARTED = [
    *("question", "benchmark", "conditions", "problem", "problem_but_n", "n", "target", "variant", "configuration"),
    *("local_size_text", "lanes_text", "status", "reason", "flags", "median_us", "ci_low_us", "ci_high_us"),
    *("gbytes_per_s", "memory_roof", "slowdown", "best", "tied"),
]


def write_page(frame: pd.DataFrame, path: Path) -> None:
    """Write the page for `frame`, as `load` gives it."""
    path.write_text(page(frame, analyse(frame)), encoding="utf-8")


def page(frame: pd.DataFrame, analysis: Analysis) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("uvkbench.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    if frame.empty:
        return templates.get_template("frame.html").render(overview="No results.")
    tables = {
        "rows": frame,
        "cases": with_grid_places(analysis.ranked)[_CHARTED],
        "best": answers.best_rows(analysis.ranked),
        "picks": answers.pick_rows(analysis.picks),
        "gains": answers.gain_rows(analysis.gains),
    }
    data = {name: [_packed_column(table[column]) for column in table] for name, table in tables.items()}
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    return templates.get_template("report.html").render(
        overview=overview(analysis.rows),
        cautions=cautions(analysis.rows),
        findings=findings(analysis),
        benchmarks=analysis.rows["benchmark"].nunique(),
        cards=analysis.cards,
        data=_compressed(json.dumps({"tables": data, "numeric": answers.NUMERIC}, separators=(",", ":")).encode()),
        plotly=_compressed(plotly.read_bytes()),
    )


def _packed_column(column: pd.Series) -> dict[str, object]:
    """Its distinct values, and each row's place among them (-1 for an empty cell)."""
    codes, values = pd.factorize(column)
    if values.dtype == np.float64:
        # Printing floats in decimal would take longer than all the rest.
        doubles = base64.b64encode(np.asarray(values, dtype="<f8").tobytes()).decode()
        return {"name": column.name, "doubles": doubles, "codes": codes.tolist()}
    return {"name": column.name, "values": values.tolist(), "codes": codes.tolist()}


def _compressed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()
