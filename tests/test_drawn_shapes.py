"""The shapes on which defaults are compared with their CUDA peers. The peers themselves need a GPU."""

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


def test_shapes_span_their_ranges_in_either_parity(peers):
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
