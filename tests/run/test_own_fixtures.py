"""A benchmark file may use pytest's fixtures, parameters and marks."""

import harness
import pytest
import without_summary
from own_shaders import read_rows, write_shader

BENCH = """
import shutil, tempfile
from pathlib import Path
import numpy as np
import pytest
from uvkbench import *

SHARED = np.zeros(40, np.float32)

def add(shader, x, local_size, **more):
    y = Output(len(x), reference=lambda: x + 1)
    groups = ceil_div(len(x), local_size)
    return Kernel(Dispatch(shader, [x, y], groups=groups, local_size=local_size, push=[len(x)]), **more)

@pytest.fixture
def short_lived_shader():
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copy(Path(__file__).with_name("mine.comp"), folder)

@pytest.fixture(scope="module", params=[40, 41])
def size(request):
    return request.param

@sweep(local_size=[8, 16])
def test_own_fixtures(gpu_benchmark, short_lived_shader, size, local_size):
    def edge_cases():
        return [add(short_lived_shader, random_floats(3), local_size)]
    gpu_benchmark(add(short_lived_shader, random_floats(size), local_size, edge_cases=edge_cases))

@pytest.mark.parametrize("local_size", [8, 16])
def test_one_array_for_every_case(gpu_benchmark, local_size):
    SHARED[:] = local_size
    gpu_benchmark(add("mine.comp", SHARED, local_size))
    SHARED[:] = -1

@sweep(n=[7], dtype=["f32"], local_size=[8])
def test_our_fixtures(gpu_benchmark, gpu_input, gpu_capabilities, uvk_case):
    assert (uvk_case["device"], uvk_case["n"], gpu_input.shape) == (gpu_capabilities.name, 7, (7,))
    gpu_benchmark(add("mine.comp", gpu_input, 8))

@pytest.mark.skip(reason="not today")
def test_marked_to_skip(gpu_benchmark):
    raise AssertionError
"""


@pytest.mark.parametrize("way", ["run", "tune", "pytest"])
def test_a_file_with_its_own_fixtures_runs_every_way(tmp_path, way):
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(BENCH.partition("@pytest.mark.skip")[0] if way == "tune" else BENCH)
    if way == "pytest":
        done = harness.plain_pytest("--uvk-out=out", "--uvk-max-time=0.001", cwd=tmp_path)
    else:
        done = without_summary.cli(way, "bench_mine.py", "--out=out", "--max-time=0.001", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = sorted((row["status"], row["backend"], row["reason"]) for row in read_rows(tmp_path / "out"))
    assert outcomes[:7] == [("ok", "kompute", "")] * 7
    assert [(status, reason) for status, _, reason in outcomes[7:]] == [("unsupported", "not today")] * (way != "tune")
