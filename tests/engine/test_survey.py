"""What is measured of a GPU, where its driver does not say. lavapipe and models of schedulers stand in for GPUs."""

import json
import math
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from uvkbench.device.worker.instance import PhysicalDevice
from uvkbench.engine.survey import cores, order, remembered
from uvkbench.model import machine
from uvkbench.model.errors import DeviceError


@pytest.mark.parametrize(
    ("extensions", "expected"),
    [
        (["VK_NV_shader_sm_builtins"], 132),
        (["VK_AMD_shader_core_properties", "VK_AMD_shader_core_properties2"], 72),
        (["VK_AMD_shader_core_properties"], 80),
        (["VK_ARM_shader_core_builtins"], 7),
        ([], 0),
    ],
)
def test_an_extension_gives_the_cores(extensions, expected):
    import vulkan as vk

    answers = {
        vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV: {"shaderSMCount": 132},
        vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD: {"activeComputeUnitCount": 72},
        vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD: {
            "shaderEngineCount": 4,
            "shaderArraysPerEngineCount": 2,
            "computeUnitsPerShaderArray": 10,
        },
        vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM: {"shaderCoreCount": 7},
    }
    device = Mock(extensions=extensions, _query=lambda name, number: vk.ffi.new(f"{name}*", answers[number]))
    device._properties.deviceType = vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
    assert PhysicalDevice._cores(device) == expected


@pytest.mark.parametrize("count", [1, 2, 3, 6, 19, 64, 132, 304])
def test_cores_are_counted_exactly_through_noise_and_no_launch_is_long(count):
    generator, taken = np.random.default_rng(count), []

    def slowdown(groups):
        taken.append(math.ceil(groups / count))
        return (taken[-1] + 0.05) / 1.05 * generator.uniform(0.95, 1.05)

    assert cores.cores_from(slowdown) == count and max(taken) <= 26


@pytest.mark.parametrize("count", [4, 10, 40])
def test_a_gpu_that_fills_one_core_first_is_counted_by_its_rate(count):
    def slowdown(groups):
        return min(groups, 2) if groups <= 2 * count else math.ceil(groups / count)

    assert cores.cores_from(slowdown) == pytest.approx(count, rel=0.1)


def test_times_that_never_grow_give_no_count():
    with pytest.raises(DeviceError, match="cannot be true"):
        cores.cores_from(lambda groups: 1.0)


def test_workgroups_are_in_order_unless_they_end_before_earlier_ones_start():
    generator, resident = np.random.default_rng(0), 64
    index = np.arange(4096)
    shuffled_waves = np.concatenate([generator.permutation(wave) for wave in index.reshape(-1, resident)])
    assert order.share_that_ended_early(shuffled_waves, (index // resident + 1) * resident) == 0
    a_range_for_each_core = index % 1024 * 4 + index // 1024
    for started in (a_range_for_each_core, index[::-1]):
        assert order.share_that_ended_early(started, started + resident) > 0.7


def test_the_probes_run_clean_and_the_order_probe_sees_a_wrong_order(lavapipe, driver, monkeypatch):
    monkeypatch.setattr(cores, "cores_from", lambda slowdown: slowdown(2))
    assert cores.measure_cores(lavapipe) > 0
    for name, value in (("_FEWEST_GROUPS", 4), ("_GROUPS_PER_CORE", 1), ("_STEPS", 2), ("_RUNS", 1)):
        monkeypatch.setattr(order, name, value)
    assert 0 <= order.early_share(lavapipe, 2) <= 1
    assert order.starts_groups_in_order(driver("emulator:32:forward"), 2)
    assert not order.starts_groups_in_order(driver("emulator:32:reverse"), 2)


@pytest.fixture
def probed(monkeypatch, tmp_path):
    monkeypatch.setenv("UVKBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(remembered, "measure_cores", count := Mock(side_effect=[19, 20]))
    monkeypatch.setattr(remembered, "starts_groups_in_order", Mock(return_value=True))
    return count


def in_a_new_process(device, **changes):
    remembered._of_this_process.clear()
    fields = {"device_type": "integrated", "cores": 1, "cores_from": "assumed", **changes}
    found = remembered.surveyed(replace(device.target, capabilities=replace(device.capabilities, **fields)))
    return found.capabilities.cores, found.capabilities.cores_from, found.capabilities.starts_groups_in_order


def test_a_gpu_is_measured_once_for_each_driver(lavapipe, probed):
    assert in_a_new_process(lavapipe) == in_a_new_process(lavapipe) == (19, "measured", True)
    assert in_a_new_process(lavapipe, driver="newer") == (20, "measured", True)
    assert in_a_new_process(lavapipe, identity="other", cores=132, cores_from="reported") == (132, "reported", True)


def test_nothing_is_measured_of_a_device_that_is_no_gpu(lavapipe, probed, tmp_path):
    assert (lavapipe.capabilities.cores, lavapipe.capabilities.cores_from) == (machine.cores(), "reported")
    for kind in ("cpu", "emulator", "compiler"):
        assert in_a_new_process(lavapipe, device_type=kind) == (1, "assumed", False)
    assert not list(tmp_path.glob("devices"))


@pytest.mark.parametrize("damage", ["", "[]", '{"cores": 0, "cores_from": "", "starts_groups_in_order": true}'])
def test_a_damaged_answer_is_measured_again(lavapipe, probed, tmp_path, damage):
    in_a_new_process(lavapipe)
    [file] = tmp_path.glob("devices/*")
    file.write_text(damage)
    assert in_a_new_process(lavapipe)[0] == json.loads(file.read_text())["cores"] == 20


def test_of_two_processes_that_measure_at_once_the_first_answers_for_both(lavapipe, probed):
    def overtaken(device):
        probed.side_effect = [19]
        in_a_new_process(lavapipe)
        return 20

    probed.side_effect = overtaken
    assert in_a_new_process(lavapipe)[0] == 19


def test_a_probe_that_fails_draws_a_warning_and_is_tried_again_by_the_next_process(lavapipe, probed, capsys):
    probed.side_effect = [DeviceError("the device was lost"), 19]
    assert in_a_new_process(lavapipe) == (8, "assumed", False)
    assert "the device was lost" in capsys.readouterr().err
    assert in_a_new_process(lavapipe) == (19, "measured", True)


def test_a_cache_that_cannot_be_written_only_costs_time(lavapipe, probed, tmp_path):
    (tmp_path / "devices").touch()
    assert in_a_new_process(lavapipe) == (19, "measured", True)
