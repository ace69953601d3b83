"""Run a kernel once, unchecked and untimed."""

from uvkbench.device.client import Device
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.holding import held_briefly
from uvkbench.engine.loaded import Loaded
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Kernel, Reader


def run_once(device: Device, kernel: Kernel, backend: str = "auto", subgroup_size: int | None = None) -> Array:
    program = program_for(device, kernel, subgroup_size)
    backend = choose_backend(device, program.work, backend)
    admit(device, program.work, backend)
    with held_briefly(device, program.work, backend) as loaded:
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return result_in(loaded, program)


def program_for(device: Device, kernel: Kernel, subgroup_size: int | None = None) -> Program:
    """The program of a kernel that is run for its result."""
    program = Program(kernel, subgroup_size, capabilities=device.capabilities, debug=device.is_emulated)
    if not kernel.result and not program.outputs:
        raise ValueError("the kernel has no Output to return")
    return program


def reader(loaded: Loaded, program: Program) -> Reader:
    """The `read` that a kernel's own functions are given."""
    return lambda memory: loaded.read(program.slot(memory))


def result_in(loaded: Loaded, program: Program) -> Array:
    """What the kernel's `result` function makes of the buffers, or else its last output."""
    read = reader(loaded, program)
    return program.kernel.result(read) if program.kernel.result else read(program.outputs[-1])
