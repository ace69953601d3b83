"""Buffers and sampled images of the direct back end."""

from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.instance import PhysicalDevice
from uvkbench.model.job import Buffer, Image

_DEVICE_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_TRANSFERS = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT


def owned(owner: ExitStack, device: Any, kind: str, info: Any) -> Any:
    """vkCreate<kind>, with the matching vkDestroy<kind> left to `owner`."""
    handle = getattr(vk, f"vkCreate{kind}")(device, info, None)
    owner.callback(getattr(vk, f"vkDestroy{kind}"), device, handle, None)
    return handle


class Allocation:
    """A buffer with its memory. For an image, the buffer holds the texels that `record_upload` copies in."""

    def __init__(self, physical: PhysicalDevice, device: Any, buffer: Buffer) -> None:
        self._physical, self._device = physical, device
        with ExitStack() as self._owner:
            info = vk.VkBufferCreateInfo(
                size=buffer.size + buffer.guard, usage=vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | _TRANSFERS
            )
            self.buffer = owned(self._owner, device, "Buffer", info)
            self.memory = self._allocate(vk.vkGetBufferMemoryRequirements(device, self.buffer), buffer.host_visible)
            vk.vkBindBufferMemory(device, self.buffer, self.memory, 0)
            if buffer.image:
                self._create_image(buffer.image)
            self._owner = self._owner.pop_all()

    def close(self) -> None:
        self._owner.close()

    def record_upload(self, commands: Any) -> None:
        write, read = vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
        self._record_transition(commands, vk.VK_IMAGE_LAYOUT_UNDEFINED, write)
        layers = vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=1)
        region = vk.VkBufferImageCopy(imageSubresource=layers, imageExtent=self._extent)
        vk.vkCmdCopyBufferToImage(commands, self.buffer, self._image, write, 1, [region])
        self._record_transition(commands, write, read)

    def _allocate(self, needs: Any, host_visible: bool) -> Any:
        properties = self._physical.memory
        required = _MAPPABLE if host_visible else _DEVICE_LOCAL
        candidates = {
            index: properties.memoryTypes[index].propertyFlags
            for index in range(properties.memoryTypeCount)
            if needs.memoryTypeBits >> index & 1 and properties.memoryTypes[index].propertyFlags & required == required
        }
        chosen = min(candidates)
        if host_visible:
            # The host's own memory rather than a window on the card's, and cached so that reading it is quick.
            chosen = min(candidates, key=lambda i: (candidates[i] & _DEVICE_LOCAL, not candidates[i] & _CACHED, i))
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=chosen)
        memory = vk.vkAllocateMemory(self._device, info, None)
        self._owner.callback(vk.vkFreeMemory, self._device, memory, None)
        return memory

    def _create_image(self, image: Image) -> None:
        texel_format = getattr(vk, f"VK_FORMAT_{image.format}")
        self._extent = vk.VkExtent3D(image.width, image.height, 1)
        self._range = vk.VkImageSubresourceRange(aspectMask=_COLOUR, levelCount=1, layerCount=1)
        info = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=texel_format,
            extent=self._extent,
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=vk.VK_IMAGE_USAGE_SAMPLED_BIT | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
        )
        self._image = owned(self._owner, self._device, "Image", info)
        memory = self._allocate(vk.vkGetImageMemoryRequirements(self._device, self._image), host_visible=False)
        vk.vkBindImageMemory(self._device, self._image, memory, 0)
        view = vk.VkImageViewCreateInfo(
            image=self._image, viewType=vk.VK_IMAGE_VIEW_TYPE_2D, format=texel_format, subresourceRange=self._range
        )
        self.view = owned(self._owner, self._device, "ImageView", view)
        clamp = vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE
        sampler = vk.VkSamplerCreateInfo(addressModeU=clamp, addressModeV=clamp, addressModeW=clamp)
        self.sampler = owned(self._owner, self._device, "Sampler", sampler)

    def _record_transition(self, commands: Any, old: int, new: int) -> None:
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
            oldLayout=old,
            newLayout=new,
            image=self._image,
            subresourceRange=self._range,
        )
        everything = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        vk.vkCmdPipelineBarrier(commands, everything, everything, 0, 0, None, 0, None, 1, [barrier])
