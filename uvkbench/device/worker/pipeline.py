"""A compute pipeline of the direct back end, with its descriptors."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import vulkan as vk

from uvkbench.device.worker import library
from uvkbench.device.worker.descriptors import DescriptorSets
from uvkbench.device.worker.memory import Allocation, owned
from uvkbench.model.job import Buffer, Launch

_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
# VkPipelineShaderStageCreateFlagBits, for which the package has None.
_VARYING_SIZE, _FULL_SUBGROUPS = 1, 2
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


class Sizing(NamedTuple):
    """What a pipeline may ask of its subgroups."""

    pin: bool = False
    full: bool = False
    # Unless it is allowed to vary, Intel's driver runs 8 or 16 lanes and tells the shader 32.
    vary: bool = False


class Pipeline:
    """Everything it creates is left to `owner` to destroy."""

    def __init__(
        self, owner: ExitStack, device: Any, launch: Launch, allocations: Mapping[Buffer, Allocation], sizing: Sizing
    ) -> None:
        self._launch = launch
        self._sets = DescriptorSets(owner, device, launch.descriptors, allocations)
        push = bytearray(launch.push)
        for offset, buffer in launch.addresses:
            push[offset : offset + 8] = allocations[buffer].address()
        self._push = vk.ffi.new("uint8_t[]", list(push))
        self._layout = create_layout(owner, device, launch, self._sets.layouts)
        self._pipeline, self.seconds = create_pipeline(owner, device, launch, self._layout, sizing)

    def record_bind(self, commands: Any) -> None:
        # The bare C functions: the package's wrappers take ten times as long, and a batch records hundreds.
        vk.lib.vkCmdBindPipeline(commands, _BIND_POINT, self._pipeline)
        if (sets := self._sets.handles) is not None:
            vk.lib.vkCmdBindDescriptorSets(commands, _BIND_POINT, self._layout, 0, len(sets), sets, 0, vk.ffi.NULL)
        if self._launch.push:
            vk.lib.vkCmdPushConstants(commands, self._layout, _COMPUTE, 0, len(self._push), self._push)


def create_layout(owner: ExitStack, device: Any, launch: Launch, sets: Sequence[Any]) -> Any:
    ranges = [vk.VkPushConstantRange(stageFlags=_COMPUTE, size=len(launch.push))] if launch.push else []
    info = vk.VkPipelineLayoutCreateInfo(pSetLayouts=sets, pPushConstantRanges=ranges)
    return owned(owner, device, "PipelineLayout", info)


def create_pipeline(
    owner: ExitStack, device: Any, launch: Launch, layout: Any, sizing: Sizing, flags: int = 0
) -> tuple[Any, float]:
    """Returns the pipeline, and the seconds that the driver took to create it."""
    code = vk.VkShaderModuleCreateInfo(codeSize=len(launch.spirv), pCode=launch.spirv)
    sizes = dict(launch.constant_sizes)
    entries = [
        vk.VkSpecializationMapEntry(constantID=constant, offset=8 * index, size=sizes.get(constant, 4))
        for index, (constant, _) in enumerate(launch.constants)
    ]
    words = vk.ffi.new("uint64_t[]", [bits for _, bits in launch.constants])
    constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=8 * len(entries), pData=words)
    required, subgroups = None, _VARYING_SIZE if sizing.vary else 0
    if sizing.pin and launch.subgroup_size:
        required = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=launch.subgroup_size)
        subgroups = _FULL_SUBGROUPS if sizing.full and launch.local_size[0] % launch.subgroup_size == 0 else 0
    stage = vk.VkPipelineShaderStageCreateInfo(
        pNext=required,
        flags=subgroups,
        stage=_COMPUTE,
        module=owned(owner, device, "ShaderModule", code),
        pName=launch.entry,
        pSpecializationInfo=constants,
    )
    info = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=layout)
    start = library.current.now()
    pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
    seconds = library.current.seconds(start, library.current.now())
    owner.callback(vk.vkDestroyPipeline, device, pipeline, None)
    return pipeline, seconds
