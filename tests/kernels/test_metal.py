"""What MoltenVK would be given: every family's cases, translated to Metal by spirv-cross."""

import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace

import harness
import pytest
import real_devices

from uvkbench import Device, Unsupported, random_array
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import fence, find_family, subgroup_ops
from uvkbench.model import paths

# Metal has no doubles, clocks or cooperative matrices, so MoltenVK lists none.
FEATURES = (
    *("subgroupClustered", "subgroupQuad", "shaderSubgroupExtendedTypes", "shaderInt8", "shaderInt16"),
    *("storageBuffer8BitAccess", "vulkanMemoryModel", "vulkanMemoryModelDeviceScope"),
)
# It poses as software only for the sweeps to be small.
APPLE = replace(
    real_devices.APPLE, driver="MoltenVK 1.2", device_type="cpu", features=(*real_devices.APPLE.features, *FEATURES)
)


def complaint(spirv):
    harness.require(shutil.which("spirv-cross"), "spirv-cross")
    command = ["spirv-cross", "--msl", "--msl-version", "30000", "-"]
    return subprocess.run(command, input=spirv, capture_output=True).stderr.decode()


def modules(benchmark):
    sweep, seen = benchmark.function.uvk_sweep, set()
    for case in (*sweep.cases("quick", {}, APPLE), *sweep.cases("full", {}, APPLE)):
        # Sizes are specialisation constants, so only the axes of text choose a module.
        if (kind := tuple(value for value in case.values() if isinstance(value, str))) in seen:
            continue
        seen.add(kind)
        shape = (case["rows"], case["n"]) if (case.get("rows") or 1) > 1 else case.get("n") or 1
        arguments = {**case, "gpu_input": random_array(shape, case.get("dtype") or "f32"), "gpu_capabilities": APPLE}
        with suppress(Unsupported):
            job = Program(harness.kernel_of(benchmark, arguments), capabilities=APPLE).job
            if not why_device_cannot_run(job, APPLE):
                yield from ((launch.spirv, kind) for launch in job.launches)


@pytest.mark.parametrize("path", sorted(paths.BENCHMARKS.glob("bench_*.py")), ids=lambda path: path.stem)
def test_every_case_that_apple_would_run_translates(path):
    [benchmark] = harness.benchmarks_in(path)
    found = dict(modules(benchmark))
    assert found
    assert not {kind: said for spirv, kind in found.items() if (said := complaint(spirv))}


@pytest.mark.parametrize("op", ["add", "mul", "min", "max", "and", "or", "xor"])
@pytest.mark.parametrize("form", ["reduce", "inclusive", "exclusive"])
def test_subgroup_ops_loses_exactly_what_metal_lacks(op, form):
    [launch] = Program(subgroup_ops.kernel(op=op, form=form)).job.launches
    if form == "reduce" or op in ("add", "mul"):
        assert not complaint(launch.spirv)
        subgroup_ops.kernel(op=op, form=form, capabilities=APPLE)
    else:
        assert "Metal doesn't support" in complaint(launch.spirv)
        with pytest.raises(Unsupported, match="Metal has no"):
            subgroup_ops.kernel(op=op, form=form, capabilities=APPLE)


@pytest.mark.parametrize("family", ["argmax", "reduce", "topk"])
def test_the_barriers_that_metal_gets_are_free_of_races(driver, family):
    target = driver("emulator:32").target
    x, axes = random_array(3000), {"variant": "subgroup" if family == "topk" else "grid", "local_size": 64, "loads": 1}
    with Device(replace(target, capabilities=replace(target.capabilities, driver="MoltenVK"))) as posing:
        harness.verify(posing, kernel := find_family(family)(x, **axes))
    assert Program(kernel, capabilities=APPLE).job.launches[-1].spirv != Program(kernel).job.launches[-1].spirv


def test_orders_that_metal_would_drop_are_not_timed():
    fence.kernel(op="atomic", order="relaxed", capabilities=APPLE)
    with pytest.raises(Unsupported, match="atomics are relaxed"):
        fence.kernel(op="atomic", order="release", capabilities=APPLE)
