"""The HTML report: one file, which works offline."""

import functools
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd

from uvkbench.analysis.overview import Analysis, analyse
from uvkbench.analysis.verdict import has_interval
from uvkbench.model.status import Status
from uvkbench.report import answers, passes, trouble
from uvkbench.report.devices import cards
from uvkbench.report.findings import findings, headline_leaders
from uvkbench.report.grid import with_grid_places
from uvkbench.report.packing import Packer, compressed
from uvkbench.report.remarks import described_picks, gain_remarks, remarks
from uvkbench.report.scopes import device_choices, scopes
from uvkbench.report.widths import width_remarks
from uvkbench.report.wording import CODE_SPAN
from uvkbench.results.schema import FAILED

_FINDINGS_WITHOUT_SCRIPT = 60
_CASES = [
    *("question", "benchmark", "conditions", "problem_label", "problem_but_n", "n", "target_name", "software"),
    *("variant", "configuration", "local_size_text", "lanes_text", "status", "reason", "flags", "median_us"),
    *("ci_low_us", "ci_high_us", "gbytes_per_s", "memory_roof", "slowdown", "verdict", "is_pick", "source_row"),
    *("verdict_text", "throughput"),
]


def write_page(frame: pd.DataFrame, path: Path, analysis: Analysis | None = None) -> None:
    """Write the page for `frame`, as `load` gives it."""
    text = load_assets().empty.render() if frame.empty else page(frame, analysis or analyse(frame))
    path.write_text(text, encoding="utf-8")


class Assets(NamedTuple):
    empty: jinja2.Template
    report: jinja2.Template
    plotly: str


@functools.cache
def load_assets() -> Assets:
    """The templates and Plotly. They are kept, since preparing them takes longer than the rest of a small page."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("uvkbench.report", "assets"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    empty, report = map(templates.get_template, ("frame.html", "report.html"))
    return Assets(empty, report, compressed(plotly.read_bytes()))


def page(frame: pd.DataFrame, analysis: Analysis) -> str:
    """The page's text. `frame` has the rows of `analysis`, under the index that their `source_row` gives."""
    assets, packer = load_assets(), Packer()
    rows, devices, choices = analysis.rows, cards(analysis), device_choices(analysis.ranked)
    picks, firsts = described_picks(analysis), headline_leaders(analysis.ranked, analysis.headlines)
    said = remarks(analysis, picks)
    advice = findings(analysis, firsts, said)
    openings = scopes(analysis, firsts, choices, picks)
    statuses = (*FAILED, Status.UNSUPPORTED)
    causes = [cause for status in statuses for cause in trouble.causes(rows, status, most_cases=0)]
    tables = {
        "rows": frame,
        "facts": _facts_of_rows(analysis, causes),
        "cases": _cases(analysis.ranked),
        "passes": analysis.passes[["source_row", "pass", "pass_us", "share", "adds_up"]],
    }
    data = {
        "tables": {name: packer.table(table) for name, table in tables.items()},
        "choices": list(choices.items()),
        "scopes": openings,
        "headlines": analysis.headlines[["benchmark", "target_name", "question"]].to_numpy().tolist(),
        "findings": advice,
        "remarks": said,
        "widths": width_remarks(analysis.widths),
        "gains": gain_remarks(analysis.gains),
        "notes": [[name, list(notes.items())] for name, notes in answers.variant_notes(rows).items()],
        "explanations": [
            *([flag, trouble.explanation(flag)] for flag in trouble.flag_counts(rows)),
            *([status, f"{status.meaning} {status.advice}"] for status in statuses),
        ],
        "phrases": {"noAxes": answers.NO_AXES, "nothingPassed": answers.NOTHING_PASSED, "noReason": trouble.NO_REASON},
        "codeSpan": CODE_SPAN.pattern,
        "breakdowns": [
            {"question": one.question, "device": one.device, "title": one.title, "remarks": one.remarks}
            | vars(one.table)
            for one in passes.breakdowns(analysis)
        ],
    }
    return assets.report.render(
        opening=openings[0].opening,
        mixed_kernels=trouble.mixed_kernels(rows),
        findings=advice[:_FINDINGS_WITHOUT_SCRIPT],
        cards=devices,
        data=compressed(json.dumps(data, separators=(",", ":")).encode()),
        **packer.payloads(),
        plotly=assets.plotly,
    )


def _facts_of_rows(analysis: Analysis, causes: Sequence[trouble.Cause]) -> pd.DataFrame:
    """What the analysis knows of each stored row, in the rows' order. `cause` counts from 1, and 0 is none."""
    case = ["contest", "configuration"]
    facts = analysis.rows[["source_row", "target_name", "software", "lanes", "problem_label", *case]]
    facts = facts.merge(analysis.ranked[[*case, "verdict"]], on=case, how="left").set_index("source_row").sort_index()
    numbers = np.zeros(facts.index[-1] + 1, dtype=int)
    for number, cause in enumerate(causes, 1):
        numbers[cause.source_rows] = number
    facts = facts.assign(cause=numbers[facts.index], lanes=facts["lanes"].astype("Int64"))
    return facts.drop(columns="contest")


def _cases(ranked: pd.DataFrame) -> pd.DataFrame:
    known = has_interval(ranked)
    intervals = {name: ranked[name].where(known) for name in ("ci_low_us", "ci_high_us")}
    # Three digits are shown, and single precision halves what these add to the page.
    rough = {name: ranked[name].astype("float32") for name in ("slowdown", "gbytes_per_s")}
    cases = with_grid_places(ranked).assign(**intervals, **rough)
    return cases.assign(verdict_text=answers.verdict_texts(ranked), throughput=answers.throughputs(ranked))[_CASES]
