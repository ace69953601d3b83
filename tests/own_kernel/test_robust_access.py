"""Kernels that count on robust buffer access, on real drivers and beside kernels that do not."""

import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from harness import check, cli
from own_shaders import NEIGHBOURS, read_rows, write_robust_benchmark, write_shader
from real_devices import NVIDIA

import uvkbench
from uvkbench import Dispatch, Kernel, Output, Unsupported, WrongResult
from uvkbench.device.client import Device
from uvkbench.device.selection import select
from uvkbench.device.support import why_device_cannot_run
from uvkbench.device.worker.service import Service
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import compiled
from uvkbench.model.job import ROBUST, Job

X = np.arange(1, 51, dtype=np.float32)
SUMS = X + np.append(X[1:], 0)


def sums(folder, robust=True, checked=False, expected=SUMS, x=X):
    y = Output(len(X), reference=lambda: expected)
    step = Dispatch(write_shader(folder, NEIGHBOURS), [x, y], defines={"CHECKED": int(checked)})
    return Kernel(step, robust_buffer_access=robust)


@pytest.mark.parametrize("name", ["lavapipe8", "new_lavapipe", "swiftshader"])
def test_it_may_go_past_the_end_and_its_plain_twin_may_not(tmp_path, driver, name):
    device = driver(name)
    row = uvkbench.measure(device, sums(tmp_path), budget=0.001)
    assert (row.status, row["backend"]) == ("ok", "vulkan")
    # A plain read past the end gets whatever is in memory, so here only the writes go past it.
    with pytest.raises(WrongResult, match="writes past the end of its output"):
        check(device, sums(tmp_path, robust=False, x=np.pad(X, (0, 15))))


def test_the_emulator_agrees_and_shares_the_input_with_a_plain_kernel(tmp_path, driver):
    for device in map(driver, ("lavapipe8", "emulator:8")):
        for kernel in sums(tmp_path), sums(tmp_path, robust=False, checked=True), sums(tmp_path):
            assert np.array_equal(uvkbench.evaluate(device, kernel), SUMS)


def test_only_a_logical_device_of_its_own_has_the_features(tmp_path, monkeypatch):
    service, created = Service(), []
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", "")
    [target] = select(["lavapipe"])
    service.start({})
    vk = pytest.importorskip("vulkan")
    create = vk.vkCreateDevice

    def noted(physical, info, allocator):
        found, link = set(), vk.ffi.cast("VkBaseOutStructure*", info.pNext)
        found |= {ROBUST} if vk.ffi.cast("VkPhysicalDeviceFeatures2*", link).features.robustBufferAccess else set()
        while link := link.pNext:
            second = vk.ffi.cast("VkPhysicalDeviceRobustness2FeaturesEXT*", link)
            found |= {"robustBufferAccess2"} if link.sType == 1000286000 and second.robustBufferAccess2 else set()
        created.append(found)
        return create(physical, info, allocator)

    monkeypatch.setattr(vk, "vkCreateDevice", noted)
    request = Mock(side_effect=lambda timeout, name, *arguments: getattr(service, name)(*arguments))
    with Device(target, link=Mock(request=request)) as device:
        uvkbench.evaluate(device, sums(tmp_path, robust=False, checked=True), backend="vulkan")
        assert created == [set()]
        request.reset_mock()
        uvkbench.evaluate(device, sums(tmp_path))
        assert created == [set(), {ROBUST, "robustBufferAccess2"} & set(device.capabilities.features)]
        assert {call.args[2] for call in request.call_args_list} == {"robust"}


def test_it_races_a_plain_kernel(tmp_path, lavapipe):
    plain = sums(tmp_path, robust=False, checked=True)
    # A cold run first reads a buffer that is as large as the device allows, up to 64 MiB.
    small = replace(lavapipe.capabilities, max_buffer_bytes=1 << 20)
    with Device(replace(lavapipe.target, capabilities=small)) as device:
        for options in {"cache": "cold"}, {"timer": "submit-minus-empty"}:
            assert uvkbench.ab(device, plain, sums(tmp_path), budget=0.02, **options).ratio > 0, options


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_sweep_mixes_the_two(tmp_path, command):
    file = write_robust_benchmark(tmp_path)
    done = cli(command, file, "--device", "lavapipe:8", "--max-time", 0.001, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    found = {(row["access"], row["status"], row["backend"]) for row in read_rows(tmp_path / "out")}
    assert found == {("robust", "ok", "vulkan"), ("checked", "ok", "vulkan")}


def test_a_gpus_compiler_adds_the_checks_to_it_alone(tmp_path):
    with uvkbench.open_device("mesa:tgl") as device:
        works = [Program(sums(tmp_path, robust), capabilities=device.capabilities).work for robust in (False, True)]
        compiled.compile_together(device, works)
        plain, robust = (compiled.compiled(device, work, "vulkan")[0].figures["instructions"] for work in works)
    assert plain < robust


def test_its_buffers_have_no_guard_and_its_digests_are_its_own(tmp_path):
    # With no guard on either, nothing else tells the two apart.
    small = replace(NVIDIA, max_buffer_bytes=X.nbytes)
    plain, robust = (Program(sums(tmp_path, one), capabilities=small).work for one in (False, True))
    assert plain.job.steps == robust.job.steps
    assert plain.digest != robust.digest and plain.fingerprint != robust.fingerprint
    for checked in False, True:
        program = Program(sums(tmp_path, checked=checked))
        assert not any(buffer.guard for buffer in program.job.buffers) and not program.guarded_twin()


def test_it_may_write_the_padding_of_its_last_word(tmp_path, lavapipe):
    source = """
    #extension GL_EXT_shader_16bit_storage : require
    layout(local_size_x = 8) in;
    layout(binding = 0) writeonly buffer Out { float16_t y[]; };
    void main() { y[gl_LocalInvocationID.x] = float16_t(2.0); }
    """
    step = Dispatch(write_shader(tmp_path, source), [Output(3, "f16", reference=lambda: np.full(3, 2))])
    assert check(lavapipe, Kernel(step, robust_buffer_access=True)).checked_runs


def test_a_buffer_behind_an_address_keeps_its_guard(tmp_path, lavapipe):
    source = """
    #extension GL_EXT_buffer_reference : require
    layout(local_size_x = 8) in;
    layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float v[]; };
    layout(push_constant) uniform P { Floats y; };
    void main() { y.v[gl_LocalInvocationID.x] = 2.0; }
    """
    step = Dispatch(write_shader(tmp_path, source), [], push=[Output(4, reference=lambda: np.full(4, 2))])
    with pytest.raises(WrongResult, match="writes past the end of its output"):
        check(lavapipe, Kernel(step, robust_buffer_access=True))


def test_what_cannot_be_robust_is_unsupported(tmp_path, lavapipe):
    with pytest.raises(Unsupported, match="supports robustBufferAccess, but Kompute does not enable it"):
        uvkbench.evaluate(lavapipe, sums(tmp_path), backend="kompute")
    job = Job((), frozenset({ROBUST, "cooperativeMatrix"}))
    for features, missing in (((), ROBUST), ((ROBUST,), "cooperativeMatrixRobustBufferAccess")):
        assert missing in why_device_cannot_run(job, replace(NVIDIA, features=(*features, "cooperativeMatrix")))


def test_a_wrong_result_says_if_the_device_promises_no_zeros(tmp_path, driver):
    for name, is_said in ("swiftshader", True), ("new_lavapipe", False):
        row = uvkbench.measure(driver(name), sums(tmp_path, expected=SUMS + 1), budget=0.001)
        assert (row.status, "lacks robustBufferAccess2" in row.reason) == ("wrong", is_said)


def test_a_profile_has_it_without_saying_so(tmp_path):
    document = {"capabilities": {"none": {}}, "profiles": {"VP": {"api-version": "1.1.0", "capabilities": ["none"]}}}
    (tmp_path / "gpu.json").write_text(json.dumps(document))
    with uvkbench.open_device(f"emulator:profile={tmp_path / 'gpu.json'}") as device:
        assert np.array_equal(uvkbench.evaluate(device, sums(tmp_path)), SUMS)
