"""A user's `reference`, `check`, `edge_cases` and `metrics` run only while their own function's call is open."""

import harness
import pandas as pd
import pytest
from harness import cli
from own_shaders import write_shader
from without_summary import skip_the_summary

import uvkbench
from uvkbench.cli import main
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.race.stopping import Rule

BENCH = """
import os, pathlib, sqlite3, tempfile
from unittest import mock
import numpy as np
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

class Wanted:
    offset = 0

def by_the_class(y):
    return None if (y == X + Wanted.offset).all() else "differs"

def by_the_environment(y):
    return None if (y == X + int(os.environ["OFFSET"])).all() else "differs"

def adding(offset, local_size, check):
    y, groups = Output(100, check=check), ceil_div(100, local_size)
    dispatch = Dispatch("mine.comp", [X, y], groups=groups, local_size=local_size, push=[100], constants={1: offset})
    return Kernel(dispatch)

@sweep(local_size=[16, 32])
def test_class_state(gpu_benchmark, local_size):
    Wanted.offset = local_size
    gpu_benchmark(adding(float(local_size), local_size, by_the_class))

@sweep(local_size=[16, 32])
def test_right_only_for_the_other_case(gpu_benchmark, local_size):
    Wanted.offset = local_size
    gpu_benchmark(adding(48.0 - local_size, local_size, by_the_class))

@sweep(local_size=[16, 32])
def test_with_blocks(gpu_benchmark, local_size):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, OFFSET=str(local_size)):
        np.save(file := pathlib.Path(folder, "x.npy"), X)
        kernel = adding(float(local_size), local_size, lambda y: np.load(file).size and by_the_environment(y))
        kernel.metrics = lambda read: {"saved": np.load(file).size}
        gpu_benchmark(kernel)

@sweep(local_size=[16, 32])
def test_one_edge_case_for_both(gpu_benchmark, local_size):
    Wanted.offset = local_size
    edge_case = adding(16.0, 16, by_the_class)
    gpu_benchmark(add(local_size, lambda y: None if (y == X + 1).all() else "differs", edge_cases=lambda: [edge_case]))

@sweep(local_size=[16, 32])
def test_hides_its_failure(gpu_benchmark, local_size):
    try:
        gpu_benchmark(add(local_size, lambda y: "differs"))
    except Exception:
        pass

@sweep(local_size=[16, 32])
def test_gives_up(gpu_benchmark, local_size):
    fail = lambda _: pytest.fail("not today")
    gpu_benchmark(add(local_size, fail) if local_size == 16 else add(local_size, lambda y: None, metrics=fail))
"""
STATUSES = {"drops_its_tail": {"wrong"}, "right": {"ok"}, "no_teardown": {"ok"}, "gives_up": {"error"}}
STATUSES |= {name: {"ok"} for name in ("shares_an_array", "class_state", "with_blocks")}
STATUSES |= {name: {"wrong"} for name in ("right_only_for_the_other_case", "hides_its_failure")}
STATUSES["one_edge_case_for_both"] = {"ok", "wrong"}
# `tune` spares a case its edge cases if it looks slow, and on a busy machine any case may.
ALL_REACH_THE_FINAL = """
from uvkbench.engine.policies.tune import contest
assert contest._MARGIN
contest._MARGIN = float("inf")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(BENCH + ALL_REACH_THE_FINAL)


@pytest.mark.parametrize(("command", "devices"), [("run", 2), ("tune", 1), ("pytest", 1)])
def test_every_way_in_gives_each_case_its_true_status(tmp_path, command, devices):
    if command == "pytest":
        done = harness.plain_pytest("bench_mine.py", "--uvk-out=out", "--uvk-max-time=0.001")
        assert "9 failed, 11 passed" in done.stdout, done.stdout
    else:
        widths = ["--device=lavapipe:4", "--device=lavapipe:8"][:devices]
        cli(command, "bench_mine.py", *widths, "--max-time=0.001", "--out=out")
    rows = uvkbench.load("out")
    assert len(rows) == 20 * devices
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


AGAIN = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, Scratch, sweep

def note(*words):
    with open("calls", "a") as calls:
        print(*words, file=calls)

def counting(check, x=np.zeros(1, np.uint32), **more):
    y, runs = Output(1, "u32", check=check), Scratch(1)
    return Kernel(Dispatch("count.comp", [x, y, runs], **more))

@sweep(variant=["right", "wrong", "drawn", "drawn_wrong"])
def test_new_output(gpu_benchmark, variant):
    note(variant)
    x = np.random.default_rng(None if "drawn" in variant else 0).integers(1 << 20, 1 << 30, 1, np.uint32)
    # Verification makes 32 runs at most. Timing makes more, and so gives an output that it has not seen.
    most = 0 if "wrong" in variant else 1000
    gpu_benchmark(counting(lambda y: None if x[0] <= y[0] <= x[0] + most else "too many", x))
"""
COUNT = """
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer X { uint x; };
layout(binding = 1) writeonly buffer Y { uint y; };
layout(binding = 2) buffer Runs { uint runs; };
void main() { y = x + runs++ / 32u; }
"""


def test_an_output_that_timing_gave_first_is_judged_in_a_second_call(tmp_path, monkeypatch):
    skip_the_summary(monkeypatch)
    # However busy the machine is, each case then gets its long streak of runs after the race.
    monkeypatch.setattr("uvkbench.engine.race.finish.submission_seconds", lambda _: 600)
    monkeypatch.setattr("uvkbench.engine.checking.verify._CHECKING_SECONDS", 600)
    write_shader(tmp_path, COUNT, "count.comp")
    (tmp_path / "bench_again.py").write_text(AGAIN)
    assert main(["run", "bench_again.py", "--backend=vulkan", "--max-time=0.001", "--out=out"]) == 1
    rows = uvkbench.load("out")
    assert rows["status"].tolist() == ["ok", "wrong", "ok", "wrong"]
    assert rows["reason"][1::2].str.fullmatch(r"after timing, too many\. See wrong/\w+\.npz for got").all()
    calls = (tmp_path / "calls").read_text().split()
    assert calls[:4] == ["right", "wrong", "drawn", "drawn_wrong"] and set(calls[4:]) == set(calls[:4])


def test_the_runs_in_a_row_after_a_race_may_take_several_submissions(tmp_path, monkeypatch):
    skip_the_summary(monkeypatch)
    for module in ("race.finish", "timing.sampling"):
        monkeypatch.setattr(f"uvkbench.engine.{module}.submission_seconds", lambda _: 1e-9)
    monkeypatch.setattr(Plan, "rule", lambda *_: Rule(budget=600))
    monkeypatch.setattr("uvkbench.engine.checking.verify._CHECKING_SECONDS", 600)
    monkeypatch.setattr(
        "uvkbench.engine.race.rounds.wanting_turns", lambda ratios, *_: [one for one in ratios if not one.times]
    )
    write_shader(tmp_path, COUNT, "count.comp")
    (tmp_path / "bench_again.py").write_text(AGAIN)
    main(["run", "bench_again.py", "--backend=vulkan", "--axis=variant=right,wrong", "--out=out"])
    assert uvkbench.load("out")["status"].tolist() == ["ok", "wrong"]


MOVING = """
from own_shaders import adding
from uvkbench import random_floats, sweep

@sweep(variant=["one", "other"])
def test_mine(gpu_benchmark, variant, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    gpu_benchmark(adding(SHADER, random_floats(100)))
"""


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["run", "--out=out"], "out/report.html"),
        (["tune", "--json=tuned.json"], "tuned.json"),
        (["ab", "--between=variant=one,other", "--threshold=900", "--csv=ab.csv"], "ab.csv"),
    ],
)
def test_a_benchmark_that_changes_the_working_folder_moves_no_output(tmp_path, arguments, written):
    (tmp_path / "bench_moving.py").write_text(MOVING.replace("SHADER", repr(str(tmp_path / "mine.comp"))))
    assert main([*arguments, "bench_moving.py", "--max-time=0.001"]) == 0
    assert (tmp_path / written).is_file()


LATE_NEED = """
from own_shaders import adding
from uvkbench import Fill, Kernel, Scratch, random_floats, sweep

@sweep(variant=["plain", "wrong", "other", "fills"])
def test_mine(gpu_benchmark, variant):
    with open("calls", "a") as calls:
        print(variant, file=calls)
    [step] = adding(SHADER, random_floats(100), 1.0 + (variant == "wrong")).steps
    # Kompute cannot fill a buffer.
    steps = [Fill(Scratch(1)), step] if variant == "fills" else [step]
    gpu_benchmark(Kernel(*steps, edge_cases=lambda: [adding(SHADER, random_floats(3))]))
"""


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_late_need_for_the_direct_back_end_moves_the_rivals_there_without_a_second_call(
    tmp_path, command, monkeypatch
):
    skip_the_summary(monkeypatch)
    (tmp_path / "bench_late.py").write_text(LATE_NEED.replace("SHADER", repr(str(tmp_path / "mine.comp"))))
    main([command, "bench_late.py", "--max-time=0.001", "--out=out"])
    rows = uvkbench.load("out")
    assert set(rows["backend"]) == {"vulkan"} and rows["status"].tolist() == ["ok", "wrong", "ok", "ok"]
    assert sorted((tmp_path / "calls").read_text().split()) == ["fills", "other", "plain", "wrong"]
