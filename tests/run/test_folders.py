"""A folder of benchmarks as a target, and outputs that are private."""

import re

import pytest
import without_summary
from harness import cli
from own_shaders import read_rows, write_shader

from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.model.errors import UsageError

BENCHMARK = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output

def test_{name}(gpu_benchmark):
    x = np.full(70, 31337.25, "f4")
    y = Output(70, reference=lambda: x + {added}, private=True)
    gpu_benchmark(Kernel(Dispatch("mine.comp", [x, y], groups=5, local_size=16, push=[70])))
"""
QUICKLY = "--device", "lavapipe:4", "--max-time", 0.001


def write_folder(folder, **added):
    """A benchmark is right if 1 is added."""
    folder.mkdir()
    write_shader(folder)
    (folder / "bench_helpers.py").write_text("SIZE = 70\n")
    for name, number in added.items():
        (folder / f"bench_{name}.py").write_text(BENCHMARK.format(name=name, added=number))


def test_run_takes_every_benchmark_and_keeps_no_private_value(tmp_path):
    write_folder(tmp_path / "my é.py", right=1, off=2)
    done = cli("run", "my é.py", *QUICKLY, "--out", "run", cwd=tmp_path)
    off, right = read_rows(tmp_path / "run")
    assert (done.returncode, off["status"], right["status"]) == (1, "wrong", "ok")
    assert off["reason"].startswith("70 of 70 elements differ") and off["error_map"].startswith("shape=70 ")
    assert not (tmp_path / "run/wrong").exists()
    for text in done.stdout, done.stderr, *(file.read_text() for file in (tmp_path / "run").iterdir()):
        assert not re.search(r"3133[789]\.2", text)


def test_ab_pairs_two_folders_by_benchmark(tmp_path):
    write_folder(tmp_path / "old", both=1, gone=1)
    write_folder(tmp_path / "new", both=1, fresh=1)
    done = cli("ab", "new", "--against", "old", *QUICKLY, cwd=tmp_path)
    assert re.search("fresh: .*A has no such case", done.stdout) and re.search("gone: .*B has no such", done.stdout)
    assert re.search("^both: .*both have the same SPIR-V", done.stdout, re.MULTILINE)


def test_a_folder_that_cannot_be_run_is_refused(tmp_path):
    for name in "helpers", "a::b":
        write_folder(tmp_path / name)
    for name, complaint in (("", r"has no bench_\*\.py"), ("helpers::test_x", "with -k"), ("a::b", "rename")):
        with pytest.raises(UsageError, match=complaint):
            Wanted.parse([str(tmp_path / name)])
    assert "no bench_*.py in helpers has a function" in cli("list", tmp_path / "helpers").stderr


def test_a_folder_may_have_the_name_of_one_of_pythons_modules(tmp_path):
    write_folder(tmp_path / "random", right=1)
    file = tmp_path / "random/bench_right.py"
    file.write_text(f"from random import choice\n{file.read_text()}")
    assert without_summary.cli("run", "random", *QUICKLY, "--out", "run", cwd=tmp_path).returncode == 0
