"""The arrays of a wrong output, in a Result and under `wrong/`."""

import re

import numpy as np
import pytest
from harness import cli
from own_shaders import adding, write_shader
from several_passes import adding_three

import uvkbench
from uvkbench import measure, random_floats
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results import wrong_files

BENCHMARK = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(local_size=[16, 32, 64, 10], subgroup_size=[None, 4])
def test_add(gpu_benchmark, local_size):
    x = np.arange(700, dtype="f4").reshape(100, 7)
    y = Output(x.shape, reference=lambda: x + 1)
    gpu_benchmark(Kernel(Dispatch("mine.comp", [x, y], groups=700 // local_size, local_size=local_size, push=[700])))
"""


def test_a_result_has_what_was_got_and_expected(device, tmp_path):
    x, shader = random_floats(100), write_shader(tmp_path)
    result = measure(device, adding(shader, x, offset=2))
    assert np.array_equal(result.got, x + 2) and np.array_equal(result.expected, x + 1)
    assert result["error_map"].startswith("shape=100 ") and "wrong/" not in result.reason
    right = measure(device, adding(shader, x), budget=0.01)
    assert (right.got, right.expected, right["error_map"]) == (None, None, None)


def test_a_check_function_leaves_only_what_was_got(lavapipe, tmp_path):
    x = random_floats(100)
    result = measure(lavapipe, adding(write_shader(tmp_path), x, reference=None, check=lambda _: "not sorted"))
    assert (result.reason, result.expected) == ("not sorted", None) and np.array_equal(result.got, x + 1)


def test_the_pass_that_writes_it_last_is_named(lavapipe, tmp_path):
    kernel = adding_three(write_shader(tmp_path))
    kernel.steps[-1].groups = 15
    assert measure(lavapipe, kernel).reason.endswith("They were never written. Pass mine 2 writes it last")


@pytest.mark.parametrize("command", ["run", "tune"])
def test_each_reason_names_its_file_and_equal_outputs_share_one(tmp_path, command):
    write_shader(tmp_path)
    (tmp_path / "bench_add.py").write_text(BENCHMARK)
    done = cli(command, "bench_add.py", "--device", "lavapipe:4", "--max-time=0.001", "--out=run", cwd=tmp_path)
    wrong = uvkbench.load(tmp_path / "run").query("status == 'wrong'")
    assert (done.returncode, len(wrong), len(list((tmp_path / "run/wrong").iterdir()))) == (1, 6, 3)
    for row in wrong.itertuples():
        [name] = re.findall(r"wrong/\w+\.npz", row.reason)
        assert name in done.stdout and row.error_map.startswith("shape=100x7 ")
        with np.load(tmp_path / "run" / name) as saved:
            assert np.array_equal(saved["expected"], np.arange(1, 701).reshape(100, 7))
            assert np.count_nonzero(saved["got"] != saved["expected"]) == 700 % row.local_size


def test_the_folder_has_a_limit_that_holds_after_a_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(wrong_files, "MOST_BYTES", 20 << 10)
    remarks = []
    for value in (1, 2, 3, 1):
        files, output = wrong_files.WrongFiles(tmp_path), WrongOutput.of(np.full(1000, value))
        files.save(output)
        remarks.append(files.remark(output.name))
    assert remarks[2] == ". Its arrays are not saved: wrong/ is limited to 20 KiB" and remarks[3] == remarks[0]
    assert len(list(tmp_path.glob("wrong/*"))) == 2 and all(re.fullmatch(wrong_files.REMARK, one) for one in remarks)


def test_a_file_in_the_folders_place_is_left_alone(tmp_path):
    (tmp_path / "wrong").write_text("mine")
    files, output = wrong_files.WrongFiles(tmp_path), WrongOutput.of(np.zeros(4))
    files.save(output)
    assert "cannot be written" in files.remark(output.name) and (tmp_path / "wrong").read_text() == "mine"
