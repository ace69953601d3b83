"""Query and enable the device features that compute shaders use.

Every feature structure is a header followed by booleans, so one table packs them all, including those that are newer
than the `vulkan` package.
"""

from collections.abc import Collection
from typing import Any

import vulkan as vk

from uvkbench.device.worker.feature_names import BARE_EXTENSIONS, CORE_FEATURES, STRUCTURES, usable


class FeatureChain:
    """A VkPhysicalDeviceFeatures2 with every structure that the device knows chained behind it."""

    def __init__(self, api_version: tuple[int, int], extensions: Collection[str]) -> None:
        self.head = vk.ffi.new("VkPhysicalDeviceFeatures2*", {"sType": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2})
        self.extensions = [name for name in BARE_EXTENSIONS if name in extensions]
        self._api_version = api_version
        self._links: list[tuple[list[str], Any, Any]] = []
        header_size = vk.ffi.sizeof("VkBaseOutStructure")
        for structure in STRUCTURES:
            if structure.extension in extensions:
                self.extensions = list(dict.fromkeys([*self.extensions, structure.extension]))
            elif structure.core_since is None or api_version < structure.core_since:
                continue
            members = structure.members.split()
            memory = vk.ffi.new("char[]", header_size + 4 * len(members) + 4)
            header = vk.ffi.cast("VkBaseOutStructure*", memory)
            header.sType, header.pNext = structure.type, self.head.pNext
            self.head.pNext = header
            self._links.append((members, vk.ffi.cast("VkBool32*", memory + header_size), memory))

    def query(self, physical_device: Any) -> set[str]:
        vk.lib.vkGetPhysicalDeviceFeatures2(physical_device, self.head)
        supported = {name for name in CORE_FEATURES if getattr(self.head.features, name)}
        for members, flags, _ in self._links:
            supported |= {name for index, name in enumerate(members) if flags[index] and name != "-"}
        return usable(supported, self._api_version, self.extensions)

    def enable(self, features: Collection[str]) -> None:
        for name in CORE_FEATURES:
            setattr(self.head.features, name, name in features)
        for members, flags, _ in self._links:
            for index, name in enumerate(members):
                flags[index] = name in features
