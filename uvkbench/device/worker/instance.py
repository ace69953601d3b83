"""The Vulkan instance, and what each physical device says of itself."""

import hashlib
import platform
import sys
from pathlib import Path
from typing import Any

import vulkan as vk

from uvkbench.device.worker.description import FORMATS, independence_features, limit_fields, missing_format_features
from uvkbench.device.worker.features import FeatureChain
from uvkbench.model import machine
from uvkbench.model.job import SUBGROUP_OPERATIONS

_NEWEST_API = (1, 3)
_NVIDIA = 0x10DE
_DEVICE_TYPES = ("other", "integrated", "discrete", "virtual", "cpu")
_INDEPENDENCE = ("32_BIT_ONLY", "ALL", "NONE")
_COMPONENT_TYPES = dict(enumerate(("f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")))


def _major_minor(version: int) -> tuple[int, int]:
    return (version >> 22) & 0x7F, (version >> 12) & 0x3FF


def text(characters: Any) -> str:
    return str(vk.ffi.string(characters), "utf-8", "replace")


class Instance:
    def __init__(self) -> None:
        self.api_version = min(_major_minor(vk.vkEnumerateInstanceVersion()), _NEWEST_API)
        # Without this extension the loader hides portability drivers such as MoltenVK.
        portability = "VK_KHR_portability_enumeration"
        portable = any(found.extensionName == portability for found in vk.vkEnumerateInstanceExtensionProperties(None))
        application = vk.VkApplicationInfo(
            pApplicationName="uvkbench", apiVersion=vk.VK_MAKE_VERSION(*self.api_version, 0)
        )
        info = vk.VkInstanceCreateInfo(
            flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portable else 0,
            pApplicationInfo=application,
            ppEnabledExtensionNames=[portability] if portable else None,
        )
        self.handle = vk.vkCreateInstance(info, None)
        self.devices: list[PhysicalDevice] = []
        self.descriptions: list[dict[str, Any]] = []
        for number, handle in enumerate(vk.vkEnumeratePhysicalDevices(self.handle)):
            try:
                device = PhysicalDevice(self, number, handle)
                if device.api_version >= (1, 1) and device.queue_families:
                    self.descriptions.append(device.describe())
                    self.devices.append(device)
            except Exception as error:
                # One odd device must not hide the others.
                self.descriptions.append(
                    {"left_out": f"device {number} of the loader: {type(error).__name__}: {error}"}
                )

    def close(self) -> None:
        vk.vkDestroyInstance(self.handle, None)


class PhysicalDevice:
    def __init__(self, instance: Instance, loader_index: int, handle: Any) -> None:
        self._instance = instance
        self.loader_index = loader_index
        self.handle = handle
        self._properties = vk.ffi.new("VkPhysicalDeviceProperties*")
        vk.lib.vkGetPhysicalDeviceProperties(handle, self._properties)
        self.name = text(self._properties.deviceName)
        self.api_version = min(_major_minor(self._properties.apiVersion), instance.api_version)
        self.extensions = {found.extensionName for found in vk.vkEnumerateDeviceExtensionProperties(handle, None)}
        self.memory = vk.ffi.new("VkPhysicalDeviceMemoryProperties*")
        vk.lib.vkGetPhysicalDeviceMemoryProperties(handle, self.memory)
        # Timestamp bits by compute family. Both back ends use the first.
        self.queue_families = {
            index: family.timestampValidBits
            for index, family in enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(handle))
            if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        }

    @property
    def timestamps_hold_work_back(self) -> bool:
        """Whether work waits for the timestamp before it, so that no barrier need add to a time.

        Vulkan does not promise that, but NVIDIA's own driver does it.
        """
        return self._is_nvidias_own

    @property
    def defers_barrier_work(self) -> bool:
        """NVIDIA's own driver leaves about 0.9 us of a narrow barrier's work to the next dispatch."""
        return self._is_nvidias_own

    @property
    def _is_nvidias_own(self) -> bool:
        return self._properties.vendorID == _NVIDIA and "Mesa" not in self._driver()

    def features(self) -> set[str]:
        return FeatureChain(self.api_version, self.extensions).query(self.handle)

    def pins_subgroup_size(self) -> bool:
        if "subgroupSizeControl" not in self.features():
            return False
        return bool(self._size_control().requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT)

    def varies(self) -> bool:
        """Whether the device has several subgroup sizes."""
        control = self._size_control() if "subgroupSizeControl" in self.features() else None
        return bool(control and control.minSubgroupSize != control.maxSubgroupSize)

    def describe(self) -> dict[str, Any]:
        """The fields of the host's `Capabilities`."""
        limits = self._properties.limits
        features = self.features()
        subgroup = self._query("VkPhysicalDeviceSubgroupProperties", 1000094000)
        allocation = self._query("VkPhysicalDeviceMaintenance3Properties", 1000168000).maxMemoryAllocationSize
        if subgroup.supportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
            operations = subgroup.supportedOperations
            features |= {f"subgroup{name}" for bit, name in enumerate(SUBGROUP_OPERATIONS) if operations >> bit & 1}
        if "VK_KHR_shader_float_controls" in features:
            features |= self._float_controls()
        if "shaderIntegerDotProduct" in features:
            features |= self._fast_dot_products()
        control = self._size_control() if "subgroupSizeControl" in features else None
        heaps = self.memory.memoryHeaps[0 : self.memory.memoryHeapCount]
        local = [heap.size for heap in heaps if heap.flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT]
        return {
            "name": self.name,
            "vendor_id": self._properties.vendorID,
            "device_type": _DEVICE_TYPES[self._properties.deviceType],
            "driver": self._driver(),
            "android": hasattr(sys, "getandroidapilevel"),
            "system": sys.platform,
            "api_version": self.api_version,
            "features": tuple(sorted(features)),
            "subgroup_size": subgroup.subgroupSize,
            "subgroup_size_range": (control.minSubgroupSize, control.maxSubgroupSize) if control else None,
            "pins_subgroup_size": self.pins_subgroup_size(),
            "max_workgroup_subgroups": control.maxComputeWorkgroupSubgroups if control else 0,
            **limit_fields(lambda name: getattr(limits, name), allocation),
            "memory_bytes": max(local or [heap.size for heap in heaps], default=0),
            "timestamp_period_ns": limits.timestampPeriod,
            "timestamp_bits": next(iter(self.queue_families.values())),
            "matrix_shapes": self._matrix_shapes() if "cooperativeMatrix" in features else (),
            "identity": self._identity(),
            "missing_format_features": self._missing_format_features(),
            **({"cores": cores, "cores_from": "reported"} if (cores := self._cores()) else {}),
        }

    @property
    def uuid(self) -> bytes:
        card = self._query("VkPhysicalDeviceIDProperties", 1000071004)
        return bytes(vk.ffi.buffer(card.deviceUUID))

    def _float_controls(self) -> set[str]:
        """The float controls that the device has. They are properties, but are listed as features are."""
        controls = self._query("VkPhysicalDeviceFloatControlsProperties", 1000197000)
        found = {name for name in dir(controls) if name.startswith("shader") and getattr(controls, name)}
        names = "denormBehaviorIndependence", "roundingModeIndependence"
        return found | independence_features({name: _INDEPENDENCE[getattr(controls, name)] for name in names})

    def _missing_format_features(self) -> tuple[tuple[str, str], ...]:
        found = {
            name: vk.vkGetPhysicalDeviceFormatProperties(self.handle, getattr(vk, f"VK_FORMAT_{name}"))
            for name in FORMATS
        }
        return missing_format_features(
            lambda name, member, feature: getattr(found[name], member) & getattr(vk, f"VK_FORMAT_FEATURE_{feature}_BIT")
        )

    def _fast_dot_products(self) -> set[str]:
        """The dot products of packed bytes that have an instruction of their own."""
        products = self._query("VkPhysicalDeviceShaderIntegerDotProductProperties", 1000280001)
        return {name for name in dir(products) if "4x8BitPacked" in name and getattr(products, name)}

    def _cores(self) -> int:
        """The number of cores that an extension reports, or 0. A software driver has as many as the CPU."""
        if _DEVICE_TYPES[self._properties.deviceType] == "cpu":
            return machine.cores()
        if "VK_NV_shader_sm_builtins" in self.extensions:
            return int(self._query("VkPhysicalDeviceShaderSMBuiltinsPropertiesNV", 1000154001).shaderSMCount)
        if "VK_AMD_shader_core_properties2" in self.extensions:
            return int(self._query("VkPhysicalDeviceShaderCoreProperties2AMD", 1000227000).activeComputeUnitCount)
        if "VK_AMD_shader_core_properties" in self.extensions:
            chip = self._query("VkPhysicalDeviceShaderCorePropertiesAMD", 1000185000)
            return int(chip.shaderEngineCount * chip.shaderArraysPerEngineCount * chip.computeUnitsPerShaderArray)
        if "VK_ARM_shader_core_builtins" in self.extensions:
            return int(self._query("VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM", 1000497001).shaderCoreCount)
        return 0

    def _identity(self) -> str:
        """A hash that tells cards apart. A UUID may encode only the card's slot, so the machine is hashed too."""
        machine_id = Path("/etc/machine-id")
        computer = platform.node().encode() + (machine_id.read_bytes() if machine_id.is_file() else b"")
        return hashlib.sha256(b"uvkbench" + computer + self.uuid).hexdigest()[:12]

    def _query(self, structure: str, structure_type: int) -> Any:
        link = vk.ffi.new(f"{structure}*", {"sType": structure_type})
        head = {"sType": vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, "pNext": link}
        vk.lib.vkGetPhysicalDeviceProperties2(self.handle, vk.ffi.new("VkPhysicalDeviceProperties2*", head))
        return link

    def _size_control(self) -> Any:
        return self._query("VkPhysicalDeviceSubgroupSizeControlProperties", 1000225000)

    def _driver(self) -> str:
        if self.api_version < (1, 2) and "VK_KHR_driver_properties" not in self.extensions:
            return f"version {self._properties.driverVersion:#x}"
        driver = self._query("VkPhysicalDeviceDriverProperties", 1000196000)
        return f"{text(driver.driverName)} {text(driver.driverInfo)}".strip()

    def _matrix_shapes(self) -> tuple[tuple[int, int, int, str, str], ...]:
        """The subgroup-scope shapes whose two operands share a type, as do accumulator and result."""
        name = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
        query = vk.ffi.cast(f"PFN_{name}", vk.lib.vkGetInstanceProcAddr(self._instance.handle, name.encode()))
        count = vk.ffi.new("uint32_t*")
        query(self.handle, count, vk.ffi.NULL)
        blank = {"sType": vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR}
        shapes = vk.ffi.new("VkCooperativeMatrixPropertiesKHR[]", [blank] * count[0])
        query(self.handle, count, shapes)
        return tuple(
            (shape.MSize, shape.NSize, shape.KSize, _COMPONENT_TYPES[shape.AType], _COMPONENT_TYPES[shape.CType])
            for shape in shapes
            if shape.scope == vk.VK_SCOPE_SUBGROUP_KHR
            and not shape.saturatingAccumulation
            and (shape.AType, shape.CType) == (shape.BType, shape.ResultType)
            and {shape.AType, shape.CType} <= _COMPONENT_TYPES.keys()
        )
