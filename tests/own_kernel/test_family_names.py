"""A user's family may have the name of a built-in one."""

import functools
import importlib
import subprocess
import sys
from unittest import mock

import harness
import numpy as np
import pytest
import real_devices
from harness import cli
from own_shaders import read_rows, write_shader

from uvkbench import family
from uvkbench.kernels import argmax, built_in_family, find_family, scan
from uvkbench.model.family import FAMILIES, name_of, preferred

MINE = """
from uvkbench import Dispatch, Kernel, Output, family

@family(prefers=lambda capabilities, **_: {"local_size": 16})
def FUNCTION(x, local_size=32):
    y = Output(len(x), reference=lambda: x + 1)
    return Kernel(Dispatch("mine.comp", [x, y], local_size=local_size, push=[len(x)]))
"""

SCRIPT = """
import sys
import numpy as np
import uvkbench
import {first}, {second}

x = np.arange(8, dtype=np.float32)
with uvkbench.open_device("lavapipe:8") as device:
    for name in ("argmax", "scan"):
        print(uvkbench.evaluate(device, name, x).tolist() == (x + 1).tolist())
        for kernel in (name, sys.modules["uvkbench.kernels." + name].kernel):
            row = uvkbench.measure(device, kernel, x, budget=0.001)
            print(row["benchmark"], row.status, row["local_size"])
"""

BENCH = """
from uvkbench import random_floats, sweep

@sweep(n=[8], local_size=[8, 32, 256])
def test_argmax(gpu_benchmark, n):
    gpu_benchmark(argmax, random_floats(n))
"""


@pytest.fixture(autouse=True)
def forget_families():
    with mock.patch.dict(FAMILIES):
        yield


@pytest.mark.parametrize("users_first", [True, False])
def test_the_name_means_the_users_family_in_any_import_order(tmp_path, users_first):
    write_shader(tmp_path)
    # One family has the name of its function, and the other that of its module.
    (tmp_path / "mine.py").write_text(MINE.replace("FUNCTION", "argmax"))
    (tmp_path / "scan.py").write_text(MINE.replace("FUNCTION", "kernel"))
    first, second = ["mine, scan", "uvkbench.kernels.argmax, uvkbench.kernels.scan"][:: 1 if users_first else -1]
    (tmp_path / "script.py").write_text(SCRIPT.format(first=first, second=second))
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=harness.environment(), capture_output=True, text=True)
    expected = [line for name in ("argmax", "scan") for line in ("True", f"{name} ok 16", f"{name} ok 128")]
    assert done.stdout.splitlines() == expected, done.stderr


def test_each_benchmark_takes_its_default_from_its_own_family(tmp_path):
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(MINE.replace("FUNCTION", "argmax") + BENCH)
    # This file has the user's family, and no benchmark of that name.
    (tmp_path / "bench_other.py").write_text(
        MINE.replace("FUNCTION", "argmax") + BENCH.replace("test_argmax", "test_other")
    )
    options = ["--device", "lavapipe:8", "--max-time", 0.001, "--axis", "n=8"]

    def defaults(out, *arguments):
        done = cli("run", *arguments, *options, "--out", out, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        rows = [row for row in read_rows(tmp_path / out) if row["benchmark"] == "argmax"]
        return {(row["variant"], row["local_size"]) for row in rows if row["is_default"] == "1"}

    assert defaults("mine", "bench_mine.py") == {("", "32")}
    few = ["--axis", "local_size=32,256", "--axis", "variant=shared,grid"]
    assert defaults("built-in", "argmax", "bench_other.py", *few) == {("grid", "256")}


def test_a_family_defined_again_replaces_the_users_earlier_one():
    def cell(size):
        @family(prefers=lambda capabilities, **_: {"local_size": size})
        def argmax(x, local_size=1):
            raise NotImplementedError

        return argmax

    earlier, later = cell(2), cell(3)
    assert find_family("argmax") is later and built_in_family("argmax") is argmax.kernel
    assert {name_of(one) for one in (earlier, later, argmax.kernel, argmax.subgroup)} == {"argmax"}
    rows = [np.zeros((1024, 4), np.float32)]
    chosen = [preferred(one, rows, {}, real_devices.RDNA)["local_size"] for one in (earlier, later, argmax.kernel)]
    assert chosen == [2, 3, 128]


@pytest.mark.parametrize("name", ["argmax", "scan"])
def test_a_family_made_from_a_built_in_one_is_the_users(name):
    built_in = importlib.import_module(f"uvkbench.kernels.{name}").kernel
    wrapper = family(functools.wraps(built_in)(lambda *arrays, **axes: built_in(*arrays, **axes)))
    assert find_family(name) is wrapper
    declared_again = family(gives_up={"shared": "speed"})(built_in)
    assert find_family(name) is declared_again
    assert built_in_family(name) is built_in is not declared_again


def test_a_built_in_family_is_not_among_the_users():
    assert find_family("scan") is scan.kernel and "scan" not in FAMILIES
    assert find_family("common") is None
