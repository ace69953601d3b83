"""Buffers and images of the direct back end."""

from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.instance import PhysicalDevice
from uvkbench.model.job import Buffer, Image

_DEVICE_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_TRANSFERS = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
# The package lacks some of these as constants, or has None for them.
_USES = vk.ffi.typeof("VkBufferUsageFlagBits").relements
_ADDRESSED = vk.ffi.typeof("VkMemoryAllocateFlagBits").relements["VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT"]
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT


def owned(owner: ExitStack, device: Any, kind: str, info: Any) -> Any:
    """vkCreate<kind>, with the matching vkDestroy<kind> left to `owner`."""
    handle = getattr(vk, f"vkCreate{kind}")(device, info, None)
    owner.callback(getattr(vk, f"vkDestroy{kind}"), device, handle, None)
    return handle


class Allocation:
    """A buffer with its memory, and the image that it may have beside it."""

    def __init__(self, physical: PhysicalDevice, device: Any, buffer: Buffer) -> None:
        self._physical, self._device = physical, device
        with ExitStack() as self._owner:
            uses = sum(_USES[f"VK_BUFFER_USAGE_{use}_BIT"] for use in ("STORAGE_BUFFER", *buffer.uses))
            info = vk.VkBufferCreateInfo(size=buffer.size + buffer.guard, usage=uses | _TRANSFERS)
            self.buffer = owned(self._owner, device, "Buffer", info)
            needs = vk.vkGetBufferMemoryRequirements(device, self.buffer)
            self.memory = self._allocate(needs, buffer.host_visible, "SHADER_DEVICE_ADDRESS" in buffer.uses)
            vk.vkBindBufferMemory(device, self.buffer, self.memory, 0)
            if buffer.image:
                self._create_image(buffer.image)
            self._owner = self._owner.pop_all()

    def close(self) -> None:
        self._owner.close()

    def address(self) -> bytes:
        name = b"vkGetBufferDeviceAddress" + (b"KHR" if self._physical.api_version < (1, 2) else b"")
        function = vk.ffi.cast("PFN_vkGetBufferDeviceAddress", vk.lib.vkGetDeviceProcAddr(self._device, name))
        info = vk.VkBufferDeviceAddressInfo(buffer=self.buffer)
        return int(function(self._device, vk.ffi.addressof(info))).to_bytes(8, "little")

    def view_info(self, level: int | None) -> Any:
        return vk.VkImageViewCreateInfo(
            image=self._image,
            viewType=getattr(vk, f"VK_IMAGE_VIEW_TYPE_{self._shape.view}"),
            format=getattr(vk, f"VK_FORMAT_{self._shape.format}"),
            subresourceRange=self._range(level),
        )

    def record_first_layout(self, commands: Any) -> None:
        self._record_transition(commands, None, vk.VK_IMAGE_LAYOUT_UNDEFINED, self.layout)

    def record_image_copy(self, commands: Any, level: int, other: "Allocation", offset: int, into_image: bool) -> None:
        """One level of the image, from or to a buffer."""
        during = vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL if into_image else vk.VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
        region = vk.VkBufferImageCopy(
            bufferOffset=offset,
            imageSubresource=vk.VkImageSubresourceLayers(_COLOUR, level, 0, self._shape.layers),
            imageExtent=vk.VkExtent3D(*self._shape.extent(level)),
        )
        self._record_transition(commands, level, self.layout, during)
        if into_image:
            vk.vkCmdCopyBufferToImage(commands, other.buffer, self._image, during, 1, [region])
        else:
            vk.vkCmdCopyImageToBuffer(commands, self._image, during, other.buffer, 1, [region])
        self._record_transition(commands, level, during, self.layout)

    def _allocate(self, needs: Any, host_visible: bool = False, addressed: bool = False) -> Any:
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
        flags = vk.VkMemoryAllocateFlagsInfo(flags=_ADDRESSED) if addressed else None
        info = vk.VkMemoryAllocateInfo(pNext=flags, allocationSize=needs.size, memoryTypeIndex=chosen)
        memory = vk.vkAllocateMemory(self._device, info, None)
        self._owner.callback(vk.vkFreeMemory, self._device, memory, None)
        return memory

    def _create_image(self, image: Image) -> None:
        self._shape = image
        # Between copies an image always has this layout.
        self.layout = vk.VK_IMAGE_LAYOUT_GENERAL if image.storage else vk.VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
        usage = vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT | image.sampled * vk.VK_IMAGE_USAGE_SAMPLED_BIT
        usage |= image.storage * (vk.VK_IMAGE_USAGE_STORAGE_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT)
        cube = image.view.startswith("CUBE")
        info = vk.VkImageCreateInfo(
            flags=cube * vk.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT,
            imageType=getattr(vk, f"VK_IMAGE_TYPE_{'2D' if cube else image.view[:2]}"),
            format=getattr(vk, f"VK_FORMAT_{image.format}"),
            extent=vk.VkExtent3D(*image.extent(0)),
            mipLevels=image.levels,
            arrayLayers=image.layers,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=usage,
        )
        self._image = owned(self._owner, self._device, "Image", info)
        memory = self._allocate(vk.vkGetImageMemoryRequirements(self._device, self._image))
        vk.vkBindImageMemory(self._device, self._image, memory, 0)

    def _range(self, level: int | None) -> Any:
        levels = self._shape.levels if level is None else 1
        return vk.VkImageSubresourceRange(_COLOUR, level or 0, levels, 0, self._shape.layers)

    def _record_transition(self, commands: Any, level: int | None, old: int, new: int) -> None:
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
            oldLayout=old,
            newLayout=new,
            image=self._image,
            subresourceRange=self._range(level),
        )
        everything = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        vk.vkCmdPipelineBarrier(commands, everything, everything, 0, 0, None, 0, None, 1, [barrier])
