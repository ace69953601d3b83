"""The descriptor sets of one pipeline of the direct back end."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.memory import Allocation, owned
from uvkbench.model.job import Buffer, Descriptor, Sampling


def _type(kind: str) -> int:
    return int(getattr(vk, f"VK_DESCRIPTOR_TYPE_{kind}"))


def set_layouts(owner: ExitStack, device: Any, descriptors: Sequence[Descriptor]) -> list[Any]:
    """Create a layout for every set up to the highest that is used."""
    counts = Counter((one.set, one.binding, one.kind) for one in descriptors)
    layouts = []
    for number in range(max((one.set for one in descriptors), default=0) + 1):
        bindings = [
            vk.VkDescriptorSetLayoutBinding(binding, _type(kind), count, vk.VK_SHADER_STAGE_COMPUTE_BIT)
            for (set_, binding, kind), count in counts.items()
            if set_ == number
        ]
        layouts.append(
            owned(owner, device, "DescriptorSetLayout", vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings))
        )
    return layouts


class DescriptorSets:
    """Everything it creates is left to `owner` to destroy."""

    def __init__(
        self, owner: ExitStack, device: Any, descriptors: Sequence[Descriptor], allocations: Mapping[Buffer, Allocation]
    ) -> None:
        self._owner, self._device, self._allocations = owner, device, allocations
        self.layouts = set_layouts(owner, device, descriptors)
        self.handles = None
        if descriptors:
            counts = Counter(one.kind for one in descriptors)
            sizes = [vk.VkDescriptorPoolSize(_type(kind), count) for kind, count in counts.items()]
            pool = self._own(
                "DescriptorPool", vk.VkDescriptorPoolCreateInfo(maxSets=len(self.layouts), pPoolSizes=sizes)
            )
            info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=self.layouts)
            self.handles = vk.vkAllocateDescriptorSets(device, info)
            for one in descriptors:
                write = vk.VkWriteDescriptorSet(
                    dstSet=self.handles[one.set],
                    dstBinding=one.binding,
                    dstArrayElement=one.element,
                    descriptorCount=1,
                    descriptorType=_type(one.kind),
                    **self._target(one),
                )
                vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)

    def _own(self, kind: str, info: Any) -> Any:
        return owned(self._owner, self._device, kind, info)

    def _target(self, descriptor: Descriptor) -> dict[str, Any]:
        buffer, sampling = descriptor.buffer, descriptor.sampling
        if not buffer:
            return {"pImageInfo": [vk.VkDescriptorImageInfo(sampler=sampling and self._sampler(sampling, True))]}
        allocation = self._allocations[buffer]
        if descriptor.format:
            format_ = getattr(vk, f"VK_FORMAT_{descriptor.format}")
            info = vk.VkBufferViewCreateInfo(buffer=allocation.buffer, format=format_, range=buffer.size)
            return {"pTexelBufferView": [self._own("BufferView", info)]}
        if buffer.image and "IMAGE" in descriptor.kind:
            sampler = sampling and self._sampler(sampling, buffer.image.levels > 1, "INT" in buffer.image.format)
            view = self._own("ImageView", allocation.view_info(descriptor.level))
            return {"pImageInfo": [vk.VkDescriptorImageInfo(sampler, view, allocation.layout)]}
        guard = buffer.guard if descriptor.kind == "STORAGE_BUFFER" else 0
        offset, size = descriptor.part or (0, buffer.size + guard)
        return {"pBufferInfo": [vk.VkDescriptorBufferInfo(allocation.buffer, offset, size)]}

    def _sampler(self, sampling: Sampling, mipmapped: bool, of_integers: bool = False) -> Any:
        filter_ = getattr(vk, f"VK_FILTER_{sampling.filter}")
        address = getattr(vk, f"VK_SAMPLER_ADDRESS_MODE_{sampling.address}")
        # Coordinates that count texels reach only one level.
        between_levels = "NEAREST" if sampling.unnormalized else sampling.filter
        info = vk.VkSamplerCreateInfo(
            magFilter=filter_,
            minFilter=filter_,
            mipmapMode=getattr(vk, f"VK_SAMPLER_MIPMAP_MODE_{between_levels}"),
            addressModeU=address,
            addressModeV=address,
            addressModeW=address,
            maxLod=vk.VK_LOD_CLAMP_NONE if mipmapped and not sampling.unnormalized else 0,
            unnormalizedCoordinates=sampling.unnormalized,
            borderColor=getattr(vk, f"VK_BORDER_COLOR_{'INT' if of_integers else 'FLOAT'}_TRANSPARENT_BLACK"),
        )
        return self._own("Sampler", info)
