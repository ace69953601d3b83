"""Run a kernel once, unchecked and untimed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from uvkbench.device.client import Device
from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.selection import Target
from uvkbench.emulator.printout import Printer, left_out, within_limit
from uvkbench.emulator.settings import Settings
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Kernel, Reader


def run_once(device: Device, kernel: Kernel, backend: str, subgroup_size: int | None) -> Array:
    program = program_for(device, kernel, subgroup_size)
    backend = choose_backend(device, program.work, backend)
    admit(device, program.work, backend)
    with _printing(device, program) as device, held_briefly(device, program.work, backend) as loaded:
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return result_in(loaded, program)


def open_emulator(target: Target, settings: Settings) -> Device:
    """Open the target's emulator with other settings."""
    assert isinstance(target.host, EmulatorHost)
    return Device(replace(target, host=replace(target.host, settings=settings)))


@contextmanager
def _printing(device: Device, program: Program) -> Iterator[Device]:
    """Yield the device to run on. What an emulated shader prints then goes to standard error, even after a fault."""
    host, printer = device.target.host, Printer()
    if not isinstance(host, EmulatorHost) or not program.prints:
        yield device
        return
    try:
        with open_emulator(device.target, replace(host.settings, printer=printer)) as listening:
            yield listening
    finally:
        printout = printer.printout()
        [shown] = within_limit([printout.lines])
        for line in (*shown, *left_out(printout.total - len(shown))):
            print(line, file=sys.stderr)


def program_for(device: Device, kernel: Kernel, subgroup_size: int | None = None) -> Program:
    """Compile a kernel that is run for its result. Raises ValueError if it has none."""
    program = Program(kernel, subgroup_size, capabilities=device.capabilities, debug=device.is_emulated)
    if not kernel.result and not program.outputs:
        raise ValueError("the kernel has no Output to return: bind one, or give the Kernel a `result` function")
    return program


def reader(loaded: Loaded, program: Program) -> Reader:
    """The `read` that a kernel's own functions are given."""
    return lambda memory: loaded.read(program.slot(memory))


def result_in(loaded: Loaded, program: Program) -> Array:
    """What the kernel's `result` function makes of the buffers, or else its last output."""
    read = reader(loaded, program)
    return program.kernel.result(read) if program.kernel.result else read(program.outputs[-1])
