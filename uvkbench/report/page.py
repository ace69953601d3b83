"""The HTML report: one file, which works offline."""

import base64
import functools
import gzip
import json
from importlib import resources
from pathlib import Path
from typing import NamedTuple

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


class Assets(NamedTuple):
    empty: jinja2.Template
    report: jinja2.Template
    plotly: str


@functools.cache
def load_assets() -> Assets:
    """What every page has. It takes longer than the rest of a small page."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("uvkbench.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    empty, report = map(templates.get_template, ("frame.html", "report.html"))
    return Assets(empty, report, _compressed(plotly.read_bytes()))


class _Arrays(NamedTuple):
    """The page's numbers in binary. Printing them in decimal would take longer than all the rest."""

    codes: bytearray
    doubles: bytearray


def page(frame: pd.DataFrame, analysis: Analysis) -> str:
    assets = load_assets()
    if frame.empty:
        return assets.empty.render(overview="No results.")
    tables = {
        "rows": frame,
        "cases": with_grid_places(analysis.ranked)[_CHARTED],
        "best": answers.best_rows(analysis.ranked),
        "picks": answers.pick_rows(analysis.picks),
        "gains": answers.gain_rows(analysis.gains),
    }
    arrays = _Arrays(codes=bytearray(), doubles=bytearray())
    data = {name: [_packed_column(table[column], arrays) for column in table] for name, table in tables.items()}
    return assets.report.render(
        overview=overview(analysis.rows),
        cautions=cautions(analysis.rows),
        findings=findings(analysis),
        benchmarks=analysis.rows["benchmark"].nunique(),
        cards=analysis.cards,
        data=_compressed(json.dumps({"tables": data, "numeric": answers.NUMERIC}, separators=(",", ":")).encode()),
        codes=_compressed(bytes(arrays.codes), level=1),
        # Compressing these is slow and gains little.
        doubles=base64.b64encode(arrays.doubles).decode(),
        plotly=assets.plotly,
    )


def _packed_column(column: pd.Series, arrays: _Arrays) -> dict[str, object]:
    """Its distinct values, and each row's place among them (-1 for an empty cell)."""
    codes, values = pd.factorize(column)
    narrowest = np.min_scalar_type(-len(values) - 1)
    packed = {"name": column.name, "codes": _append(codes.astype(narrowest), arrays.codes)}
    if values.dtype == np.float64:
        return {**packed, "doubles": _append(np.asarray(values), arrays.doubles)}
    return {**packed, "values": values.tolist()}


def _append(array: np.ndarray, buffer: bytearray) -> tuple[str, int, int]:
    """Returns its type, aligned offset and length."""
    buffer += bytes(-len(buffer) % array.itemsize)
    offset = len(buffer)
    buffer += array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return array.dtype.name, offset, len(array)


def _compressed(content: bytes, level: int = 3) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=level, mtime=0)).decode()
