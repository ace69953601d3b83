"""Several software drivers in one run: verified at once, and timed alone."""

import os
import signal
import threading
import time
from unittest.mock import Mock

import psutil
import pytest
from own_shaders import adding, write_shader

import uvkbench
from uvkbench.cli import main
from uvkbench.device.pipe import PipeTransport
from uvkbench.engine.at_once import at_once
from uvkbench.engine.checking import verify
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.verify import Verifier
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.model.errors import DeviceError, WrongResult

BENCH = """
from own_shaders import adding
from uvkbench import random_floats, sweep

@sweep(n=[40, 50, 60])
def test_mine(gpu_benchmark, gpu_capabilities, n):
    wrong = (n, gpu_capabilities.subgroup_size) == (50, 8)
    gpu_benchmark(adding(SHADER, random_floats(n), offset=1.0 + wrong))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("uvkbench.engine.runner.cores", lambda: 2)
    (tmp_path / "bench_mine.py").write_text(BENCH.replace("SHADER", repr(str(write_shader(tmp_path)))))
    options = ["--device", "lavapipe:4", "--device", "lavapipe:8", "--backend", "vulkan", "--max-time", "0.001"]

    def run_and_load(*more):
        before = set(psutil.Process().children())
        status = main(["run", str(tmp_path / "bench_mine.py"), *options, "--out", str(tmp_path / "out"), *more])
        assert set(psutil.Process().children()) <= before
        rows = uvkbench.load(tmp_path / "out")
        return status, list(zip(rows["n"], rows["status"], strict=True))

    return run_and_load


def before_verifying(monkeypatch, n, action):
    """Once, for the first trial of that size."""
    real, pending = Trial.verify, [action]

    def patched(trial, **options):
        if trial.bound.outputs[0].shape == n and pending:
            pending.pop()(trial)
        real(trial, **options)

    monkeypatch.setattr(Trial, "verify", patched)


def test_nothing_else_runs_while_a_case_is_timed(run, monkeypatch):
    real_request, real_sample, waiting = PipeTransport.request, Trial.sample, set()
    both_verifying = threading.Barrier(2, timeout=60)

    def request(link, timeout, name, *arguments):
        waiting.add(link)
        try:
            if name == "submit" and threading.current_thread() is not threading.main_thread() and link not in met:
                met.add(link)
                both_verifying.wait()
            return real_request(link, timeout, name, *arguments)
        finally:
            waiting.discard(link)

    def sample(trial):
        others.append((len(waiting), sum("ThreadPool" in thread.name for thread in threading.enumerate())))
        real_sample(trial)

    met, others = set(), []
    monkeypatch.setattr(PipeTransport, "request", request)
    monkeypatch.setattr(Trial, "sample", sample)
    assert run() == (1, [(40, "ok"), (50, "ok"), (60, "ok"), (40, "ok"), (50, "wrong"), (60, "ok")])
    assert len(met) == 2 and others == [(0, 0)] * 5


def test_the_hosts_own_code_runs_in_one_thread_at_a_time(run, monkeypatch):
    real, inside, most = Expectation.fault, set(), []

    def fault(expectation, *arguments):
        inside.add(expectation)
        time.sleep(0.05)
        most.append(len(inside))
        inside.discard(expectation)
        return real(expectation, *arguments)

    monkeypatch.setattr(Expectation, "fault", fault)
    run()
    assert set(most) == {1}


def test_a_round_is_verified_before_any_of_it_is_timed_and_nothing_is_loaded_twice(run, monkeypatch):
    stages = []
    for owner, name in ((Trial, "verify"), (Trial, "sample"), (Verifier, "__init__")):

        def noted(*arguments, name=name, real=getattr(owner, name), **options):  # noqa: B008
            stages.append(name)
            real(*arguments, **options)

        monkeypatch.setattr(owner, name, noted)
    run()
    assert sorted(stages[:12]) == ["__init__"] * 6 + ["verify"] * 6 and stages[12:] == ["sample"] * 5


def test_the_device_that_is_furthest_behind_goes_next_and_one_that_fails_stops():
    def work(item):
        if item in errors:
            raise errors[item]

    errors = {"a1": WrongResult(), "c1": DeviceError()}
    outcomes = at_once({Mock(): ["a1", "a2"], Mock(): ["b1", "b2", "b3", "b4"], Mock(): ["c1", "c2"]}, work, 1)
    assert list(outcomes)[:2] == ["b1", "b2"]
    assert outcomes == dict.fromkeys(["a2", "b1", "b2", "b3", "b4"]) | errors


def test_a_lost_worker_costs_its_own_row_alone(run, monkeypatch):
    before_verifying(monkeypatch, 40, lambda trial: os.kill(trial.device.worker_pid, signal.SIGKILL))
    _, rows = run()
    assert sorted(rows) == [(40, "error"), (40, "ok"), (50, "ok"), (50, "wrong"), (60, "ok"), (60, "ok")]


def test_ctrl_c_does_not_wait_for_a_hung_driver_and_resume_goes_on(run, monkeypatch):
    def hang_and_press(trial):
        os.kill(trial.device.worker_pid, signal.SIGSTOP)
        threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()

    monkeypatch.setattr("uvkbench.engine.run._ROUND_CASES", 1)
    before_verifying(monkeypatch, 50, hang_and_press)
    start = time.monotonic()
    assert run("--timeout", "300") == (130, [(40, "ok")] * 2)
    assert time.monotonic() - start < 300
    assert [n for n, _ in run("--resume", "--timeout", "300")[1]] == [40, 50, 60] * 2


def test_sharing_the_cpu_costs_no_checked_run(lavapipe, tmp_path, monkeypatch):
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 1e-9)
    trial, counts = Trial(lavapipe, Conditions(budget=0.001)), []
    trial.bind(adding(write_shader(tmp_path), uvkbench.random_floats(99)))
    for sharers in (1, 10**12):
        trial.verify(sharers=sharers)
        counts.append(trial.checked_runs)
    trial.unload()
    assert counts == [3, 32]
