"""The random shapes on which benchmarks/peers compares the defaults with CUDA libraries, which need a GPU to run."""

import importlib
import math

import pandas as pd
import pytest

from uvkbench.model import paths


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.syspath_prepend(paths.BENCHMARKS / "peers")
    return importlib.import_module


def test_a_seed_gives_the_same_shapes_whatever_else_is_drawn(peers):
    draw = peers("shapes").draw
    alone = list(draw(5, 3, ["softmax"]))
    assert alone == [shape for shape in draw(5, 9) if shape.group == "softmax"][:3]
    assert alone != list(draw(6, 3, ["softmax"]))


def test_sizes_span_their_ranges_and_are_both_odd_and_even(peers):
    table = pd.DataFrame({"group": shape.group, **shape.problem} for shape in peers("shapes").draw(0, 400))
    ranges = [("reduce", "n", 2**10, 2**27), ("softmax", "n", 8, 2**18), ("matmul f16", "m", 1, 8192)]
    ranges += [("mmt", "k", 64, 16384), ("conv2d f32", "height", 7, 258)]
    for group, axis, low, high in ranges:
        sizes = table[table["group"] == group][axis]
        assert low <= sizes.min() < 1.5 * low and high / 1.5 < sizes.max() <= high
        assert set(sizes % 2) == {0, 1}
    assert (table["rows"] * table["n"])[table["group"] == "topk"].between(2**11, 2**26).all()


def test_the_smallest_drawn_problem_of_each_kind_is_measured(peers, driver):
    shapes, drawn = peers("shapes"), peers("drawn")
    for benchmark in ("sort", "topk", "conv2d"):
        found = shapes.draw(0, 50, [benchmark])
        shape = min(found, key=lambda one: math.prod(size for size in one.problem.values() if isinstance(size, int)))
        assert drawn.ours(driver("lavapipe4"), shape)["ours_us"] > 0


def test_the_summary_hides_no_failure(peers):
    ratios = {"group": ["a", "a", "b", "b"], "problem": list("wxyz"), "speed_ratio": [4, 0.25, 2, math.nan]}
    lines = peers("drawn").summary(pd.DataFrame(ratios)).set_index("group")
    assert lines.loc["a"].tolist() == [2, 1, 0.25, "x"]
    assert lines["worst_problem"]["all"] == "z"
    assert lines["geometric_mean"][["b", "all"]].isna().all()


@pytest.mark.parametrize(("script", "option"), [("drawn", "--csv"), ("drawn", "--summary"), ("compare", "--csv")])
def test_a_file_that_cannot_be_made_is_refused_before_measuring(peers, script, option, tmp_path, monkeypatch, capsys):
    for path in (tmp_path, tmp_path / "missing" / "table.csv"):
        monkeypatch.setattr("sys.argv", [script, option, str(path)])
        with pytest.raises(SystemExit, match="2"):
            peers(script).main()
        assert f"{path} must name a file in a folder that exists" in capsys.readouterr().err


def test_the_manual_is_made_from_the_summary_that_the_script_writes(peers, tmp_path, monkeypatch):
    drawn = peers("drawn")
    ratios = pd.DataFrame({"group": "a", "problem": ["x", "y"], "speed_ratio": [8, 0.5], "device": "card"})
    monkeypatch.setattr(drawn, "compare", lambda shapes: ratios)
    monkeypatch.setattr("sys.argv", ["drawn", "--summary", str(tmp_path / "drawn-summary.csv")])
    assert drawn.main() == 0
    monkeypatch.syspath_prepend(paths.ROOT / "scripts")
    monkeypatch.setattr(figures := peers("figures"), "REFERENCE", tmp_path)
    assert figures.drawn_cells()[2:] == [["a", "2", "2.00", "0.50", "`y`"], ["**all**", "2", "2.00", "0.50", ""]]
