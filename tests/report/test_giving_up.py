"""A configuration that gives something up is never ranked against one that does not."""

import csv
import json
import re

import pandas as pd
import pytest
from report_samples import REFERENCE, advice_of, frame_of, row, write

from uvkbench.analysis.comparison import compare
from uvkbench.analysis.overview import analyse
from uvkbench.analysis.ranking import subgroup_gains
from uvkbench.cli import main
from uvkbench.model import paths
from uvkbench.report.ranking import portable_picks, rank
from uvkbench.results.load import load

FAST = {"variant": "fast", "gives_up": "accuracy"}


def rows(**cells):
    """The variant that gives something up is the fastest, and has the most configurations."""
    kept = [row(10, variant="shared", **cells), row(12, variant="loop", **cells)]
    return [*(row(size / 16, local_size=size, **FAST, **cells) for size in (16, 32, 64)), *kept]


@pytest.fixture
def report(tmp_path, capsys):
    def run(rows, *options):
        assert main(["report", str(write(tmp_path / "results.csv", rows)), *options]) == 0
        return capsys.readouterr().out

    return run


def test_it_has_its_own_ranking_pick_and_no_subgroup_gain(tmp_path):
    ranked = rank(frame_of(tmp_path, [*rows(), *rows(device="B")]))
    assert ranked[ranked["best"]]["variant"].tolist() == ["shared", "shared", "fast", "fast"]
    picks = portable_picks(ranked)[["problem", "configuration"]].to_numpy().tolist()
    assert picks == [
        ["dtype=f32 n=4096", "variant=shared local_size=64"],
        ["dtype=f32 n=4096 (giving up accuracy)", "variant=fast local_size=16"],
    ]
    assert subgroup_gains(ranked).empty


def test_the_terminal_leads_with_what_gives_up_nothing_and_says_what_is_apart(report):
    text = " ".join(report([*rows(), row(n=8, **FAST)]).split())
    first, _, apart = text.split("== argmax")[1:]
    assert "best variant=shared" in first and "variant=fast" not in first
    assert "Configurations of fast give up accuracy, so they are ranked apart" in first
    assert "(giving up accuracy)" in apart and "so they are ranked apart" in apart
    assert "gives up nothing, the best of these is 10.00 times as fast on GPU A." in apart


def test_a_loss_that_gains_nothing_is_said_to(report):
    assert "these takes 2.00 times as long on GPU A" in " ".join(report([row(10), row(20, **FAST)]).split())


def test_the_page_never_says_to_ship_it_without_its_condition(tmp_path):
    sentences = advice_of(analyse(frame_of(tmp_path, rows())))
    assert "ship variant=shared" in sentences[0] and "variant=fast" not in " ".join(sentences)
    assert "if you can do without accuracy, ship variant=fast" in advice_of(analyse(frame_of(tmp_path, rows()[:3])))[0]


def test_the_tables_name_what_is_given_up_and_keep_the_other_names(report, tmp_path):
    header = report(rows(), "--header=-", f"--json={tmp_path / 'json'}", f"--pivot={tmp_path / 'pivot'}")
    whole, apart = json.loads((tmp_path / "json").read_bytes())["tables"]
    assert (whole["problem"], whole["fallback"]["variant"]) == ({"dtype": "f32", "n": 4096}, "shared")
    assert (apart["problem"]["gives_up"], apart["fallback"]["variant"]) == ("accuracy", "fast")
    assert re.findall(r"#define (\w+LOCAL_SIZE)", header) == [
        "UVK_ARGMAX_LOCAL_SIZE",
        "UVK_ARGMAX_GIVES_UP_ACCURACY_LOCAL_SIZE",
    ]
    assert "UVK_ARGMAX_LOCAL_SIZE" not in report(rows()[:3], "--header", "-")
    lines = csv.DictReader((tmp_path / "pivot").read_text(encoding="utf-8").splitlines())
    assert {(line["variant"], line["gives_up"]) for line in lines} == {
        ("shared", ""),
        ("loop", ""),
        ("fast", "accuracy"),
    }


def test_it_sets_no_peak_and_gets_no_share_of_one(tmp_path):
    peak = {"peak_of": "arithmetic"}
    analysis = analyse(frame_of(tmp_path, [row(gops_per_s=10, **peak), row(gops_per_s=20, **peak, **FAST)]))
    assert analysis.peaks["roof"].tolist() == [10] and analysis.ranked["share_of"].tolist() == ["f32 arithmetic", ""]


def test_the_words_stay_text_in_a_header(report):
    lines = report([row(variant="fast", gives_up="a\n#error \\")], "--header", "-").splitlines()
    assert all(re.match("// |#define UVK_|$", line) and not line.endswith("\\") for line in lines)


def test_a_case_matches_its_old_row_whatever_it_gives_up(tmp_path):
    old, new = frame_of(tmp_path / "old", [row(variant="fast")]), frame_of(tmp_path / "new", [row(**FAST)])
    assert compare(old, new)["verdict"].tolist() == ["same"]


def set_apart(frame):
    return {tuple(cells) for cells in frame.loc[frame["gives_up"] != "", ["benchmark", "variant"]].to_numpy().tolist()}


def test_a_file_from_before_the_column_gets_it_for_the_built_in_benchmarks(tmp_path):
    old = load(REFERENCE)
    atomics = {("reduce", variant) for variant in ("atomic", "global_atomic", "float_atomic")}
    assert set_apart(old) == {("fence", "independent"), ("conv2d", "winograd"), ("scan", "lookback"), *atomics}
    sums = old[(old["benchmark"] == "reduce") & (old["gives_up"] != "")]
    assert set(sums["op"] + " " + sums["dtype"]) == {"sum f32"}
    dot = [row(benchmark="quantized_matvec", variant="dot"), row(benchmark="vmt", variant="dot")]
    before = load(write(tmp_path / "old.csv", dot, names=["subgroup_size", *dot[0]]))
    assert set_apart(before) == {("quantized_matvec", "dot")} and not set_apart(frame_of(tmp_path, dot))


def test_the_reference_results_say_themselves_what_is_given_up():
    stored = pd.read_csv(paths.ROOT / "results/reference/nvidia-h200/results.csv", usecols=["variant", "gives_up"])
    assert stored.loc[stored["variant"].isin(["independent", "winograd", "float_atomic"]), "gives_up"].notna().all()
