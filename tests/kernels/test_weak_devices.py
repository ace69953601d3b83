"""The quick preset and the defaults run on the weakest devices that Vulkan allows."""

from dataclasses import replace

import harness
import pytest
import real_devices

from uvkbench import Unsupported, random_array
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.model import paths

WEAK = {
    "128 invocations": replace(
        real_devices.BIFROST, max_invocations=128, max_local_size=(128, 128, 64), max_shared_bytes=16384
    ),
    "no subgroup arithmetic": real_devices.PI,
}


def obstacle(benchmark, case, device):
    shape = (case["rows"], case["n"]) if (case.get("rows") or 1) > 1 else case.get("n") or 1
    arguments = {**case, "gpu_input": random_array(shape, case.get("dtype") or "f32"), "gpu_capabilities": device}
    try:
        program = Program(harness.kernel_of(benchmark, arguments), capabilities=device)
    except Unsupported as error:
        return str(error)
    return next(filter(None, (why_device_cannot_run(job, device) for job in program.work.jobs)), None)


@pytest.mark.parametrize("device", WEAK.values(), ids=WEAK)
@pytest.mark.parametrize("path", sorted(paths.BENCHMARKS.glob("bench_*.py")), ids=lambda path: path.stem)
def test_some_quick_case_can_run(path, device):
    [benchmark] = harness.benchmarks_in(path)
    if benchmark.name == "subgroup_ops":
        # This family needs a ballot to learn which invocations share a subgroup.
        device = replace(device, features=(*device.features, "subgroupBallot"))
    cases = benchmark.function.uvk_sweep.cases("quick", {}, device)
    assert not all(obstacle(benchmark, case, device) for case in cases), obstacle(benchmark, cases[0], device)


@pytest.mark.parametrize("name", ["argmax", "reduce", "scan", "compact", "sort", "softmax", "topk"])
def test_a_default_runs_at_every_length(name):
    for n in (100, 2456, 14_898, 300_001):
        assert harness.default_for(WEAK["128 invocations"], name, random_array(n)).get("local_size", 128) <= 128
