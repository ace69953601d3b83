import json

import harness
import numpy as np
import pytest

import uvkbench
from uvkbench.model import paths

ARGMAX = paths.BENCHMARKS / "bench_argmax.py"


def plain_pytest(folder, *arguments):
    return harness.plain_pytest("-p", "no:cacheprovider", "--uvk-max-time=0.001", *arguments, cwd=folder)


def assert_device_durations(saved, rows):
    entries = [entry for entry in json.loads(saved.read_text())["benchmarks"] if entry["name"] != "test_unrelated"]
    np.testing.assert_allclose([entry["stats"]["median"] * 1e6 for entry in entries], rows["median_us"], rtol=1e-5)
    assert [entry["stats"]["rounds"] for entry in entries] == rows["samples"].tolist()
    return entries


def test_selection_json_and_comparison(tmp_path):
    chosen = [ARGMAX, "-k", "4096 and grid", "--uvk-axis", "local_size=16,32", "--benchmark-only"]
    first = plain_pytest(tmp_path, *chosen, "--benchmark-json", "saved.json", "--benchmark-save", "first")
    assert first.returncode == 0, first.stdout
    [folder] = (tmp_path / "results").iterdir()
    assert len(assert_device_durations(tmp_path / "saved.json", uvkbench.load(folder))) == 2
    second = plain_pytest(tmp_path, *chosen, "--benchmark-compare")
    assert (second.stdout.count("(NOW)"), second.stdout.count("(0001_first)")) == (2, 2)


MARKED = """
import pytest
from uvkbench import random_array
from uvkbench.kernels import argmax

@pytest.mark.benchmark(group="mine")
@pytest.mark.parametrize("n", [10, 20])
def test_marked(gpu_benchmark, n):
    gpu_benchmark(argmax.loop(random_array(n)))

def test_unrelated(benchmark):
    assert benchmark.pedantic(sum, ([1, 2],)) == 3
"""


def test_a_tests_own_marker_does_not_bring_wall_time_back(tmp_path):
    (tmp_path / "test_marked.py").write_text(MARKED)
    done = plain_pytest(tmp_path, "--benchmark-json=saved.json", "--uvk-out=out")
    assert done.returncode == 0 and "3 passed" in done.stdout, done.stdout
    entries = assert_device_durations(tmp_path / "saved.json", uvkbench.load(tmp_path / "out"))
    assert {entry["group"] for entry in entries} == {"mine"}


UNPLUGGED = """
from uvkbench import sweep
from uvkbench.device.client import DeviceGone

@sweep(n=[1, 2])
def test_unplugged(gpu_benchmark, n):
    raise DeviceGone("the cable is out")
"""


def test_the_cases_after_the_loss_of_a_device_fail_without_a_call(tmp_path):
    (tmp_path / "test_unplugged.py").write_text(UNPLUGGED)
    done = plain_pytest(tmp_path)
    assert done.returncode == 1 and "2 failed" in done.stdout and "the device is gone" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--uvk-axis", "colour=red"], "unknown axis"),
        (["--uvk-device", "Voodoo"], "unknown device"),
        (["-n", 1], "xdist"),
    ],
)
def test_refusals(tmp_path, arguments, message):
    done = plain_pytest(tmp_path, ARGMAX, *arguments)
    assert done.returncode == (1 if message == "xdist" else 2)
    assert "crashed" not in done.stdout
    assert message in done.stdout + done.stderr and "Traceback" not in done.stdout + done.stderr
    assert not (tmp_path / "results").exists()


def test_a_parameter_cannot_take_a_columns_name(tmp_path):
    (tmp_path / "test_marked.py").write_text(MARKED.replace('"n"', '"input"').replace(", n)", ", input)"))
    done = plain_pytest(tmp_path)
    assert done.returncode == 2 and "cannot be named input" in done.stdout + done.stderr


def test_an_unrelated_suite_pays_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys, psutil\n"
        "def test_it():\n"
        "    assert 'uvkbench.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'vulkan', 'kp', 'uvkbench.device'} & sys.modules.keys()\n"
        "    assert not psutil.Process().children()\n"
    )
    done = harness.plain_pytest(cwd=tmp_path, fresh=True)
    assert done.returncode == 0, done.stdout
    assert not (tmp_path / "results").exists()
