"""Programs that follow the manual of release 0.1 must keep working. Change one only with an upgrade step."""

import inspect
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import cli

import uvkbench
from uvkbench.cli import _parse
from uvkbench.kernels import argmax
from uvkbench.kernels.quantized_matvec import operands
from uvkbench.report.ranking import portable_picks, rank

KEYWORDS = {
    "Dispatch": "shader buffers groups local_size constants push barrier loop_iterations usual_iterations defines "
    "include_dirs entry vulkan compiler_flags preamble folder",
    "Indirect": "buffer offset",
    "Input": "array host_visible",
    "Output": "shape dtype reference rtol atol check initial",
    "Scratch": "shape dtype fill",
    "Expected": "values error prefix",
    "Texture": "filter address",
    "Sampler": "filter address",
    "Copy": "source target",
    "Fill": "target word",
    "Kernel": "bytes_moved operations dependent_steps edge_cases metrics result timer clock_readings problem peak_of",
    "sweep": "quick full tunable describe where",
    "by_device": "software mobile desktop",
    "family": "prefers",
    "random_floats": "shape seed",
    "random_array": "shape dtype seed",
    "measure": "backend timer clocks budget",
    "ab": "threshold",
}

COMMANDS = """
run argmax reduce --preset full --out before --device 0 --device adb://
run bench_blur.py::test_blur -k 'not f16' --axis n=2**20,1000003 --input x.npy --label a --max-time 1 --timeout 9
run --resume --out before --backend vulkan --timer submit --clocks as-is
tune bench_rms.py --device all --budget 60 --header rms_tuned.glsl
ab argmax --axis n=2**16 --axis local_size=64 --between variant=shared,subgroup --csv ab.csv
ab bench_blur.py --against origin/main --threshold 2 --markdown ab.md
check scan --axis subgroup_size=32,128 --axis n=5003
inspect matmul --device mesa:tgl --axis dtype=f32 --axis variant=tiled --axis local_size=16,64
report results/desktop results/phone laptop.csv --html report.html
compare results/before results/after --threshold 3 --markdown comment.md
compare --old before-1 before-2 --new after-1 after-2
new blur --from blur.comp
doctor --device adb://
devices
list
"""

SHADER = """#version 450
#include "wg_reduce.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint UNROLL = 1u;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Arguments { uint n; float scale; };

void main() {
    float sum = 0.0;
    for (uint base = gl_LocalInvocationIndex; base < n; base += UNROLL * gl_WorkGroupSize.x)
        for (uint i = base; i < min(n, base + UNROLL * gl_WorkGroupSize.x); i += gl_WorkGroupSize.x)
            sum += x[gl_WorkGroupID.x * n + i];
    sum = wg_sum(sum);
    if (gl_LocalInvocationIndex == 0u) y[gl_WorkGroupID.x] += scale * sum;
}
"""

BENCHMARK = """
import numpy as np
from uvkbench import (
    Dispatch, Expected, Kernel, Output, Unsupported, by_device, family, per_problem, powers_of_two, random_floats, sweep
)


@per_problem
def sums(x):
    return x.sum(axis=-1, dtype=np.float64)


@family
def row_sums(x, local_size=64, unroll=1):
    if unroll > 4:
        raise Unsupported("too long")
    rows, n = x.shape
    start = random_floats(rows, seed=2)
    y = Output(rows, initial=start, reference=lambda: Expected(start + 2 * sums(x), 1e-5 * sums(np.abs(x))))
    dispatch = Dispatch(
        "sums.comp", {"X": x, "Y": y}, groups=rows, local_size=local_size, constants={"UNROLL": unroll},
        push={"n": n, "scale": 2.0},
    )
    return Kernel(dispatch, bytes_moved=x.nbytes, metrics=lambda read: {"outputs": read(y).size})


@sweep(
    rows=[3],
    n=by_device(software=[1001], mobile=[4099], desktop=[65537]),
    local_size=powers_of_two(5, 6),
    unroll=[2, 8],
    tunable=["unroll"],
    where=lambda local_size, unroll: local_size * unroll < 512,
)
def test_sums(gpu_benchmark, gpu_input):
    gpu_benchmark(row_sums, gpu_input)
"""


@pytest.mark.parametrize("name", KEYWORDS)
def test_each_documented_keyword_is_still_taken(name):
    assert set(KEYWORDS[name].split()) <= set(inspect.signature(getattr(uvkbench, name)).parameters)


def test_each_documented_command_is_still_understood():
    for words in map(shlex.split, COMMANDS.strip().splitlines()):
        assert _parse(words).command == words[0]


def test_a_benchmark_file_runs_and_its_results_are_ranked_beside_that_releases(tmp_path):
    (tmp_path / "sums.comp").write_text(SHADER)
    (tmp_path / "bench_sums.py").write_text(BENCHMARK)
    done = cli("run", "bench_sums.py", "--device", "lavapipe:8", "--max-time", 0.01, "--out", "new", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = uvkbench.load(tmp_path / "new").sort_values(["unroll", "local_size"])
    assert rows["status"].tolist() == ["ok", "ok", "unsupported"]
    assert rows["outputs"].dropna().tolist() == [3, 3]

    old = shutil.copy(Path(__file__).parent / "fixtures/schema-1/results.csv", tmp_path / "from-phone.csv")
    ranked = rank(uvkbench.load(tmp_path / "new", old))
    best = ranked[ranked.best][["benchmark", "problem", "target", "configuration", "median_us"]]
    assert "sums" in set(best["benchmark"]) and best["median_us"].notna().all()
    assert set(portable_picks(ranked)["benchmark"]) == {"argmax", "overhead", "sums"}


def test_a_script_measures_evaluates_and_compares(lavapipe):
    x = uvkbench.random_array(2**10)
    assert uvkbench.evaluate(lavapipe, "argmax", x) == np.argmax(x)
    result = uvkbench.measure(lavapipe, "argmax", x, variant="subgroup", local_size=64, budget=0.01)
    assert pd.DataFrame([result])[["local_size", "status"]].to_numpy().tolist() == [[64, "ok"]]
    assert (result.status, result.reason) == ("ok", "")
    assert result.ci_low_us <= result.median_us <= result.ci_high_us and len(result.samples_us)
    found = uvkbench.ab(lavapipe, argmax.shared(x), argmax.subgroup(x), threshold=0.01, budget=0.01)
    assert found.verdict in ("faster", "slower", "same", "inconclusive")
    assert uvkbench.evaluate(lavapipe, "quantized_matvec", *operands(8, 64, "q4_0")).shape == (8,)
