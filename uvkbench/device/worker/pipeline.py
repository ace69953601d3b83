"""A compute pipeline of the direct back end, with its descriptors."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker import library
from uvkbench.device.worker.descriptors import DescriptorSets
from uvkbench.device.worker.memory import Allocation, owned
from uvkbench.model.job import Buffer, Launch

_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
# VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT, for which the package has None.
_FULL_SUBGROUPS = 2
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


class Pipeline:
    """Everything it creates is left to `owner` to destroy."""

    def __init__(
        self,
        owner: ExitStack,
        device: Any,
        launch: Launch,
        allocations: Mapping[Buffer, Allocation],
        pin: bool,
        full_subgroups: bool,
    ) -> None:
        self._owner, self._device, self._launch = owner, device, launch
        self._sets = DescriptorSets(owner, device, launch.descriptors, allocations)
        push = bytearray(launch.push)
        for offset, buffer in launch.addresses:
            push[offset : offset + 8] = allocations[buffer].address()
        self._push = vk.ffi.new("uint8_t[]", list(push))
        ranges = [vk.VkPushConstantRange(stageFlags=_COMPUTE, size=len(push))] if push else []
        layout = vk.VkPipelineLayoutCreateInfo(pSetLayouts=self._sets.layouts, pPushConstantRanges=ranges)
        self._layout = self._own("PipelineLayout", layout)
        self._pipeline = self._create(pin, full_subgroups)

    def record_bind(self, commands: Any) -> None:
        # The bare C functions: the package's wrappers take ten times as long, and a batch records hundreds.
        vk.lib.vkCmdBindPipeline(commands, _BIND_POINT, self._pipeline)
        if (sets := self._sets.handles) is not None:
            vk.lib.vkCmdBindDescriptorSets(commands, _BIND_POINT, self._layout, 0, len(sets), sets, 0, vk.ffi.NULL)
        if self._launch.push:
            vk.lib.vkCmdPushConstants(commands, self._layout, _COMPUTE, 0, len(self._push), self._push)

    def _own(self, kind: str, info: Any) -> Any:
        return owned(self._owner, self._device, kind, info)

    def _create(self, pin: bool, full_subgroups: bool) -> Any:
        launch = self._launch
        module = self._own("ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(launch.spirv), pCode=launch.spirv))
        sizes = dict(launch.constant_sizes)
        entries = [
            vk.VkSpecializationMapEntry(constantID=constant, offset=8 * index, size=sizes.get(constant, 4))
            for index, (constant, _) in enumerate(launch.constants)
        ]
        words = vk.ffi.new("uint64_t[]", [bits for _, bits in launch.constants])
        constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=8 * len(entries), pData=words)
        required, flags = None, 0
        if pin and launch.subgroup_size:
            required = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=launch.subgroup_size)
            if full_subgroups and launch.local_size[0] % launch.subgroup_size == 0:
                flags = _FULL_SUBGROUPS
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=required,
            flags=flags,
            stage=_COMPUTE,
            module=module,
            pName=launch.entry,
            pSpecializationInfo=constants,
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        start = library.current.now()
        pipeline = vk.vkCreateComputePipelines(self._device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
        self.seconds = library.current.seconds(start, library.current.now())
        self._owner.callback(vk.vkDestroyPipeline, self._device, pipeline, None)
        return pipeline
