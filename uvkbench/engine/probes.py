"""Small kernels that ask a device what its capabilities do not tell. Answers last as long as the worker."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from uvkbench.device.client import Device, Prepared, per_worker
from uvkbench.engine.binding.program import Program
from uvkbench.engine.binding.work import Slot, Work
from uvkbench.engine.checking.poisons import UNWRITTEN
from uvkbench.engine.holding import held_briefly
from uvkbench.engine.loaded import Loaded
from uvkbench.model.errors import Unsupported
from uvkbench.model.job import Buffer, Descriptor, Job, Launch
from uvkbench.model.kernel import Dispatch, Kernel, Scratch
from uvkbench.model.paths import PROBES
from uvkbench.shader.module import read
from uvkbench.shader.patch import with_lane_count, with_last_loop

SPIN_LOCAL_SIZE = 128
SPIN_OPERATIONS_PER_STEP = 3
_CHASE_STEPS = 70_000
_CHASE_STRIDE = 33
_CHASE_LENGTH = 1 << 20


def load(device: Device, name: str, dispatch: Dispatch, backend: str = "vulkan") -> Loaded:
    return Loaded(device, Program(Kernel(dispatch), namespace=name).work, backend)


def spin(device: Device, groups: int, steps: int, doubles: bool = False) -> Loaded:
    launch: dict[str, Any] = {"local_size": SPIN_LOCAL_SIZE, "defines": {"DOUBLES": 1} if doubles else {}}
    return load(device, "spin", Dispatch(PROBES / "spin.comp", [Scratch(1)], groups=groups, push=[steps], **launch))


@per_worker
def empty(device: Device, backend: str) -> Loaded:
    return load(device, "empty", Dispatch(PROBES / "empty.comp", [Scratch(1)]), backend)


@per_worker
def cache_sweep(device: Device, backend: str) -> Prepared:
    """Reads at least twice the largest cache of today's devices of that kind."""
    capabilities = device.capabilities
    mebibytes = 32 if capabilities.is_mobile else 256 if capabilities.device_type in ("discrete", "virtual") else 64
    count = min(mebibytes << 20, capabilities.max_buffer_bytes, capabilities.memory_bytes // 8) // 16
    buffers = [Scratch((count, 4), fill=0x9E3779B9), Scratch(1)]
    dispatch = Dispatch(PROBES / "sweep.comp", buffers, groups=4096, local_size=128, push=[count])
    return load(device, "sweep", dispatch, backend).job


class LoopFacts(NamedTuple):
    trip_limit: int | None
    seconds_per_trip: float


@per_worker
def loop_facts(device: Device) -> LoopFacts:
    """After how many trips the driver ends a loop by itself, and what a trip that waits for memory costs."""
    chain = (np.arange(_CHASE_LENGTH, dtype=np.uint32) + _CHASE_STRIDE) % _CHASE_LENGTH
    with load(device, "chase", Dispatch(PROBES / "chase.comp", [chain, Scratch(1)], push=[_CHASE_STEPS])) as loaded:
        seconds = min(loaded.run(), loaded.run())
        trips = int(loaded.read(loaded.work.slots[0])[0]) * pow(_CHASE_STRIDE, -1, _CHASE_LENGTH) % _CHASE_LENGTH
    return LoopFacts(trips if trips < _CHASE_STEPS else None, seconds / max(trips, 1))


def passes_with_loops(work: Work) -> dict[str, Launch]:
    steps = zip(work.pass_names, work.job.steps, strict=True)
    return {name: step for name, step in steps if isinstance(step, Launch) and read(step.spirv).find("LoopMerge")}


def passes_cut_short(device: Device, work: Work) -> list[str]:
    """Those in which the driver ends loops by itself. A twin of the work runs once, and overwrites its outputs."""
    twins, slots = {}, {}
    for number, (name, launch) in enumerate(passes_with_loops(work).items()):
        slots[name] = Slot(Buffer(f"last loop {number}", 12), (3,), np.dtype(np.uint32), 12, 0, None)
        twins[name] = _twin(launch, with_last_loop, slots[name].buffer)
    if not twins:
        return []
    steps = tuple(twins.get(name, step) for name, step in zip(work.pass_names, work.job.steps, strict=True))
    twin = replace(work, job=replace(work.job, steps=steps), slots=(*work.slots, *slots.values()))
    with held_briefly(device, twin, "vulkan") as loaded:
        loaded.poison(UNWRITTEN[0])
        loaded.run()
        return [name for name, slot in slots.items() if loaded.read(slot)[0]]


def _twin(launch: Launch, patch: Callable[[bytes, str, int], bytes], results: Buffer) -> Launch:
    """The launch with a patched module, which writes to one more binding."""
    binding = max((one.binding + 1 for one in launch.descriptors if not one.set), default=0)
    return replace(
        launch,
        spirv=patch(launch.spirv, launch.entry, binding),
        descriptors=(*launch.descriptors, Descriptor(0, binding, results)),
        writes=(*launch.writes, results),
    )


def sized_spin(device: Device, seconds: float, doubles: bool = False) -> tuple[Loaded, float]:
    """A spin with enough workgroups to take about this long, and the operations per second that it reaches."""
    groups, steps, repeats = 4, 2000, 4
    while True:
        loaded = spin(device, groups, steps, doubles)
        taken = min(run.seconds for run in device.submit([[loaded.job] * repeats] * 2)) / repeats
        if taken >= seconds or groups > 30_000:
            return loaded, groups * SPIN_LOCAL_SIZE * steps * SPIN_OPERATIONS_PER_STEP / taken
        loaded.close()
        groups *= 2


@per_worker
def operations_per_second(device: Device, doubles: bool) -> float:
    loaded, rate = sized_spin(device, 0.002, doubles)
    loaded.close()
    return rate


class Width(NamedTuple):
    reported: int
    measured: int | None


def subgroup_width(device: Device, work: Work, backend: str) -> Width:
    """The subgroup size that the work's pipeline is told, and the lanes that a ballot in it counts."""
    capabilities = device.capabilities
    usual = usual_width(device, work.subgroup_size, backend)
    # A pinned size is no promise either: Adreno compiles most pipelines for 64 lanes when asked for 128.
    if not usual.measured or capabilities.has_fixed_subgroup_size or not work.job.launches:
        return usual
    # The usual width stands in for an unknown one only where the device admits to no other.
    unknown = Width(usual.reported, None) if capabilities.subgroup_size_range else usual
    try:
        reported, counted = _count_lanes(device, work, backend)
    except Unsupported:
        # The twin has one binding more than the kernel.
        return unknown
    # A workgroup that fits in one subgroup may not fill it, and then the count says nothing of the width.
    if counted == math.prod(work.job.launches[0].local_size) and counted < reported:
        return unknown if reported == usual.reported else Width(reported, None)
    return Width(reported, counted)


@per_worker
def usual_width(device: Device, subgroup_size: int | None, backend: str) -> Width:
    """From a workgroup that holds a full subgroup of any width."""
    if "subgroupBallot" not in device.capabilities.features:
        return Width(subgroup_size or device.capabilities.subgroup_size, None)
    local_size = min(128, device.capabilities.max_workgroup(subgroup_size))
    work = Program(Kernel(Dispatch(PROBES / "width.comp", local_size=local_size)), subgroup_size).work
    return Width(*_count_lanes(device, work, backend))


def _count_lanes(device: Device, work: Work, backend: str) -> tuple[int, int]:
    """Runs a twin of the work's first pipeline, with the counting code in front."""
    counts = Buffer("width", 12)
    twin = _twin(work.job.launches[0], with_lane_count, counts)
    twin = replace(twin, indirect=None, writes=(counts,), groups=(1, 1, 1))
    prepared = device.prepare(Job((twin,), work.job.features, work.job.vulkan), work.contents, backend)
    device.fill(prepared.backend, counts, 0)
    device.submit([[prepared]])
    words = np.empty(2, np.uint32)
    device.read(prepared.backend, counts, words.view(np.uint8).data)
    device.release(prepared)
    return int(words[0]), int(words[1])
