"""Run a kernel once, unchecked and untimed."""

from uvkbench.device.client import Device
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.holding import holding
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Kernel


def run_once(device: Device, kernel: Kernel, backend: str = "auto", subgroup_size: int | None = None) -> Array:
    emulated = device.capabilities.device_type == "emulator"
    program = Program(kernel, subgroup_size, capabilities=device.capabilities, debug=emulated)
    if not kernel.result and not program.outputs:
        raise ValueError("the kernel has no Output to return")
    if backend == "auto":
        backend = choose_backend(device, [program])
    admit(device, program, backend)
    try:
        loaded = holding(device).use(program, backend).loaded
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return kernel.result(loaded.read) if kernel.result else loaded.read(program.outputs[-1])
    finally:
        holding(device).drop(program, backend)
