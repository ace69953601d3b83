"""Small kernels that ask a device what its capabilities do not tell. Answers last as long as the worker."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from uvkbench.device.client import Device, Prepared, per_worker
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Slot, Work
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.job import ROBUST_BACKEND, Buffer, Descriptor, Launch
from uvkbench.model.kernel import Dispatch, Kernel, Scratch
from uvkbench.model.paths import PROBES
from uvkbench.shader.module import read
from uvkbench.shader.patch import with_last_loop

SPIN_LOCAL_SIZE = 128


def stand_in_for(backend: str) -> str:
    """Return the back end whose probes answer for this one. The robust one records commands as the direct one does."""
    return "vulkan" if backend == ROBUST_BACKEND else backend


def load(device: Device, name: str, dispatch: Dispatch, backend: str = "vulkan") -> Loaded:
    return Loaded(device, Program(Kernel(dispatch), namespace=name).work, backend)


def spin_dispatch(groups: int, steps: int, doubles: bool = False) -> Dispatch:
    launch: dict[str, Any] = {"local_size": SPIN_LOCAL_SIZE, "defines": {"DOUBLES": 1} if doubles else {}}
    return Dispatch(PROBES / "spin.comp", [Scratch(1)], groups=groups, push=[steps], **launch)


def spin(device: Device, groups: int, steps: int, doubles: bool = False, backend: str = "vulkan") -> Loaded:
    return load(device, "spin", spin_dispatch(groups, steps, doubles), backend)


def empty_workgroup(local_size: int, subgroup_size: int | None = None) -> Work:
    """A shader that does nothing and binds nothing."""
    return Program(Kernel(Dispatch(PROBES / "width.comp", local_size=local_size)), subgroup_size).work


@per_worker
def empty(device: Device, backend: str) -> Loaded:
    return load(device, "empty", Dispatch(PROBES / "empty.comp", [Scratch(1)]), backend)


@per_worker
def cache_sweep(device: Device, backend: str) -> Prepared:
    """Return a job that empties the caches, by reading at least twice the largest cache of this kind of device."""
    capabilities = device.capabilities
    mebibytes = 32 if capabilities.is_mobile else 256 if capabilities.device_type in ("discrete", "virtual") else 64
    count = min(mebibytes << 20, capabilities.max_buffer_bytes, capabilities.memory_bytes // 8) // 16
    buffers = [Scratch((count, 4), fill=0x9E3779B9), Scratch(1)]
    dispatch = Dispatch(PROBES / "sweep.comp", buffers, groups=4096, local_size=128, push=[count])
    return load(device, "sweep", dispatch, backend).job


@diagnostic("the empty dispatch", "empty_dispatch_us is empty, and a host-timed device has no times by pass")
def can_run_empty(device: Device, backend: str) -> bool:
    empty(device, backend).run()
    return True


@diagnostic("the sweep of memory", "the GPU's memory clock may not be held, and `cache=cold` cannot run")
def can_sweep(device: Device, backend: str) -> bool:
    cache_sweep(device, backend)
    return True


def passes_with_loops(work: Work) -> dict[str, Launch]:
    steps = zip(work.pass_names, work.job.steps, strict=True)
    return {name: step for name, step in steps if isinstance(step, Launch) and read(step.spirv).find("LoopMerge")}


def passes_cut_short(device: Device, work: Work) -> list[str]:
    """Name the passes whose loops the driver ends early. This runs a patched copy, which overwrites the outputs.

    The copy has a short loop added to the end of each pass. The driver's cap is for all of an invocation's loops
    together, so that loop is cut short only if the pass has used the cap up.
    """
    twins, slots = {}, {}
    for number, (name, launch) in enumerate(passes_with_loops(work).items()):
        slots[name] = Slot(Buffer(f"last loop {number}", 12), (3,), np.dtype(np.uint32), 12, 0, None)
        twins[name] = twin_of(launch, with_last_loop, slots[name].buffer)
    if not twins:
        return []
    steps = tuple(twins.get(name, step) for name, step in zip(work.pass_names, work.job.steps, strict=True))
    twin = replace(work, job=replace(work.job, steps=steps), slots=(*work.slots, *slots.values()))
    with held_briefly(device, twin, "vulkan") as loaded:
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return [name for name, slot in slots.items() if loaded.read(slot)[0]]


def twin_of(launch: Launch, patch: Callable[[bytes, str, int], bytes], results: Buffer) -> Launch:
    """Return the launch with a patched shader, which writes its findings to `results` at one more binding."""
    binding = max((one.binding + 1 for one in launch.descriptors if not one.set), default=0)
    return replace(
        launch,
        spirv=patch(launch.spirv, launch.entry, binding),
        descriptors=(*launch.descriptors, Descriptor(0, binding, results)),
        writes=(*launch.writes, results),
    )
