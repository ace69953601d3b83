"""Programs written against commit 049fd13 keep working. Never record the files beside this one again."""

import json
import subprocess
import sys
from pathlib import Path

import harness
import numpy as np
import pytest
import surface
from own_shaders import read_rows, write_shader

import uvkbench
from uvkbench.report.ranking import portable_picks, rank, subgroup_gains

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())
# Defaults that choose how the same result is computed, and now give a single pass.
RETUNED = {f"uvkbench.kernels.{family}:kernel": ("variant", "loads", "order") for family in ("scan", "compact")}


@pytest.mark.parametrize("name", RELEASED["callables"])
def test_every_released_call_still_binds(name):
    then, now = RELEASED["callables"][name], surface.parameters(surface.resolve(name))
    if name in RETUNED:
        then, now = ([[*one[:2], None] if one[0] in RETUNED[name] else one for one in side] for side in (then, now))
    by_name = {one[0]: one for one in now}
    assert [by_name.get(one[0]) for one in then] == then
    positional = [one for one in then if one[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(positional)] == positional
    assert all(len(one) == 3 or one[1].startswith("VAR_") for one in now if one not in then)
    assert not name.startswith("uvkbench:") or name.partition(":")[2] in uvkbench.__all__


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_released_flag_is_still_there(command):
    assert set(RELEASED["flags"][command]) <= set(surface.flags("uvkbench", command))


def test_every_released_pytest_option_is_still_there():
    assert set(RELEASED["pytest"]) <= set(surface.flags("pytest"))


def test_failures_keep_their_base_classes():
    assert issubclass(uvkbench.ShaderError, ValueError) and issubclass(uvkbench.DeviceError, RuntimeError)


def test_the_ranking_keeps_its_rows_and_columns():
    frame = uvkbench.load(Path(__file__).parents[1] / "fixtures/schema-1")
    ranked = rank(frame)
    added = ["conditions", "problem", "configuration", "lanes", "source_row", "target", "question", "contest"]
    assert {*frame, *added, "problem_but_n", "unpinned", "other_tunables", "slowdown", "best", "tied"} <= {*ranked}
    picks = portable_picks(ranked)
    assert list(picks)[:11] == [
        *("question", "benchmark", "conditions", "problem", "configuration", "worst_slowdown", "worst_target"),
        *("targets", "left_out", "partly_pinned", "noisy"),
    ]
    assert (len(ranked), len(picks)) == (10, 3)
    assert {"plain_configuration", "plain_us", "gain", "gain_is_clear"} <= {*subgroup_gains(ranked)}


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

@sweep(local_size=[8, 16, 32])
def test_own_fixtures(gpu_benchmark, short_lived_shader, size, local_size):
    def edge_cases():
        return [add(short_lived_shader, random_floats(3), local_size)]
    gpu_benchmark(add(short_lived_shader, random_floats(size), local_size, edge_cases=edge_cases))

@pytest.mark.parametrize("local_size", [8, 16, 32])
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
def test_a_released_benchmark_file_runs_unchanged(tmp_path, way):
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(BENCH.partition("@pytest.mark.skip")[0] if way == "tune" else BENCH)
    command = [sys.executable, "-m", "pytest", "--uvk-out=out"]
    command = command if way == "pytest" else harness.command(way, "bench_mine.py", "--out=out")
    done = subprocess.run(command, cwd=tmp_path, env=harness.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = sorted((row["status"], row["backend"], row["reason"]) for row in read_rows(tmp_path / "out"))
    assert outcomes[:10] == [("ok", "kompute", "")] * 10
    assert [(status, reason) for status, _, reason in outcomes[10:]] == [("unsupported", "not today")] * (way != "tune")


def test_the_manuals_script_runs_unchanged():
    with uvkbench.open_device("lavapipe:8") as device:
        x = np.array([3, 9, 9, 1], np.float32)
        assert uvkbench.evaluate(device, "argmax", x, variant="subgroup", local_size=64) == 1
        assert (device.name, device.capabilities.subgroup_size) == (device.capabilities.name, 8)


def test_a_timeout_of_years_and_a_constant_given_twice_are_still_taken(tmp_path):
    x, y = np.arange(8, dtype=np.float32), uvkbench.Output(8)
    dispatch = uvkbench.Dispatch(write_shader(tmp_path), [x, y], local_size=8, constants={"OFFSET": 5, 1: 7}, push=[8])
    with uvkbench.open_device("lavapipe:8", timeout=1e9) as device:
        assert np.array_equal(uvkbench.evaluate(device, uvkbench.Kernel(dispatch)), x + 7)


@pytest.mark.parametrize("name", ["scan", "compact"])
def test_a_large_workgroup_still_scans_where_a_look_back_would_be_refused(driver, name):
    x = np.ones(2**21, np.int32)
    result = uvkbench.evaluate(driver("lavapipe4"), name, x, local_size=1024)
    assert np.array_equal(result, np.cumsum(x) if name == "scan" else x)
