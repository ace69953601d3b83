"""Has a GPU's driver compile the pipelines of coming cases in parallel, since it uses one core for each."""

from collections.abc import Hashable, Iterable
from contextlib import suppress

from uvkbench.device.client import Device, per_worker
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running.compiled import compile_together, inspection_works
from uvkbench.model.errors import DeviceError
from uvkbench.model.kernel import Kernel


def compile_ahead(device: Device, kernels: Iterable[tuple[Kernel, int | None]]) -> None:
    """Each kernel comes with its subgroup size. Only caches are filled, and nothing is left compiling afterwards.

    Whatever fails here fails again in its case's turn, which reports it.
    """
    capabilities = device.capabilities
    # A software driver compiles in a pipeline's first run, and a phone's agent makes one call at a time.
    if capabilities.is_software or capabilities.is_mobile:
        return
    with suppress(DeviceError):
        if inspection_works(device):
            compile_together(device, _new_works(device, kernels))


def _new_works(device: Device, kernels: Iterable[tuple[Kernel, int | None]]) -> list[Work]:
    works = []
    for kernel, subgroup_size in kernels:
        with suppress(Exception):
            if work := _new_work(device, kernel, subgroup_size):
                works.append(work)
                works += filter(None, (_new_work(device, one, subgroup_size) for one in kernel.edge_cases()))
    return works


def _new_work(device: Device, kernel: Kernel, subgroup_size: int | None) -> Work | None:
    """Return the kernel's work, or None if the device cannot run it or has already been sent the same pipelines."""
    keys = {repr((one.path, one.defines, one.constants, one.local_size, subgroup_size)) for one in kernel.dispatches}
    if keys <= _met(device):
        return None
    work = Program(kernel, subgroup_size, capabilities=device.capabilities).work
    if device.why_unsupported(work.job, "vulkan"):
        return None
    _met(device).update(keys)
    return work


@per_worker
def _met(device: Device) -> set[Hashable]:
    return set()
