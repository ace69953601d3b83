"""The pipelines of later cases are compiled side by side, here by Mesa's real compiler for AMD."""

import threading
from dataclasses import replace
from unittest.mock import Mock

import pytest
from own_shaders import adding, write_shader

import uvkbench
from uvkbench.cli import main
from uvkbench.device.worker import service
from uvkbench.engine import look_ahead
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import compiled
from uvkbench.engine.running.compile_ahead import compile_ahead
from uvkbench.engine.sealer import MAX_RESTARTS, Sealer
from uvkbench.kernels import argmax, scan


@pytest.fixture
def device():
    with uvkbench.open_device("mesa:navi21") as opened:
        yield opened


def test_a_case_then_has_its_figures_and_asks_for_nothing(device, monkeypatch):
    x = uvkbench.random_array(99_999)
    kernels = [(scan.kernel(x, variant="shared"), None), (argmax.kernel(x), 32), (argmax.kernel(x), 64)]
    works = [Program(*given, capabilities=device.capabilities).work for given in kernels]
    in_turn = [compiled.compiled(device, work, "vulkan") for work in works]
    device.close()
    compile_ahead(device, kernels)
    monkeypatch.setattr(device, "_request", None)
    compile_ahead(device, kernels)
    assert [compiled.compiled(device, work, "vulkan") for work in works] == in_turn


def test_what_cannot_be_bound_or_run_never_reaches_the_driver(device, tmp_path, monkeypatch):
    x, broken = uvkbench.random_array(99), write_shader(tmp_path)
    kernels = [adding(broken, x), argmax.kernel(x, local_size=4096), argmax.kernel(x, local_size=64)]
    broken.write_text("no shader")
    monkeypatch.setattr(device, "inspect_ahead", sent := Mock(wraps=device.inspect_ahead))
    compile_ahead(device, [(kernel, None) for kernel in kernels])
    assert [launch.local_size for launch in sent.call_args.args[0]] == [(64, 1, 1)]


def test_a_lost_worker_is_left_for_a_case_to_report(device):
    assert compiled.inspection_works(device)
    device._transport._worker._process.kill()
    compile_ahead(device, [(argmax.kernel(uvkbench.random_array(99)), None)])
    assert not device.worker_pid


def test_kompute_shares_the_figures_only_where_the_subgroup_size_is_fixed(device):
    assert compiled._known(device, "kompute", False) is not compiled._known(device, "vulkan", False)
    device.capabilities = replace(device.capabilities, subgroup_size=32, subgroup_size_range=(32, 32))
    assert compiled._known(device, "kompute", False) is compiled._known(device, "vulkan", False)


def test_the_worker_warms_side_by_side_and_has_finished_when_it_answers(monkeypatch):
    monkeypatch.setattr(service, "cores", lambda: 4)
    worker, both, warmed = service.Service(), threading.Barrier(2, timeout=60), []

    def warm(launch):
        both.wait()
        warmed.append(launch)

    worker._backends["vulkan"] = Mock(warm=warm, inspect=lambda *_: {})
    worker.inspect_ahead("vulkan", ["a", "b"], True)
    for launch in "ab":
        worker.inspect("vulkan", launch, False)
        assert launch in warmed


def test_a_run_hands_over_the_kernels_of_the_open_device(tmp_path, monkeypatch):
    batches = []
    monkeypatch.setattr(look_ahead, "_CALLING_SECONDS", 600)
    monkeypatch.setattr(look_ahead, "compile_ahead", lambda device, kernels: batches.append(len(kernels)))
    axes = ["--axis", "n=99", "--axis", "variant=shared", "--axis", "local_size=16,32"]
    devices = ["--device", "lavapipe:4", "--device", "lavapipe:8"]
    assert main(["run", "argmax", *axes, *devices, "--max-time=0.001", "--out", str(tmp_path / "out")]) == 0
    assert batches == [2]


def test_a_variant_that_keeps_failing_is_not_compiled_ahead(monkeypatch):
    target, benchmark = Mock(), Mock(is_built_in=True)
    hung, sound = (Mock(target=target, benchmark=benchmark, axes={"variant": name}) for name in ("hung", "sound"))
    kernels = {hung: Mock(dispatches=[]), sound: Mock(dispatches=[])}
    source = Mock(build=lambda case, take: take(kernels[case]))
    sealer = Sealer(Mock(), source, Mock())
    for _ in range(MAX_RESTARTS):
        sealer.count(hung, "verifying", uvkbench.DeviceError("hung"))
    monkeypatch.setattr(look_ahead, "_CALLING_SECONDS", 600)
    monkeypatch.setattr(look_ahead, "compile_ahead", sent := Mock())
    assert look_ahead.LookAhead(source, [hung, sound], Mock(), sealer.has_failed_too_often).has_called(hung)
    assert sent.call_args.args[1] == [(kernels[sound], sound.subgroup_size)]
