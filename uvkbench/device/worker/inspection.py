"""What the driver's compiler made of a launch, by VK_KHR_pipeline_executable_properties."""

from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.descriptors import set_layouts
from uvkbench.device.worker.instance import text
from uvkbench.device.worker.pipeline import Sizing, create_layout, create_pipeline
from uvkbench.model.job import Launch

# VkPipelineCreateFlagBits.
_CAPTURE_STATISTICS, _CAPTURE_CODE = 0x40, 0x80
# VkStructureType.
_PIPELINE, _PROPERTIES, _EXECUTABLE, _STATISTIC, _REPRESENTATION = range(1000269001, 1000269006)
# By VkPipelineExecutableStatisticFormatKHR.
_VALUES = ("b32", "i64", "u64", "f64")


def inspect(device: Any, launch: Launch, sizing: Sizing, with_code: bool) -> dict[str, Any]:
    """This creates a pipeline of its own, since the capture flags may change the code. It runs nothing."""
    with ExitStack() as owner:
        layout = create_layout(owner, device, launch, set_layouts(owner, device, launch.descriptors))
        flags = _CAPTURE_STATISTICS | (_CAPTURE_CODE if with_code else 0)
        pipeline, _ = create_pipeline(owner, device, launch, layout, sizing, flags)
        whole = vk.ffi.new("VkPipelineInfoKHR*", {"sType": _PIPELINE, "pipeline": pipeline})
        executables = _listed(device, "Properties", whole, "Properties", _PROPERTIES)
        if not len(executables):
            return {"lanes": 0, "statistics": [], "code": []}
        # A compute pipeline has one stage.
        first = vk.ffi.new("VkPipelineExecutableInfoKHR*", {"sType": _EXECUTABLE, "pipeline": pipeline})
        statistics = _listed(device, "Statistics", first, "Statistic", _STATISTIC)
        return {
            "lanes": executables[0].subgroupSize,
            "statistics": [(text(one.name), _value(one)) for one in statistics],
            "code": _code(device, first) if with_code else [],
        }


def _value(statistic: Any) -> Any:
    value = getattr(statistic.value, _VALUES[statistic.format])
    # NVIDIA's driver 580 sets bit 36 of this one.
    return value & 0xFFFFFFFF if text(statistic.name) == "Local Memory Size" else value


def _function(device: Any, subject: str) -> Any:
    name = f"vkGetPipelineExecutable{subject}KHR"
    return vk.ffi.cast(f"PFN_{name}", vk.lib.vkGetDeviceProcAddr(device, name.encode()))


def _listed(device: Any, subject: str, info: Any, structure: str, structure_type: int) -> Any:
    query, count = _function(device, subject), vk.ffi.new("uint32_t*")
    query(device, info, count, vk.ffi.NULL)
    entries = vk.ffi.new(f"VkPipelineExecutable{structure}KHR[]", [{"sType": structure_type}] * count[0])
    if count[0]:
        query(device, info, count, entries)
    return entries


def _code(device: Any, executable: Any) -> list[tuple[str, str]]:
    """The name and text of each internal representation. The second query gives sizes, and a third the contents."""
    forms = _listed(device, "InternalRepresentations", executable, "InternalRepresentation", _REPRESENTATION)
    if not len(forms):
        return []
    contents = [vk.ffi.new("char[]", form.dataSize + 1) for form in forms]
    for form, room in zip(forms, contents, strict=True):
        form.pData = room
    _function(device, "InternalRepresentations")(device, executable, vk.ffi.new("uint32_t*", len(forms)), forms)
    return [(text(form.name), text(room)) for form, room in zip(forms, contents, strict=True) if form.isText]
