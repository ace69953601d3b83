"""A compute pipeline of the direct back end, with its descriptors."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.memory import Allocation, owned
from uvkbench.model.job import Buffer, Descriptor, Launch

_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


def _descriptor_type(descriptor: Descriptor) -> int:
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{descriptor.kind}"))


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
        bindings = [
            vk.VkDescriptorSetLayoutBinding(
                binding=index, descriptorType=_descriptor_type(one), descriptorCount=1, stageFlags=_COMPUTE
            )
            for index, one in enumerate(launch.descriptors)
        ]
        set_layout = self._own("DescriptorSetLayout", vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings))
        self._push = vk.ffi.new("uint8_t[]", list(launch.push))
        ranges = [vk.VkPushConstantRange(stageFlags=_COMPUTE, size=len(launch.push))] if launch.push else []
        layout = vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], pPushConstantRanges=ranges)
        self._layout = self._own("PipelineLayout", layout)
        self._pipeline = self._create(pin, full_subgroups)
        self._sets = self._describe(set_layout, allocations) if bindings else None

    def record_bind(self, commands: Any) -> None:
        # The bare C functions: the package's wrappers take ten times as long, and a batch records hundreds.
        vk.lib.vkCmdBindPipeline(commands, _BIND_POINT, self._pipeline)
        if self._sets is not None:
            vk.lib.vkCmdBindDescriptorSets(commands, _BIND_POINT, self._layout, 0, 1, self._sets, 0, vk.ffi.NULL)
        if self._launch.push:
            vk.lib.vkCmdPushConstants(commands, self._layout, _COMPUTE, 0, len(self._push), self._push)

    def _own(self, kind: str, info: Any) -> Any:
        return owned(self._owner, self._device, kind, info)

    def _create(self, pin: bool, full_subgroups: bool) -> Any:
        launch = self._launch
        module = self._own("ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(launch.spirv), pCode=launch.spirv))
        entries = [
            vk.VkSpecializationMapEntry(constantID=constant, offset=4 * index, size=4)
            for index, (constant, _) in enumerate(launch.constants)
        ]
        words = vk.ffi.new("uint32_t[]", [word for _, word in launch.constants])
        constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=4 * len(entries), pData=words)
        required, flags = None, 0
        if pin and launch.subgroup_size:
            required = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=launch.subgroup_size)
            if full_subgroups and launch.local_size[0] % launch.subgroup_size == 0:
                flags = vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=required, flags=flags, stage=_COMPUTE, module=module, pName="main", pSpecializationInfo=constants
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        start = time.perf_counter()
        pipeline = vk.vkCreateComputePipelines(self._device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
        self.seconds = time.perf_counter() - start
        self._owner.callback(vk.vkDestroyPipeline, self._device, pipeline, None)
        return pipeline

    def _describe(self, set_layout: Any, allocations: Mapping[Buffer, Allocation]) -> Any:
        descriptors = self._launch.descriptors
        sizes = [vk.VkDescriptorPoolSize(type=_descriptor_type(one), descriptorCount=1) for one in descriptors]
        pool = self._own("DescriptorPool", vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes))
        info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
        sets = vk.vkAllocateDescriptorSets(self._device, info)
        for index, one in enumerate(descriptors):
            buffer = one.buffer
            assert buffer
            allocation = allocations[buffer]
            if one.sampling:
                layout = vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
                target = {"pImageInfo": [vk.VkDescriptorImageInfo(allocation.sampler, allocation.view, layout)]}
            else:
                target = {"pBufferInfo": [vk.VkDescriptorBufferInfo(allocation.buffer, 0, buffer.size + buffer.guard)]}
            write = vk.VkWriteDescriptorSet(
                dstSet=sets[0], dstBinding=index, descriptorCount=1, descriptorType=_descriptor_type(one), **target
            )
            vk.vkUpdateDescriptorSets(self._device, 1, [write], 0, None)
        return sets
