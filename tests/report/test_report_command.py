import csv
import html
import io
import itertools
import random
import re

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt
from report_samples import AWKWARD_TEXTS, LAVAPIPE, REFERENCE, advice_of, fleet, frame_of, row, sweep, write
from rich.cells import cell_len

from uvkbench.analysis.comparison import compare
from uvkbench.analysis.lookup import lookups
from uvkbench.analysis.overview import analyse
from uvkbench.cli import main
from uvkbench.report.shipping import table_json
from uvkbench.report.summary import Detail, summary
from uvkbench.report.tables import as_text
from uvkbench.report.wording import terminal_text
from uvkbench.results.load import load
from uvkbench.results.schema import STATUSES


@pytest.fixture(autouse=True)
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture
def report(tmp_path, capsys):
    def run(rows, *options):
        assert main(["report", str(write(tmp_path / "results.csv", rows)), *map(str, options)]) == 0
        return capsys.readouterr().out

    return run


def squeezed(text):
    return " ".join(text.split())


def test_the_full_report_answers_each_question(report):
    text = squeezed(report([*sweep(), row(device="llvmpipe", device_type="cpu", benchmark="sum")], "--all"))
    large = text.partition("== argmax dtype=f32 n=67108864")[2].partition("==")[0]
    for shown in (
        "GPU A 338 best variant=subgroup local_size=256 (95% interval 337 – 339 µs; 794 GB/s, 79% of memory peak)",
        "Portable pick (one configuration for 2 devices): variant=subgroup local_size=64.",
        "On its worst device, GPU A, it takes 1.25 times as long as the best there.",
        "Compared with variant shared, which uses no subgroup operations, variant subgroup is 1.50 times as fast on "
        "GPU A and is 1.50 times as fast on Phone B.",
        "subgroup GPU A 32 507 423 *338",
    ):
        assert shown in large
    for shown in (
        "54% of memory peak, likely in cache",
        "unsupported, 1 case in argmax: over 512 invocations",
        "wrong, 1 case in argmax: index 0, not 5 argmax dtype=f32 n=4096 variant=subgroup local_size=8 on Phone B",
        "error, 1 case in argmax: device lost",
        "noisy GPU A argmax dtype=f32 n=4096 variant=subgroup local_size=16",
        "llvmpipe (software): type: software driver",
    ):
        assert shown in text


@pytest.mark.parametrize(
    ("arguments", "most_lines", "shown"),
    [
        ([LAVAPIPE], 60, "llvmpipe, 16 lanes 16"),
        ([LAVAPIPE, REFERENCE], 200, "`--only argmax` or `--all`"),
        ([LAVAPIPE, REFERENCE, "--only", "argmax"], 200, "argmax dtype=f32 rows=1 n=1048576 cache=cold NVIDIA H200:"),
    ],
)
def test_real_results_fit_the_screen(capsys, arguments, most_lines, shown):
    assert main(["report", *map(str, arguments)]) == 0
    text = capsys.readouterr().out
    assert len(text.splitlines()) <= most_lines and max(map(len, text.splitlines())) <= 100
    assert shown in squeezed(text)
    assert ("matmul" in text) == (arguments == [LAVAPIPE, REFERENCE])


def test_no_line_is_wider_than_the_screen_and_no_text_is_lost(tmp_path, monkeypatch):
    reason = "图形 " * 40 + "x" * 150
    rows = [row(size, local_size=size, device="A GPU with a long name " * 4) for size in range(101, 131)]
    analysis = analyse(frame_of(tmp_path, [*rows, row(status="error", reason=reason)]))
    for columns, detail in itertools.product((40, 73, 100), (Detail.FITTED, Detail.ALL)):
        monkeypatch.setenv("COLUMNS", str(columns))
        text = as_text(summary(analysis, detail))
        assert max(map(cell_len, text.splitlines())) <= columns
        assert "".join(reason.split()) in "".join(text.split())
        assert {str(size) for size in range(101, 131)} <= set(text.split())


def test_what_is_left_out_is_counted_and_stays_in_the_markdown(report, tmp_path):
    rows = [row(benchmark=f"kernel{number}") for number in range(100)]
    text = report(rows, "--markdown", tmp_path / "all.md")
    assert re.search(r"one problem of \d\d of 100 benchmarks", text)
    assert "kernel99" not in text and "kernel99" in (tmp_path / "all.md").read_text(encoding="utf-8")


def test_an_unknown_benchmark_is_refused_with_the_known_ones(capsys):
    assert main(["report", str(LAVAPIPE), "--only", "argmin"]) == 2
    assert "no benchmark is named 'argmin': these results hold argmax" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ([row(100), row(100.3, variant="twin")], "GPU A 100 tied variant=subgroup local_size=64 100 tied variant=twin"),
        ([row(100, device_type="cpu"), row(170, variant="twin", device_type="cpu")], "100 too noisy to tell"),
        ([row(100)], "GPU A 100 alone"),
        (
            [row(100), row(5, variant="x", flags="unverified")],
            "5.00 unproven variant=x local_size=64 (flagged unverified)",
        ),
    ],
)
def test_no_winner_is_named_without_evidence(report, rows, shown):
    text = squeezed(report(rows))
    assert shown in text and not re.search("best|fast|winner", text)


def test_a_pick_that_is_withheld_is_not_named(report):
    loop = {"variant": "loop", "local_size": 1}
    text = squeezed(report([row(88, **loop), row(1), row(30, device="B", **loop), row(1, device="B", local_size=8)]))
    assert "No portable pick: each configuration that ran everywhere takes at least 88.00 times as long" in text
    assert "Measure variant=subgroup local_size=8 on GPU A; variant=subgroup local_size=64 on B." in text


def test_software_drivers_have_no_say_in_a_pick_between_gpus(report):
    software = [row(time, local_size=size, device="llvmpipe", device_type="cpu") for size, time in ((32, 1), (128, 9))]
    assert "for 4 devices): variant=subgroup local_size=128" in squeezed(report([*fleet(), *software]))


def test_failures_are_grouped_by_cause(report):
    rows = [row(n=n, status="wrong", reason=f"index {n} differs") for n in range(1, 21)]
    rows += [row(n=n, local_size=8, status="error", reason="device lost") for n in range(1, 4)]
    text = squeezed(report(rows))
    assert "wrong, 20 cases in argmax, for example: index 1 differs" in text
    assert "error, 3 cases in argmax: device lost" in text
    assert "index 17 differs" in report(rows, "--all")


def test_a_case_that_fails_or_is_flagged_in_several_runs_is_counted_and_named_once(report):
    cases = [{"status": "error", "reason": "device lost"}, {"local_size": 8, "flags": "noisy"}]
    text = squeezed(report([row(run_id=run, **cells) for run in "abc" for cells in cases], "--all"))
    assert "1 was timed and 1 failed to run" in text and "1 is flagged" in text
    assert "error, 1 case in argmax" in text and "noisy, 1 case:" in text
    assert text.count("local_size=64 on GPU A") == text.count("noisy GPU A argmax") == 1


def test_runs_of_different_kernels_are_not_pooled(report):
    before = [row(70, kernel_digest="aa", run_id="a"), row(80, kernel_digest="cc", run_id="a", local_size=8)]
    after = [row(30, kernel_digest="bb", run_id="b"), row(20, kernel_digest="cc", run_id="b", local_size=8)]
    text = squeezed(report([*before, *after]))
    assert "[kernels of run a]" in text and "[kernels of run b]" in text and "pooled" not in text
    assert all(f" {time}.0 " in text for time in (70, 80, 30, 20))
    assert "kernels of" not in report([*before, *({**one, "run_id": "again"} for one in before)])


def test_rows_of_different_kernels_that_name_no_run_are_warned_of(report):
    runs = [row(7, kernel_digest="aa", run_id=""), row(9, kernel_digest="bb", run_id="")]
    assert "runs of different kernels were pooled" in report(runs)
    assert "pooled" not in report([runs[0], {**runs[1], "label": "after"}])


def test_text_axes_are_apart_in_every_output(report, tmp_path):
    names = ["1.1", "1.10", "1e3", "007"]
    rows = [
        row(place + 1, version=name, tunable_axes="version", text_axes="version") for place, name in enumerate(names)
    ]
    text = report(rows, *(f"--{kind}={tmp_path / kind}" for kind in ("csv", "pivot", "json")))
    assert re.findall(r"version=(\S+)", text.partition("== argmax")[2]) == names
    for kind in ("csv", "pivot"):
        lines = csv.DictReader((tmp_path / kind).read_text(encoding="utf-8").splitlines())
        assert sorted(line["version"] for line in lines) == sorted(names)
    assert '"version": "1.1"' in (tmp_path / "json").read_text()


def test_the_order_of_rows_does_not_matter_and_the_merged_table_loads_as_its_sources_do(report, tmp_path):
    merged = tmp_path / "new" / "merged.csv"
    assert report(random.Random(0).sample(sweep(), len(sweep()))) == report(sweep(), "--csv", merged)
    pd.testing.assert_frame_equal(load(merged), load(tmp_path))


def test_every_output_copes_with_a_run_where_nothing_passed(report, tmp_path):
    outputs = [
        part
        for name in ("html", "csv", "pivot", "markdown", "json", "header")
        for part in (f"--{name}", tmp_path / name)
    ]
    text = report([row(status="wrong"), row(device="B", status="unsupported")], *outputs)
    assert text.partition("== argmax")[2].count("nothing passed") == 2
    assert "No case has a time" in (tmp_path / "html").read_text(encoding="utf-8")


def test_the_pivot_has_a_column_per_device(report, tmp_path):
    rows = [row(1.5), row(2.5, device="=B"), row(3, local_size=128), row(device="=B", local_size=128, status="wrong")]
    report(rows, "--pivot", tmp_path / "wide.csv")
    with (tmp_path / "wide.csv").open(encoding="utf-8-sig") as file:
        lines = [(line["local_size"], line["GPU A median_us"], line["'=B median_us"]) for line in csv.DictReader(file)]
    assert lines == [("64", "1.5", "2.5"), ("128", "3.0", "wrong")]


def test_names_stay_text_in_the_terminal_and_in_markdown(report, tmp_path):
    rows = [row(device=text) for text in AWKWARD_TEXTS]
    text = report(rows, "--markdown", tmp_path / "all.md")
    rendered = MarkdownIt("commonmark").enable("table").render((tmp_path / "all.md").read_text(encoding="utf-8"))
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
    (tmp_path / "run.json").write_text("{}")
    assert main(["report", str(tmp_path), "--header", str(tmp_path / "run.json")]) == 2
    assert (tmp_path / "run.json").read_text() == "{}"


def test_a_terminal_without_unicode_gets_escapes(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(terminal := io.BytesIO(), encoding="ascii"))
    assert main(["report", str(write(tmp_path / "results.csv", [row()]))]) == 0
    assert rb"median \xb5s" in terminal.getvalue()


def test_the_grid_hides_no_failure_behind_a_time(report):
    axes = {"tunable_axes": "variant local_size loads"}
    rows = [row(4, loads=1, **axes), row(3, loads=2, **axes), row(6, local_size=8, loads=1, **axes)]
    text = squeezed(report([*rows, row(local_size=8, loads=2, status="wrong", **axes)]))
    assert "subgroup GPU A 32 6.00+wrong *3.00" in text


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
        "flags": st.sampled_from(["low-clock", "unverified", "screened", "shared-gpu"]),
        "device_type": st.just("cpu"),
        **{name: st.none() for name in ("n", "local_size", "ci_low_us", "timer", "tunable_axes", "problem_axes")},
    },
)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(changes=st.lists(ODD_ROWS, min_size=1, max_size=8))
def test_odd_rows_never_print_as_nan_or_differ_from_themselves(tmp_path_factory, changes):
    frame = frame_of(tmp_path_factory.mktemp("odd"), [row(**cells, samples=n) for n, cells in enumerate(changes)])
    analysis = analyse(frame)
    sentences = advice_of(analysis)
    text = " ".join(
        [
            *(as_text(summary(analysis, detail)) for detail in (Detail.FITTED, Detail.ALL)),
            *sentences,
            table_json(lookups(frame, analysis)),
        ]
    )
    assert not re.search(r"\b(nan|NaN|None|inf|Infinity)\b|<NA>", text)
    assert not compare(frame, frame)["fails"].any()


def test_a_time_near_komputes_floor_names_the_other_back_end(report):
    kinds = ("kompute", 3), ("kompute", 30), ("vulkan", 3)
    rows = [row(time, n=n, backend=backend, empty_dispatch_us=2.3) for n, (backend, time) in enumerate(kinds, 1)]
    assert re.search(r"In 1 problem, the least time is near the 2.3 µs .*`--backend vulkan`", squeezed(report(rows)))
    assert "--backend" not in report(rows[1:])


def test_only_applies_to_every_output(tmp_path):
    files = {option: tmp_path / option for option in ("csv", "pivot", "html", "markdown")}
    options = [text for option, file in files.items() for text in (f"--{option}", str(file))]
    assert main(["report", str(REFERENCE), "--only", "vote", *options]) == 0
    for option, file in files.items():
        text = re.sub(r"[\w+/=]{200,}", "", file.read_text())
        assert "vote" in text and "depthwise_conv2d" not in text, option


def test_a_familys_default_is_named_with_how_it_did(report):
    outcomes = {"a": {"median": 100}, "b": {"median": 300}, "c": {"median": 100, "status": "wrong"}, "d": {}, "e": {}}
    rows = [row(150, benchmark=name, local_size=32) for name in outcomes]
    for name, cells in outcomes.items():
        rows += [row(cells.pop("median"), benchmark=name, local_size=64, is_family_default=1, **cells)] if cells else []
    digest, whole = squeezed(report(rows)), squeezed(report(rows, "--all"))
    assert digest.count("default") == whole.count("The default on") == 3
    slower = "takes 300 µs (2.00 times as long as the best)."
    for shown in ("(the best). It is the default.", f"The default {slower}", "The default gave a wrong result."):
        assert shown in digest
    assert f"The default on GPU A, variant=subgroup local_size=64, {slower}" in whole
