"""Run a kernel once, unchecked and untimed."""

from collections.abc import Iterator
from contextlib import contextmanager

from uvkbench.device.client import Device
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.holding import holding
from uvkbench.engine.loaded import Loaded
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Kernel


def run_once(device: Device, kernel: Kernel, backend: str = "auto", subgroup_size: int | None = None) -> Array:
    with loaded_once(device, program_for(device, kernel, subgroup_size), backend) as loaded:
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return loaded.result()


def program_for(device: Device, kernel: Kernel, subgroup_size: int | None = None) -> Program:
    """The program of a kernel that is run for its result."""
    emulated = device.capabilities.device_type == "emulator"
    program = Program(kernel, subgroup_size, capabilities=device.capabilities, debug=emulated)
    if not kernel.result and not program.outputs:
        raise ValueError("the kernel has no Output to return")
    return program


@contextmanager
def loaded_once(device: Device, program: Program, backend: str) -> Iterator[Loaded]:
    """The program stays on the device only until the block ends."""
    if backend == "auto":
        backend = choose_backend(device, [program])
    admit(device, program, backend)
    try:
        yield holding(device).use(program, backend).loaded
    finally:
        holding(device).drop(program, backend)
