"""Results that were stored once must open in every later release. Never regenerate these folders."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
from harness import cli

import uvkbench
from uvkbench.engine.plan import benchmarks
from uvkbench.model import paths
from uvkbench.report.ranking import portable_picks, rank
from uvkbench.results.schema import SCHEMA_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


def test_every_format_has_a_fixture():
    assert {path.name for path in FIXTURES.iterdir()} == {f"schema-{v}" for v in range(1, SCHEMA_VERSION + 1)}


def test_the_first_format_opens_whole():
    rows = uvkbench.load(FIXTURES / "schema-1")
    assert rows["status"].tolist() == ["ok", "ok", "unsupported", "ok", "ok"] * 2
    assert rows["median_us"].dropna().tolist()[:4] == [181.368, 114.129, 411.749, 808.786]
    assert rows["subgroup_size_reported"].tolist() == [4] * 5 + [8] * 5
    assert set(rows["label"]) == {'=first, "format"'}
    assert (rows["dispatches"][4], rows["step_ns"][4]) == (16, 50549.1)
    assert len(json.loads((FIXTURES / "schema-1/benchmark-1.json").read_text())["benchmarks"]) == 4
    assert "Portable pick" in cli("report", FIXTURES / "schema-1").stdout
    assert cli("compare", FIXTURES / "schema-1", FIXTURES / "schema-1").returncode == 0


def test_the_first_format_keeps_every_stored_time():
    stored = pd.read_csv(FIXTURES / "schema-1/results.csv")
    times = ["median_us", "min_us", "ci_low_us", "ci_high_us"]
    pd.testing.assert_frame_equal(uvkbench.load(FIXTURES / "schema-1")[times], stored[times])


def test_the_first_format_is_ranked_with_the_columns_that_the_manual_reads():
    frame = uvkbench.load(FIXTURES / "schema-1")
    ranked = rank(frame)
    assert {*frame, "problem", "target", "configuration", "slowdown", "best", "tied", "verdict"} <= {*ranked}
    picks = portable_picks(ranked)
    assert {"benchmark", "problem", "configuration", "worst_slowdown", "worst_target", "verdict"} <= {*picks}
    assert (len(ranked), len(picks)) == (10, 3)


def test_the_first_formats_full_preset_opens_whole_and_compares_with_todays(tmp_path):
    old = FIXTURES / "schema-1/nvidia-h200"
    assert uvkbench.load(old)["median_us"].count() == 1025
    cli("compare", old, paths.ROOT / "results/reference/nvidia-h200", "--csv", tmp_path / "pairs.csv")
    pairs = pd.read_csv(tmp_path / "pairs.csv").dropna(subset="old_us")
    assert len(pairs) == pairs["ratio"].count() == 1025


def test_the_reference_results_hold_no_failure():
    rows = uvkbench.load(*(paths.ROOT / "results/reference").iterdir())
    assert set(rows["benchmark"]) <= set(benchmarks.built_in()) and set(rows["status"]) == {"ok"}


def test_the_manual_has_a_page_per_family_and_no_broken_link():
    assert {page.stem for page in (paths.ROOT / "docs/benchmarks").iterdir()} == set(benchmarks.built_in())
    for page in [paths.ROOT / "README.md", *(paths.ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                    page.name
                )


def test_the_manuals_tables_are_those_of_the_reference_results():
    done = subprocess.run(
        [sys.executable, paths.ROOT / "scripts/figures.py", "--check"], capture_output=True, text=True
    )
    assert not done.returncode, done.stdout + done.stderr
