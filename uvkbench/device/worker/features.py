"""Query and enable the device features that compute shaders use.

Every feature structure is a header followed by booleans, so one table packs them all, including those that are newer
than the `vulkan` package.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import vulkan as vk

CORE_FEATURES = ("shaderFloat64", "shaderInt64", "shaderInt16")


@dataclass(frozen=True)
class _Structure:
    type: int
    extension: str
    core_since: tuple[int, int] | None
    # In declaration order. A dash is a member that is never enabled.
    members: str


_STRUCTURES = (
    _Structure(
        1000083000, "VK_KHR_16bit_storage", (1, 1), "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess - -"
    ),
    _Structure(
        1000177000, "VK_KHR_8bit_storage", (1, 2), "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess -"
    ),
    _Structure(1000082000, "VK_KHR_shader_float16_int8", (1, 2), "shaderFloat16 shaderInt8"),
    _Structure(1000175000, "VK_KHR_shader_subgroup_extended_types", (1, 2), "shaderSubgroupExtendedTypes"),
    _Structure(1000180000, "VK_KHR_shader_atomic_int64", (1, 2), "shaderBufferInt64Atomics shaderSharedInt64Atomics"),
    _Structure(1000221000, "VK_EXT_scalar_block_layout", (1, 2), "scalarBlockLayout"),
    _Structure(
        1000211000,
        "VK_KHR_vulkan_memory_model",
        (1, 2),
        "vulkanMemoryModel vulkanMemoryModelDeviceScope vulkanMemoryModelAvailabilityVisibilityChains",
    ),
    _Structure(1000225002, "VK_EXT_subgroup_size_control", (1, 3), "subgroupSizeControl computeFullSubgroups"),
    _Structure(1000280000, "VK_KHR_shader_integer_dot_product", (1, 3), "shaderIntegerDotProduct"),
    _Structure(1000413000, "VK_KHR_maintenance4", (1, 3), "maintenance4"),
    _Structure(1000181000, "VK_KHR_shader_clock", None, "shaderSubgroupClock shaderDeviceClock"),
    _Structure(
        1000260000,
        "VK_EXT_shader_atomic_float",
        None,
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd - - "
        "shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd - - - - - -",
    ),
    _Structure(
        1000336000,
        "VK_KHR_workgroup_memory_explicit_layout",
        None,
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout - -",
    ),
    _Structure(1000416000, "VK_KHR_shader_subgroup_rotate", None, "shaderSubgroupRotate shaderSubgroupRotateClustered"),
    _Structure(1000506000, "VK_KHR_cooperative_matrix", None, "cooperativeMatrix -"),
    _Structure(
        1000593000,
        "VK_NV_cooperative_matrix2",
        None,
        "cooperativeMatrixWorkgroupScope cooperativeMatrixFlexibleDimensions cooperativeMatrixReductions "
        "cooperativeMatrixConversions cooperativeMatrixPerElementOperations cooperativeMatrixTensorAddressing "
        "cooperativeMatrixBlockLoads",
    ),
)


class FeatureChain:
    """A VkPhysicalDeviceFeatures2 with every structure that the device knows chained behind it."""

    def __init__(self, api_version: tuple[int, int], extensions: Collection[str]) -> None:
        self.head = vk.ffi.new("VkPhysicalDeviceFeatures2*", {"sType": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2})
        self.extensions: list[str] = []
        self._links: list[tuple[list[str], Any, Any]] = []
        header_size = vk.ffi.sizeof("VkBaseOutStructure")
        for structure in _STRUCTURES:
            if structure.extension in extensions:
                self.extensions.append(structure.extension)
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
        return supported

    def enable(self, features: Collection[str]) -> None:
        for name in CORE_FEATURES:
            setattr(self.head.features, name, name in features)
        for members, flags, _ in self._links:
            for index, name in enumerate(members):
                flags[index] = name in features
