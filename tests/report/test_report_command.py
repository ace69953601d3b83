import csv
import html
import io
import random
import re

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt
from report_samples import AWKWARD_TEXTS, frame_of, row, sweep, write

from uvkbench.analysis.comparison import compare
from uvkbench.cli import main
from uvkbench.report.analysis import analyse
from uvkbench.report.closing import closing_tables
from uvkbench.report.findings import findings
from uvkbench.report.summary import summary
from uvkbench.report.tables import as_text
from uvkbench.report.wording import terminal_text
from uvkbench.results.load import load
from uvkbench.results.schema import STATUSES


@pytest.fixture
def report(tmp_path, capsys):
    def run(rows, *options):
        assert main(["report", str(write(tmp_path / "results.csv", rows)), *map(str, options)]) == 0
        return capsys.readouterr().out

    return run


def squeezed(text):
    return re.sub(" +", " ", text)


def test_the_report_answers_each_question(report):
    text = squeezed(report([*sweep(), row(device="llvmpipe", device_type="cpu", benchmark="sum")]))
    large = "dtype=f32 n=67108864"
    assert f"{large} GPU A best variant=subgroup local_size=256 338 337 – 339 794 GB/s 79% of memory peak\n" in text
    assert f"{large} variant=subgroup local_size=64 1.25× GPU A across 2 devices" in text
    assert f"{large} GPU A subgroup 32 507 423 *338" in text
    assert f"{large} GPU A variant=subgroup local_size=256 338 variant=shared local_size=256 507 1.50×" in text
    assert "54% of memory peak likely in cache" in text
    for shown in ("unsupported over 512 invocations", "wrong index 0, not 5", "error device lost", "ok noisy 3.78"):
        assert shown in text
    assert "llvmpipe (software) best" in text


def test_the_order_of_rows_does_not_matter(report):
    assert report(random.Random(0).sample(sweep(), len(sweep()))) == report(sweep())


def test_every_output_copes_with_a_run_where_nothing_passed(report, tmp_path):
    outputs = [part for name in ("html", "csv", "pivot", "markdown") for part in (f"--{name}", tmp_path / name)]
    text = report([row(status="wrong"), row(device="B", status="unsupported")], *outputs)
    assert text.count("nothing passed") == 2
    assert "No case has a time" in (tmp_path / "html").read_text(encoding="utf-8")


def test_the_merged_table_loads_as_its_sources_do(report, tmp_path):
    report(sweep(), "--csv", tmp_path / "new" / "merged.csv")
    pd.testing.assert_frame_equal(load(tmp_path / "new" / "merged.csv"), load(tmp_path))


def test_the_pivot_has_a_column_per_device(report, tmp_path):
    rows = [row(1.5), row(2.5, device="=B"), row(3, local_size=128), row(device="=B", local_size=128, status="wrong")]
    report(rows, "--pivot", tmp_path / "wide.csv")
    with (tmp_path / "wide.csv").open(encoding="utf-8-sig") as file:
        lines = [(line["local_size"], line["GPU A median_us"], line["'=B median_us"]) for line in csv.DictReader(file)]
    assert lines == [("64", "1.5", "2.5"), ("128", "3.0", "wrong")]


def test_names_stay_text_in_the_terminal_and_in_markdown(report):
    rows = [row(device=text) for text in AWKWARD_TEXTS]
    text = report(rows)
    rendered = MarkdownIt("commonmark").enable("table").render(report(rows, "--markdown", "-"))
    cells = {html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", rendered)}
    assert not {"\x1b", "\r"} & set(text)
    for name in AWKWARD_TEXTS:
        assert terminal_text(name) in text
        assert terminal_text(name).strip() in cells


def test_a_cut_line_is_mentioned_and_an_input_is_never_overwritten(tmp_path, capsys):
    path = write(tmp_path / "results.csv", [row(), row(local_size=8)])
    cut = path.read_bytes()[:-30]
    path.write_bytes(cut)
    assert main(["report", str(tmp_path)]) == 0
    assert capsys.readouterr().err == f"uvkbench: {path}, line 3: the last row is cut short, so it is left out\n"
    assert main(["report", str(tmp_path), "--csv", str(path)]) == 2
    assert "is one of the inputs" in capsys.readouterr().err
    assert path.read_bytes() == cut


def test_a_terminal_without_unicode_gets_escapes(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(terminal := io.BytesIO(), encoding="ascii"))
    assert main(["report", str(write(tmp_path / "results.csv", [row()]))]) == 0
    assert rb"median \xb5s" in terminal.getvalue()


def test_closing_tables_put_devices_side_by_side(tmp_path):
    text = squeezed(closing_tables(frame_of(tmp_path, sweep())))
    for line in ("#2 Phone B", "#1 sg 32 #2 sg 16", "subgroup 8 error wrong", "16 3.78! *2.91", "1024 unsupported"):
        assert line in text


def test_closing_tables_name_the_winners_other_axes_and_hide_no_failure(tmp_path):
    axes = {"tunable_axes": "variant local_size loads"}
    rows = [row(4, loads=1, **axes), row(3, loads=2, **axes), row(5, local_size=8, loads=1, **axes)]
    text = squeezed(closing_tables(frame_of(tmp_path, [*rows, row(local_size=8, loads=2, status="wrong", **axes)])))
    assert text.endswith("subgroup 5.00 +wrong *3.00 loads=2")
    assert closing_tables(frame_of(tmp_path, [])) == "No results."


ODD_ROWS = st.fixed_dictionaries(
    {},
    optional={
        "median_us": st.sampled_from([0.0, 0.001, 1e9]),
        "status": st.sampled_from(STATUSES),
        "device": st.just("B"),
        "backend": st.sampled_from(["", "kompute"]),
        "variant": st.sampled_from(["", "shared"]),
        "subgroup_size": st.sampled_from([8, 32]),
        "peak_of": st.sampled_from(["memory", "arithmetic", "matrix"]),
        "gbytes_per_s": st.sampled_from([0, 5]),
        "gops_per_s": st.sampled_from([0, 5]),
        "flags": st.just("low-clock"),
        **{name: st.none() for name in ("n", "local_size", "ci_low_us", "timer", "tunable_axes", "problem_axes")},
    },
)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(changes=st.lists(ODD_ROWS, min_size=1, max_size=8))
def test_odd_rows_never_print_as_nan_or_differ_from_themselves(tmp_path_factory, changes):
    frame = frame_of(tmp_path_factory.mktemp("odd"), [row(**cells, samples=n) for n, cells in enumerate(changes)])
    analysis = analyse(frame)
    sentences = [sentence for finding in findings(analysis) for sentence in finding.sentences]
    text = " ".join([closing_tables(frame), as_text(summary(analysis)), *sentences])
    assert not re.search(r"\b(nan|NaN|None|inf)\b|<NA>", text)
    assert not compare(frame, frame)["fails"].any()
