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

from uvkbench.analysis.overview import Analysis, analyse, headlines
from uvkbench.analysis.verdict import has_interval
from uvkbench.model.status import Status
from uvkbench.report import answers, passes, trouble
from uvkbench.report.devices import cards, overview
from uvkbench.report.findings import cautions, certainty, findings
from uvkbench.report.grid import with_grid_places

_CHARTED = [
    *("question", "benchmark", "conditions", "problem_label", "problem_but_n", "n", "target_name", "software"),
    *("variant", "configuration", "local_size_text", "lanes_text", "status", "reason", "flags", "median_us"),
    *("ci_low_us", "ci_high_us", "gbytes_per_s", "memory_roof", "slowdown", "verdict", "is_pick", "source_row"),
]
_LEADING = [
    *("question", "target_name", "place", "others", "verdict"),
    *("configuration", "median", "interval", "details", "flags"),
]
_TIES_SHOWN = 4
_CAUSES_SHOWN = 20
_CASES_SHOWN = 3


def write_page(frame: pd.DataFrame, path: Path, analysis: Analysis | None = None) -> None:
    """Write the page for `frame`, as `load` gives it."""
    text = (
        load_assets().empty.render(overview="No results.") if frame.empty else page(frame, analysis or analyse(frame))
    )
    path.write_text(text, encoding="utf-8")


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
    rows, ranked = analysis.rows, with_grid_places(analysis.ranked)
    known = has_interval(ranked)
    tables = {
        "rows": frame,
        "names": rows.set_index("source_row")[["target_name", "software"]].sort_index(),
        "cases": ranked[_CHARTED].assign(**{name: ranked[name].where(known) for name in ("ci_low_us", "ci_high_us")}),
        "leaders": answers.leaders(ranked, _TIES_SHOWN)[_LEADING],
        "passes": analysis.passes[["source_row", "pass", "pass_us", "share", "adds_up"]],
    }
    arrays = _Arrays(codes=bytearray(), doubles=bytearray())
    flags, devices = trouble.flag_counts(rows), cards(analysis)
    data = {
        "tables": {name: [_packed_column(table[column], arrays) for column in table] for name, table in tables.items()},
        "headlines": headlines(ranked)["question"].tolist(),
        "remarks": answers.remarks(analysis),
        "gains": answers.gain_sentences(analysis.gains),
        "notes": [[name, list(notes.items())] for name, notes in answers.variant_notes(rows).items()],
        "explanations": [[flag, trouble.explanation(flag)] for flag in flags],
        "devices": list(devices),
        "breakdowns": [
            {"question": one.question, "title": one.title, "remarks": one.remarks, **vars(one.table)}
            for one in passes.breakdowns(analysis)
        ],
    }
    statuses = (*trouble.FAILED, Status.UNSUPPORTED)
    return assets.report.render(
        overview=overview(rows),
        findings=findings(analysis),
        certainty=certainty(ranked),
        cautions=cautions(rows),
        benchmarks=rows["benchmark"].nunique(),
        causes=[cause for status in statuses for cause in trouble.causes(rows, status, _CASES_SHOWN)],
        causes_shown=_CAUSES_SHOWN,
        flags=[(flag, count, trouble.explanation(flag)) for flag, count in flags.items()],
        cards=devices,
        data=_compressed(json.dumps(data, separators=(",", ":")).encode()),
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
