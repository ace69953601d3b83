"""Several software drivers in one run: built-in cases are verified at once, and all take turns in the same rounds."""

import os
import signal
import threading
import time

import psutil
import pytest
from own_shaders import adding, write_shader
from without_summary import skip_the_summary

import uvkbench
from uvkbench.cli import main
from uvkbench.device.pipe import PipeTransport
from uvkbench.engine import stages
from uvkbench.engine.checking import verify
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.verify import Verifier
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.trial import Conditions, Trial


@pytest.fixture
def run(tmp_path, monkeypatch):
    skip_the_summary(monkeypatch)
    axes = ["--axis=n=40,50,60", "--axis=variant=subgroup", "--axis=local_size=16"]
    options = ["--device=lavapipe:4", "--device=lavapipe:8", "--backend=vulkan", "--max-time=0.001"]

    def run_and_load(*more):
        before = set(psutil.Process().children())
        status = main(["run", "argmax", *axes, *options, "--out", str(tmp_path / "out"), *more])
        assert set(psutil.Process().children()) <= before
        rows = uvkbench.load(tmp_path / "out")
        return status, list(zip(rows["n"], rows["status"], strict=True))

    return run_and_load


def before_checking(monkeypatch, n, action):
    """Once, for the first case of that size."""
    real, pending = stages.bind, [action]

    def patched(device, kernel, trial):
        bound = real(device, kernel, trial)
        if trial.work.bytes_moved == 4 * n and pending:
            pending.pop()(device)
        return bound

    monkeypatch.setattr(stages, "bind", patched)


def test_both_verify_at_once_and_then_share_the_rounds_with_nothing_else_running(run, monkeypatch):
    real_request, real_turn, waiting = PipeTransport.request, Entrant.take_turn, set()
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

    def take_turn(entrant, number, **more):
        others.add((len(waiting), sum("ThreadPool" in thread.name for thread in threading.enumerate())))
        rounds.setdefault((entrant.work.bytes_moved, number), set()).add(entrant.device)
        return real_turn(entrant, number, **more)

    def fault(expectation, *arguments):
        inside.add(expectation)
        time.sleep(0.02)
        threads_in_the_hosts_code.add(len(inside))
        inside.discard(expectation)
        return real_fault(expectation, *arguments)

    met, others, rounds = set(), set(), {}
    real_fault, inside, threads_in_the_hosts_code = Expectation.fault, set(), set()
    monkeypatch.setattr(Expectation, "fault", fault)
    monkeypatch.setattr(PipeTransport, "request", request)
    monkeypatch.setattr(Entrant, "take_turn", take_turn)
    assert run() == (0, [(40, "ok"), (50, "ok"), (60, "ok")] * 2)
    assert len(met) == 2 and others == {(0, 0)} and set(map(len, rounds.values())) == {2}
    assert threads_in_the_hosts_code == {1}


def test_a_lost_worker_costs_its_own_row_alone(run, monkeypatch):
    real, pending = Verifier.repeatedly, [40]

    def repeatedly(verifier):
        loaded = verifier._loaded
        if loaded.work.bytes_moved == 4 * 40 and pending and pending.pop():
            os.kill(loaded.device.worker_pid, signal.SIGKILL)
        return real(verifier)

    monkeypatch.setattr(Verifier, "repeatedly", repeatedly)
    _, rows = run()
    assert sorted(rows) == [(40, "error"), (40, "ok"), (50, "ok"), (50, "ok"), (60, "ok"), (60, "ok")]


def test_ctrl_c_does_not_wait_for_a_hung_driver_and_resume_goes_on(run, monkeypatch):
    def hang_and_press(device):
        os.kill(device.worker_pid, signal.SIGSTOP)
        threading.Timer(0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()

    before_checking(monkeypatch, 50, hang_and_press)
    start = time.monotonic()
    assert run("--timeout", "300") == (130, [(40, "ok")] * 2)
    assert time.monotonic() - start < 300
    assert [n for n, _ in run("--resume", "--timeout", "300")[1]] == [40, 50, 60] * 2


def test_sharing_the_cpu_costs_no_checked_run(tmp_path, monkeypatch):
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 1e-6)
    kernel, counts = adding(write_shader(tmp_path), uvkbench.random_floats(99)), []
    with uvkbench.open_device("lavapipe:8", timeout=30) as device:
        for device.sharers in (1, 10**9):
            trial = Trial(Conditions(), "vulkan")
            stages.verify(device, stages.bind(device, kernel, trial), trial)
            counts.append(trial.seal.checked_runs)
    assert counts == [3, 32]
