"""Finds the subgroup size that a kernel really runs with. A count by ballot overrules what the driver states."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running import probes
from uvkbench.engine.running.compiled import Compiled, distinct_launches
from uvkbench.engine.running.diagnostics import diagnostic, of_one_kernel
from uvkbench.model.job import Buffer, Job, Launch
from uvkbench.shader.patch import with_lane_count

_LOSS = "subgroup_size_measured may be empty"


class Width(NamedTuple):
    """The size that the shader is told, and the one that runs. The second is None if it is not known."""

    reported: int
    measured: int | None


def subgroup_width(device: Device, work: Work, backend: str, launch: Launch | None = None) -> Width:
    """Return the subgroup size of that launch of the work, or else of its first launch."""
    capabilities = device.capabilities
    usual = usual_width(device, work.subgroup_size, backend)
    # A pinned size is no promise either: Adreno compiles most pipelines for 64 lanes when asked for 128.
    if not usual.measured or capabilities.has_fixed_subgroup_size or not work.job.launches:
        return usual
    # The usual width stands in for an unknown one only where the device admits to no other.
    unknown = Width(usual.reported, None) if capabilities.subgroup_size_range else usual
    chosen = launch or work.job.launches[0]
    # The copy that counts has one binding more than the kernel, which may be one too many for the device.
    if not (
        found := of_one_kernel(
            device, "counting a kernel's lanes", _LOSS, lambda: _count(device, work, chosen, backend)
        )
    ):
        return unknown
    # A workgroup that fits in one subgroup may not fill it, and then the count says nothing of the width.
    if found.measured == math.prod(chosen.local_size) and found.measured < found.reported:
        return unknown if found.reported == usual.reported else Width(found.reported, None)
    return found


def usual_width(device: Device, subgroup_size: int | None, backend: str) -> Width:
    """Return the subgroup size of an empty shader, whose workgroup is large enough to fill any subgroup."""
    can_count = "subgroupBallot" in device.capabilities.features
    counted = _count_in_an_empty_shader(device, subgroup_size, backend) if can_count else None
    return counted or Width(subgroup_size or device.capabilities.subgroup_size, None)


def with_stated_sizes(device: Device, work: Work, backend: str, first: Width, pipelines: Sequence[Compiled]) -> Width:
    """Refine `first`, the first launch's width, with the sizes that the driver states for the `pipelines`.

    A stated size is used where no lanes could be counted. A later pass is counted too if its stated size differs.
    """
    stated = pipelines[0].lanes if pipelines else 0
    if backend == "vulkan" and device.capabilities.subgroup_size_range and not work.subgroup_size:
        # The size may vary, so each shader is told the one that it has.
        return Width(stated, stated) if stated and not first.measured else first
    found = Width(first.reported, first.measured or stated or None)
    for launch, pipeline in list(zip(distinct_launches(work.job.launches), pipelines, strict=True))[1:]:
        if found.measured in (None, found.reported) and pipeline.lanes not in (0, found.reported):
            found = Width(found.reported, subgroup_width(device, work, backend, launch).measured or pipeline.lanes)
    return found


@diagnostic("the probe that counts lanes", _LOSS)
def _count_in_an_empty_shader(device: Device, subgroup_size: int | None, backend: str) -> Width:
    work = probes.empty_workgroup(min(128, device.capabilities.max_workgroup(subgroup_size)), subgroup_size)
    return _count(device, work, work.job.launches[0], backend)


def _count(device: Device, work: Work, launch: Launch, backend: str) -> Width:
    """Run a copy of the launch's pipeline that has code to count the lanes in front of its own."""
    counts = Buffer("width", 12)
    twin = replace(probes.twin_of(launch, with_lane_count, counts), indirect=None, writes=(counts,), groups=(1, 1, 1))
    prepared = device.prepare(Job((twin,), work.job.features, work.job.vulkan), work.contents, backend)
    device.fill(prepared.backend, counts, 0)
    device.submit([[prepared]])
    words = np.empty(2, np.uint32)
    device.read(prepared.backend, counts, words.view(np.uint8).data)
    device.release(prepared)
    return Width(int(words[0]), int(words[1]))
