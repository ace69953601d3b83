"""Test the ways in which uvkbench finds the subgroup size that a kernel really runs at."""

from typing import NamedTuple

from uvkbench.device.client import Device
from uvkbench.engine.binding.program import Program
from uvkbench.engine.evaluation import run_once
from uvkbench.engine.policies.self_test.finding import Finding, judged
from uvkbench.engine.running.compiled import compiled_if_possible, inspection_works
from uvkbench.engine.running.widths import Width, subgroup_width
from uvkbench.model.errors import Unsupported
from uvkbench.model.kernel import Dispatch, Kernel, Output
from uvkbench.model.paths import PROBES


class _Seen(NamedTuple):
    """A kernel's subgroup size as a row would hold it, as gl_NumSubgroups implies, and as the driver states (or 0)."""

    width: Width
    implied: int
    stated: int


def widths_agree(device: Device) -> Finding:
    seen = _seen(device, None)
    reported, measured = seen.width
    figures = {"reported": reported, "ballot": measured, "implied": seen.implied, "stated": seen.stated or None}
    if not measured:
        return judged(False, "the driver cannot run the code that counts lanes", **figures)
    if measured != seen.implied or seen.stated not in (0, measured):
        stated = f", and the driver states {seen.stated}" if seen.stated else ""
        detail = f"a ballot counts {measured} lanes, the number of subgroups implies {seen.implied}{stated}"
        return judged(False, detail, **figures)
    told = "" if reported == measured else f"; shaders are told {reported}, and rows are flagged for it"
    return judged(True, f"they find {measured} lanes{told}", **figures)


def pinned_sizes(device: Device) -> Finding:
    if not device.capabilities.pins_subgroup_size:
        raise Unsupported("a pipeline cannot request a size on this device")
    found = {size: _seen(device, size).implied for size in device.capabilities.subgroup_sizes}
    disobeyed = [f"{lanes} lanes run where {size} are requested" for size, lanes in found.items() if lanes != size]
    obeyed = f"each size runs as requested ({', '.join(map(str, found))})"
    figures = {f"lanes_at_{size}": lanes for size, lanes in found.items()}
    return judged(not disobeyed, "; ".join(disobeyed) or obeyed, **figures)


def _seen(device: Device, subgroup_size: int | None) -> _Seen:
    capabilities = device.capabilities
    if "subgroupBallot" not in capabilities.features:
        raise Unsupported("the device has no ballot to count lanes with")
    # A power of two that holds a full subgroup of any width.
    local_size = 1 << min(capabilities.max_workgroup(subgroup_size), 256).bit_length() - 1
    kernel = Kernel(Dispatch(PROBES / "subgroups.comp", [Output(1, "u32")], local_size=local_size))
    [subgroups] = run_once(device, kernel, "vulkan", subgroup_size)
    work = Program(kernel, subgroup_size, capabilities=capabilities).work
    pipelines = compiled_if_possible(device, work, "vulkan") if inspection_works(device) else None
    implied = local_size // max(int(subgroups), 1)
    return _Seen(subgroup_width(device, work, "vulkan"), implied, pipelines[0].lanes if pipelines else 0)
