"""Run every probe shader and pipeline query that adds to a row. `doctor` does this even without the self-test."""

from uvkbench.device.client import Device
from uvkbench.engine.api import measure
from uvkbench.engine.policies.self_test.finding import Finding, judged, require_times
from uvkbench.engine.running.widths import usual_width
from uvkbench.engine.survey.remembered import failed_probe
from uvkbench.engine.timing import shader_clock, speed
from uvkbench.model.random_arrays import random_array


def failed_diagnostics(device: Device) -> list[str]:
    """A sentence for each probe that failed, which says what rows then lack and what the driver said."""
    require_times(device)
    device.announces_failed_diagnostics = False
    for backend in ("auto", "vulkan"):
        measure(device, "argmax", random_array(1000), variant="shared", local_size=64, backend=backend, budget=0.001)
    for size in device.capabilities.subgroup_sizes:
        usual_width(device, size, "vulkan")
    if "shaderDeviceClock" in device.capabilities.features:
        shader_clock.microseconds_per_tick(device)
    speed.loop_facts(device)
    speed.operations_per_second(device, False)
    return list(filter(None, dict.fromkeys([failed_probe(device.capabilities), *device.failed_diagnostics.values()])))


def diagnostics_run(device: Device) -> Finding:
    failed = failed_diagnostics(device)
    return judged(not failed, "; ".join(failed) or "none failed")
