"""Runs that are killed, interrupted, starved of disk or started twice."""

import functools
import json
import os
import random
import resource
import signal
import subprocess
import time

import harness
import psutil
import pytest
from without_summary import cli, skip_the_summary

import uvkbench
from uvkbench.cli.progress import ShownProgress


def sweep_of(count):
    sizes = ",".join(str(100 + n) for n in range(count))
    axes = ["--axis", f"n={sizes}", "--axis", "variant=subgroup", "--axis", "local_size=16"]
    return ["argmax", *axes, "--max-time", 0.001]


def start(*arguments, **options):
    return harness.start_cli("run", "--verbose", *arguments, **options)


def after_a_row(run):
    line = run.stderr.readline()
    assert line.startswith("["), line + run.stderr.read()
    return psutil.Process(run.pid).children()


def after_its_first_row(action, *arguments):
    """To give as `prepare`. The run itself then does the action, so a few cases are enough to be sure of the moment."""
    return functools.partial(_act_after_a_row, functools.partial(action, *arguments))


def _act_after_a_row(action):
    real = ShownProgress.finish

    def finish(progress, row):
        ShownProgress.finish = real
        real(progress, row)
        action()

    ShownProgress.finish = finish


def assert_complete(out, count):
    rows = uvkbench.load(out)
    assert rows["n"].tolist() == list(range(100, 100 + count))
    assert rows["run_id"].nunique() == 1
    entries = json.loads((out / "benchmark-0.json").read_text())["benchmarks"]
    assert sorted(entry["params"]["uvk_case"]["n"] for entry in entries) == rows["n"][rows["status"] == "ok"].tolist()
    return rows


def assert_gone(processes):
    deadline = time.monotonic() + 20
    while any(process.is_running() and process.status() != "zombie" for process in processes):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_repeated_kills_lose_and_double_nothing(tmp_path):
    moments, kept = random.Random(0), b""
    for attempt in range(9):
        run = start(*sweep_of(150), "--backend", "vulkan", "--out", tmp_path, "--resume")
        # Some die while starting, and the rest among the cases.
        workers = after_a_row(run) if attempt % 3 else []
        time.sleep(moments.uniform(0, 0.1 if workers else 0.4))
        run.kill()
        run.communicate()
        assert_gone(workers)
        if (tmp_path / "results.csv").exists():
            now = (tmp_path / "results.csv").read_bytes().partition(b"\n")[2]
            assert now.startswith(kept)
            kept = now
    assert cli("run", "--out", tmp_path, "--resume").returncode == 0
    assert_complete(tmp_path, 150)


def test_a_line_cut_short_is_measured_again_or_kept_whole(tmp_path):
    cli("run", *sweep_of(2), "--backend", "vulkan", "--out", tmp_path)
    results = tmp_path / "results.csv"
    for cut in (1, 3, 60):
        results.write_bytes(results.read_bytes()[:-cut])
        assert cli("run", "--out", tmp_path, "--resume").returncode == 0
        assert_complete(tmp_path, 2)


def test_ctrl_c_leaves_a_valid_folder_and_no_process(tmp_path):
    run = start(*sweep_of(200), "--out", tmp_path, fresh=True)
    workers = after_a_row(run)
    run.send_signal(signal.SIGINT)
    errors = run.communicate()[1]
    assert run.returncode == 130 and "--resume" in errors and "Traceback" not in errors
    assert workers and not any(worker.is_running() for worker in workers)
    assert 0 < len(uvkbench.load(tmp_path)) < 200
    assert json.loads((tmp_path / "benchmark-0.json").read_text())["benchmarks"]
    assert (tmp_path / "report.html").exists()


def strike_the_worker(blow, note):
    [worker] = [child for child in psutil.Process().children() if "python" in child.name()]
    note.write_text(str(worker.pid))
    worker.send_signal(blow)
    skip_the_summary()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_frozen_worker_costs_one_row(tmp_path, blow):
    strike, out = after_its_first_row(strike_the_worker, blow, tmp_path / "pid"), tmp_path / "out"
    assert harness.cli("run", *sweep_of(3), "--timeout", 5, "--out", out, prepare=strike).returncode == 1
    assert assert_complete(out, 3)["status"].tolist() == ["ok", "error", "ok"]
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


DYING = """
import dataclasses, psutil
from uvkbench import random_array, sweep
from uvkbench.engine import sealer
from uvkbench.kernels import argmax

assert sealer.MAX_RESTARTS == 8
sealer.MAX_RESTARTS = 2

def kill_the_worker(*_):
    for child in psutil.Process().children():
        child.kill()

@sweep(n=range(1, 5))
def test_dies(gpu_benchmark, n):
    kernel = argmax.loop(random_array(n))
    x, y, *more = kernel.steps[0].buffers
    if WHILE_VERIFYING:
        kernel.steps[0].buffers = [x, dataclasses.replace(y, check=kill_the_worker), *more]
    else:
        kernel.metrics = lambda read: kill_the_worker() or read(y)
    gpu_benchmark(kernel)

def test_lives(gpu_benchmark):
    gpu_benchmark(argmax.loop(random_array(9)))
"""


@pytest.mark.parametrize("while_verifying", [True, False])
def test_restarts_are_bounded(tmp_path, while_verifying):
    (tmp_path / "bench_dying.py").write_text(DYING.replace("WHILE_VERIFYING", str(while_verifying)))
    assert cli("run", "bench_dying.py", "--backend", "vulkan", "--out", "out", cwd=tmp_path).returncode == 1
    rows = uvkbench.load(tmp_path / "out")
    assert rows["status"].tolist() == ["error"] * 4 + ["ok"]
    assert rows["reason"][:4].str.startswith("not run").tolist() == [False] * 2 + [True] * 2


def test_a_full_disk_keeps_whole_rows(tmp_path):
    fill_the_disk = after_its_first_row(resource.setrlimit, resource.RLIMIT_FSIZE, (4000, 4000))
    done = harness.cli("run", *sweep_of(12), "--out", tmp_path, prepare=fill_the_disk)
    assert done.returncode == 2 and "cannot write to" in done.stderr
    assert (tmp_path / "results.csv").read_bytes().endswith(b",1\r\n")
    assert len(uvkbench.load(tmp_path)) < 12
    assert cli("run", "--out", tmp_path, "--resume").returncode == 0
    assert_complete(tmp_path, 12)


def pause():
    skip_the_summary()
    os.kill(os.getpid(), signal.SIGSTOP)


def test_a_folder_in_use_is_left_alone(tmp_path):
    first = start(*sweep_of(3), "--timeout", 600, "--out", tmp_path / "a", prepare=after_its_first_row(pause))
    after_a_row(first)
    while psutil.Process(first.pid).status() not in ("stopped", "zombie"):
        time.sleep(0.01)
    same, other = (cli("run", *sweep_of(3), "--resume", "--out", tmp_path / name) for name in "ab")
    first.send_signal(signal.SIGCONT)
    first.communicate()
    assert (first.returncode, same.returncode, other.returncode) == (0, 2, 0)
    assert "another run is writing" in same.stderr
    before = (tmp_path / "a/results.csv").read_bytes()
    for arguments, message in [
        ([*sweep_of(3)], "already holds"),
        (["--resume", "--device", "lavapipe:4"], "different devices"),
        (["--resume", "--timer", "submit"], "different --timer"),
        (["--resume", *sweep_of(4)], "different --axis"),
    ]:
        done = cli("run", *arguments, "--out", tmp_path / "a")
        assert done.returncode == 2 and message in done.stderr
    assert cli("run", "--resume", "--out", tmp_path / "a").returncode == 0
    assert (tmp_path / "a/results.csv").read_bytes() == before
    assert_complete(tmp_path / "a", 3)


def test_a_read_only_folder_is_refused_and_left_whole(tmp_path):
    harness.cli("run", *sweep_of(2), "--out", tmp_path / "used")
    (tmp_path / "empty").mkdir()
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    for path in [*before, *tmp_path.iterdir()]:
        path.chmod(0o555)
    # Root writes anywhere, unless it gives up that right.
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    for out, options in ("empty", []), ("empty/new", []), ("used", ["--resume"]):
        command = [*bound_by_modes, *harness.command("run", *sweep_of(2), "--out", out, *options)]
        done = subprocess.run(command, cwd=tmp_path, env=harness.environment(), capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (2, f"uvkbench: cannot write to {out}: Permission denied\n")
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before
