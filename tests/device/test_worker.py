import json
import os
import resource
import signal
from pathlib import Path

import harness
import numpy as np
import psutil
import pytest
from harness import check
from own_shaders import write_shader

import uvkbench
from uvkbench import DeviceError, Dispatch, Fill, Kernel, Output, evaluate, random_array
from uvkbench.device import pipe, startup
from uvkbench.device.client import open_first
from uvkbench.device.hosts import LocalHost
from uvkbench.device.selection import select
from uvkbench.kernels import argmax
from uvkbench.model.errors import UsageError
from uvkbench.model.job import CHUNK_BYTES

X = random_array(1000)


@pytest.fixture
def own_device():
    # CI's huge pages would blur the worker's use of memory.
    with uvkbench.open_device("lavapipe:8", environment={"GLIBC_TUNABLES": ""}) as device:
        yield device


@pytest.mark.parametrize(("blow", "message"), [(signal.SIGKILL, "died .Killed"), (signal.SIGSTOP, "no answer within")])
def test_a_lost_worker_costs_one_request(own_device, blow, message):
    assert evaluate(own_device, "argmax", X) == X.argmax()
    for n in (1000, 2**22):
        worker, own_device.timeout = own_device.worker_pid, 0.25 if blow == signal.SIGSTOP else 60
        os.kill(worker, blow)
        with pytest.raises(DeviceError, match=message):
            evaluate(own_device, "argmax", random_array(n))
        own_device.timeout = 60
        assert evaluate(own_device, "argmax", X) == X.argmax()
        assert not psutil.pid_exists(worker)


def test_a_failed_allocation_leaves_the_device_usable(own_device):
    evaluate(own_device, "argmax", X, backend="vulkan")
    worker = psutil.Process(own_device.worker_pid)
    worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + (64 << 20), resource.RLIM_INFINITY))
    with pytest.raises(DeviceError, match=r"OutOf\w+Memory"):
        evaluate(own_device, Kernel(Dispatch("probe/empty.comp", [Output(30 << 20)])))
    assert evaluate(own_device, "argmax", X, backend="vulkan") == X.argmax()
    assert own_device.worker_pid == worker.pid


@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_an_input_travels_once_and_whole(own_device, monkeypatch, backend):
    x = np.zeros(CHUNK_BYTES // 4 + 5, np.float32)
    x[-2] = 1
    uploads, upload = [], own_device.write
    monkeypatch.setattr(own_device, "write", lambda *arguments: uploads.append(1) or upload(*arguments))
    for local_size in (64, 256):
        assert evaluate(own_device, "argmax", x, local_size=local_size, backend=backend) == len(x) - 2
    assert len(uploads) == 1


@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_nothing_grows_over_many_cases(own_device, backend, tmp_path, monkeypatch):
    shader = write_shader(tmp_path)
    # The number of cases is the point, so each is checked only the least number of times.
    monkeypatch.setattr("uvkbench.engine.checking.verify._CHECKING_SECONDS", 0)

    def usage_after(cases):
        for case in cases:
            # A large input of which little is read, so that a case is quick.
            x = random_array(100_000 + case)
            y = Output(64, reference=lambda x=x: x[:64] + 1)
            kernel = Kernel(Dispatch(shader, [x, y], local_size=64, push=[64]))
            check(own_device, kernel, backend)
        worker = psutil.Process(own_device.worker_pid)
        return np.array([worker.memory_info().rss, worker.num_threads(), worker.num_fds(), psutil.Process().num_fds()])

    settled = usage_after(range(80))
    memory, threads, *handles = usage_after(range(80, 230)) - settled
    # Keeping the inputs alone would take 60 MB. The driver's own swings reach 20.
    assert memory < 24 << 20
    assert max(handles) <= 0
    # A driver starts and ends a few threads as it likes. One left behind in every tenth case would make 15.
    assert threads < 10


def test_closing_frees_everything_and_ends_the_worker(tmp_path):
    log = tmp_path / "log"
    with uvkbench.open_device("lavapipe", environment=harness.validation(log)) as device:
        check(device, argmax.kernel(X), cache="cold")
        worker = device.worker_pid
    assert not psutil.pid_exists(worker)
    assert not harness.validation_messages(log)


def test_the_validation_layer_is_really_on(tmp_path):
    log, output = tmp_path / "log", Output(1, "u32")
    racing = Fill(output), Dispatch("probe/empty.comp", [output], barrier=False)
    with uvkbench.open_device("lavapipe", environment=harness.validation(log)) as device:
        evaluate(device, Kernel(*racing))
    assert "SYNC-HAZARD-WRITE-AFTER-WRITE" in harness.validation_messages(log)[0]


def test_kompute_has_one_complaint_under_standard_validation(tmp_path):
    log = tmp_path / "log"
    with uvkbench.open_device("lavapipe", environment={**harness.validation(log), "VK_LAYER_ENABLES": ""}) as device:
        check(device, argmax.kernel(X), "kompute")
    assert {"QueryNotReset" in message for message in harness.validation_messages(log)} == {True}


def test_selection():
    both = harness.only_driver(
        os.pathsep.join([harness.swiftshader()["VK_ICD_FILENAMES"], harness.new_lavapipe(256)["VK_ICD_FILENAMES"]])
    )
    names = [target.name for target in select(["all"], both)]
    assert len(names) == 2
    assert [target.name for target in select(["1", "0", "1"], both)] == names[::-1]
    assert "SwiftShader" in select(["SWIFT"], both)[0].name
    for selector, message in [("e", "several devices"), ("2", "unknown device '2'"), ("lavapipe:7", "4, 8 or 16")]:
        with pytest.raises(UsageError, match=message):
            select([selector], both)


def test_the_worker_that_found_the_first_device_is_the_only_one_kept():
    before = set(psutil.Process().children())
    device, targets = open_first(["lavapipe:4", "lavapipe:8"], 60)
    with device:
        [worker] = set(psutil.Process().children()) - before
        assert evaluate(device, "argmax", X) == X.argmax()
        assert (device.worker_pid, device.target) == (worker.pid, targets[0])
        assert [target.capabilities.subgroup_size for target in targets] == [4, 8]
    with pytest.raises(UsageError, match="unknown device"):
        open_first(["lavapipe:4", "no such card"], 60)
    assert set(psutil.Process().children()) <= before


def test_kompute_aborting_on_a_portability_driver_leaves_the_direct_back_end(tmp_path):
    manifest = json.loads(Path(harness.new_lavapipe(256)["VK_ICD_FILENAMES"]).read_text())
    manifest["ICD"]["is_portability_driver"] = True
    (tmp_path / "portable.json").write_text(json.dumps(manifest))
    with uvkbench.open_device(environment=harness.only_driver(tmp_path / "portable.json")) as device:
        assert evaluate(device, "argmax", X) == X.argmax()
        assert "Kompute cannot start" in device.why_backend_cannot_start("kompute")


def test_one_odd_device_does_not_hide_the_others(monkeypatch, capsys):
    sources = pipe._worker_sources()
    sources["uvkbench.device.worker.instance"] += """
describe = PhysicalDevice.describe
PhysicalDevice.describe = lambda self: 1 / 0 if "SwiftShader" in self.name else describe(self)
"""
    monkeypatch.setattr(pipe, "_worker_sources", lambda *_, **__: sources)
    both = f"{harness.swiftshader()['VK_DRIVER_FILES']}:{harness.new_lavapipe(256)['VK_DRIVER_FILES']}"
    transport, devices = startup.start_worker(LocalHost(), harness.only_driver(both))
    startup.stop_worker(transport)
    assert [device["name"].split()[0] for device in devices] == ["llvmpipe"]
    assert "left out" in capsys.readouterr().err
