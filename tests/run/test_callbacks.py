"""A user's `check` and `metrics` are called after their test has returned, and must still find its fixtures."""

import subprocess
import sys

import harness
import numpy as np
import pandas as pd
import pytest
from harness import cli
from own_shaders import write_shader

import uvkbench
from uvkbench.engine.callbacks import state_of

BENCH = """
import sqlite3
import pytest
from uvkbench import Dispatch, Kernel, Output, ceil_div, random_floats, sweep

X = random_floats(100)

def add(local_size, check, count=100, **more):
    y = Output(100, check=check)
    groups = ceil_div(100, local_size)
    return Kernel(Dispatch("mine.comp", [X, y], groups=groups, local_size=local_size, push=[count]), **more)

@pytest.fixture
def expected():
    arrays = [X + 1]
    yield arrays
    arrays.clear()

@pytest.fixture
def database(request):
    connection = sqlite3.connect(":memory:")
    request.addfinalizer(connection.close)
    return connection

@pytest.fixture
def plain():
    with open("calls", "a") as calls:
        calls.write("x")

@sweep(local_size=[16, 32])
def test_drops_its_tail(gpu_benchmark, expected, local_size):
    gpu_benchmark(add(local_size, lambda y: next(("differs" for one in expected if (one != y).any()), None), 99))

class TestRight:
    def setup_method(self):
        self.seven = 7

    def teardown_method(self):
        del self.seven

    @pytest.mark.parametrize("local_size", [16, 32])
    def test_right(self, gpu_benchmark, database, local_size):
        number = lambda: database.execute("select ?", [self.seven]).fetchone()[0]
        gpu_benchmark(add(local_size, lambda y: number() and None, metrics=lambda read: {"seven": number()}))

@sweep(local_size=[16, 32])
def test_no_teardown(gpu_benchmark, plain, local_size):
    gpu_benchmark(add(local_size, lambda y: None))

@pytest.fixture(scope="module")
def refilled():
    return X.copy()

@sweep(local_size=[16, 32])
def test_shares_an_array(gpu_benchmark, refilled, local_size):
    refilled[:] = X + (local_size == 32)
    gpu_benchmark(add(local_size, lambda y: "differs" if (y != refilled + (local_size == 16)).any() else None))

@sweep(local_size=[16, 32])
def test_gives_up(gpu_benchmark, local_size):
    fail = lambda _: pytest.fail("not today")
    gpu_benchmark(add(local_size, fail) if local_size == 16 else add(local_size, lambda y: None, metrics=fail))
"""
STATUSES = {"drops_its_tail": {"wrong"}, "right": {"ok"}, "no_teardown": {"ok"}, "gives_up": {"error"}}
STATUSES["shares_an_array"] = {"ok"}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(BENCH)


@pytest.mark.parametrize(("command", "devices"), [("run", 1), ("run", 2), ("tune", 1), ("pytest", 1)])
def test_every_way_in_gives_each_case_its_true_status(tmp_path, command, devices):
    if command == "pytest":
        arguments = [sys.executable, "-m", "pytest", "bench_mine.py", "--uvk-out", "out"]
        done = subprocess.run(arguments, env=harness.environment(), capture_output=True, text=True)
        assert "4 failed, 6 passed" in done.stdout, done.stdout
    else:
        cli(command, "bench_mine.py", *["--device=lavapipe:4", "--device=lavapipe:8"][:devices], "--out", "out")
    rows = uvkbench.load("out")
    assert len(rows) == 10 * devices
    assert rows.groupby("benchmark")["status"].agg(set).to_dict() == STATUSES
    assert set(rows["seven"][rows["benchmark"] == "right"]) == {7}
    assert set(rows["backend"]) == {"kompute"}
    assert rows["reason"][rows["status"] == "error"].str.match(r"bench_mine.py:\d+: .*not today").all()
    assert (tmp_path / "calls").read_text() == "xx" * devices


def test_ab_does_too():
    cli("ab", "bench_mine.py", "--between", "local_size=16,32", "--budget", 0.01, "--csv", "ab.csv")
    rows = pd.read_csv("ab.csv").set_index("benchmark")
    found = {name.split()[0]: set(row) for name, row in rows[["a_status", "b_status"]].iterrows()}
    # It takes no metrics.
    assert found == {**STATUSES, "gives_up": {"error", "ok"}}


TIMES = np.array(["2026-01-01"], "datetime64[D]")


def test_a_functions_state_holds_the_globals_of_its_generators():
    def check():
        return any(TIMES[0] > day for day in ())

    before = state_of([check])
    assert state_of([check]) == before
    TIMES[0] += 1
    assert state_of([check]) != before
