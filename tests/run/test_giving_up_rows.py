"""How a row comes to say what its configuration gives up."""

import csv
import io

import harness
import numpy as np
import pytest
from harness import cli
from own_shaders import read_rows, write_shader

import uvkbench
from uvkbench import family, sweep
from uvkbench.kernels import conv2d, fence, reduce, scan
from uvkbench.model import paths
from uvkbench.model.errors import UsageError
from uvkbench.model.giving_up import given_up

BENCH = """
from uvkbench import *

@family(gives_up={"rough": "accuracy"})
def add(x, variant="plain"):
    y = Output(len(x), reference=lambda: x + 1)
    return Kernel(Dispatch("mine.comp", [x, y], local_size=8, push=[len(x)]))

@sweep(variant=["rough", "plain"], SAID)
def test_mine(gpu_benchmark):
    gpu_benchmark(add, random_floats(8))
"""


def write_bench(folder, said=""):
    write_shader(folder)
    (folder / "bench_mine.py").write_text(BENCH.replace("SAID", said))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("accuracy", "takes a dict from variant to a few words, or a function"),
        ({"fats": "accuracy"}, "names 'fats', which is not a variant"),
        ({"fast": True}, "takes a few words for 'fast'"),
        ({"fast": " "}, "takes a few words for 'fast'"),
        (lambda varient: None, "takes varient, which is not an axis"),
    ],
)
def test_a_misuse_is_refused_when_the_sweep_is_declared(rule, message):
    with pytest.raises(UsageError, match=message):
        sweep(variant=["plain", "fast"], gives_up=rule)


def test_a_misuse_is_refused_when_the_family_is_declared():
    with pytest.raises(UsageError, match="no axis is named variant"):
        family(gives_up={"fast": "accuracy"})(lambda x: None)


@pytest.mark.parametrize(("rule", "message"), [("True", "must return a few words"), ("1 / 0", "ZeroDivisionError")])
def test_a_faulty_function_is_refused_before_anything_is_measured(tmp_path, rule, message):
    write_bench(tmp_path, f"gives_up=lambda variant: {rule}")
    done = cli("run", "bench_mine.py", "--out", "out", cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()


def test_a_sweep_that_says_nothing_takes_the_word_of_the_family(tmp_path):
    write_bench(tmp_path)
    assert cli("run", "bench_mine.py", "--max-time=0.001", "--out", "out", cwd=tmp_path).returncode == 0
    assert [row["gives_up"] for row in read_rows(tmp_path / "out")] == ["accuracy", ""]
    done = cli("tune", "bench_mine.py", "--out", "tuned", cwd=tmp_path)
    assert done.returncode == 2 and "say so with `gives_up=` in its @sweep" in done.stderr


def test_ab_still_compares_them_and_says_what_is_given_up():
    axes = ["--axis=op=boundary", "--axis=steps=2", "--axis=n=8", "--preset=full", "--budget=0.01"]
    done = cli("ab", "fence", *axes, "--between", "variant=dependent,independent", "--csv", "-")
    [pair] = csv.DictReader(io.StringIO(done.stdout))
    assert (pair["a_gives_up"], pair["b_gives_up"]) == ("", "ordering between dispatches") and pair["ratio"]
    assert "B gives up ordering between dispatches" in done.stderr


def test_a_row_of_measure_has_it(lavapipe):
    result = uvkbench.measure(lavapipe, "reduce", np.ones(8, np.float32), variant="atomic", budget=0.001)
    assert result["gives_up"] == "repeatable rounding" and "gives_up" not in result["problem_axes"]


def test_the_built_in_families_and_their_sweeps_agree():
    floats, image, filters = (np.ones(shape, np.float32) for shape in (8, (8, 8, 4), (3, 3, 4, 4)))
    cases = [
        (fence, [], {"op": "boundary", "variant": "independent"}, "ordering between dispatches"),
        (fence, [], {"op": "boundary", "variant": "dependent"}, ""),
        (fence, [], {"op": "barrier", "variant": "independent"}, ""),
        (conv2d, [image, filters], {"variant": "winograd"}, "accuracy and infinities"),
        (conv2d, [image, filters], {"variant": "shared"}, ""),
        (reduce, [floats], {"op": "sum", "variant": "float_atomic"}, "repeatable rounding"),
        (reduce, [floats], {"op": "sum", "variant": "global_atomic"}, "repeatable rounding"),
        (reduce, [floats], {"op": "sum", "variant": "grid"}, ""),
        (scan, [floats], {"variant": "lookback"}, "repeatable rounding"),
        (scan, [floats], {"variant": "subgroup"}, ""),
        (scan, [floats.astype(np.int32)], {"variant": "lookback"}, ""),
        (reduce, [floats], {"op": "max", "variant": "global_atomic"}, ""),
        (reduce, [floats.astype(np.int32)], {"op": "sum", "variant": "global_atomic"}, ""),
    ]
    for module, arrays, axes, words in cases:
        [benchmark] = harness.benchmarks_in(paths.BENCHMARKS / f"bench_{module.__name__.rpartition('.')[2]}.py")
        dtype = {"dtype": uvkbench.dtype_name(arrays[0].dtype)} if arrays else {}
        assert module.kernel(*arrays, **axes).gives_up == given_up(benchmark.sweep.gives_up, axes | dtype) == words
