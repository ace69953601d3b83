"""What a device can do, as Vulkan reports it or a probe has measured."""

from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.model.job import ROBUST_FEATURES, Triple

BACKENDS = ("kompute", "vulkan")

VENDORS = {
    0x1002: "AMD",
    0x1010: "Imagination",
    0x106B: "Apple",
    0x10DE: "NVIDIA",
    0x13B5: "Arm",
    0x144D: "Samsung",
    0x14E4: "Broadcom",
    0x1AE0: "Google",
    0x5143: "Qualcomm",
    0x8086: "Intel",
    0x10005: "Mesa",
}
_MOBILE_VENDORS = {"Imagination", "Arm", "Samsung", "Broadcom", "Qualcomm"}


class MatrixShape(NamedTuple):
    """A cooperative-matrix product that the subgroups of a device can compute.

    - `m`, `n`, `k`: the product multiplies an m × k matrix by a k × n matrix.
    - `dtype`: the element type of those two matrices, such as `"f16"`.
    - `accumulator`: the element type in which the products are summed.
    """

    m: int
    n: int
    k: int
    dtype: str
    accumulator: str


@dataclass(frozen=True)
class Capabilities:
    """What a device can do. Get it from `device.capabilities`, or from the fixture `gpu_capabilities`.

    - `name`, `driver`: the name of the device, and the name and version of its driver.
    - `vendor_id`: Vulkan's number for the vendor.
    - `device_type`: `"discrete"`, `"integrated"`, `"virtual"`, `"other"`, `"cpu"` for a software driver, `"emulator"`,
      or `"compiler"` for a chip that is only compiled for.
    - `android`: whether the device runs Android.
    - `api_version`: its version of Vulkan, as `(major, minor)`.
    - `features`: the features that it supports, by Vulkan's names. Each class of subgroup operations has a name too,
      such as `"subgroupBallot"`.
    - `subgroup_size`: the subgroup size that the driver reports.
    - `subgroup_size_range`: the smallest and largest subgroup size, or `None` if the driver does not say.
    - `pins_subgroup_size`: whether a pipeline can request a subgroup size.
    - `max_workgroup_subgroups`: the most subgroups in a workgroup, when a subgroup size is requested.
    - `max_invocations`: the most invocations in a workgroup.
    - `max_local_size`, `max_groups`: the largest workgroup, and the most workgroups in a dispatch, along x, y and z.
    - `max_shared_bytes`, `max_buffer_bytes`, `max_push_bytes`: the most bytes of shared memory, of one storage buffer
      and of push constants.
    - `max_bindings`: the most storage buffers that a shader can bind.
    - `max_image_size`: the longest side of a 2D image, in texels.
    - `memory_bytes`: the size of the largest heap of device-local memory.
    - `timestamp_period_ns`, `timestamp_bits`: the nanoseconds in one tick of a timestamp, and the number of its valid
      bits.
    - `matrix_shapes`: a `MatrixShape` for each cooperative-matrix product that it can compute.
    - `identity`: a digest that tells this card in this machine from every other, and reveals neither.
    - `limits`: further limits on descriptors and images, as pairs of Vulkan's name and a value. A limit that is missing
      here is not checked.
    - `missing_format_features`: pairs of a `VkFormatFeatureFlagBits` name and the formats that lack that feature,
      separated by spaces.
    - `phone`: for a phone reached through adb, its model, chip, Android version and so on, as pairs of a name and a
      text.
    - `cores`: the number of units that each run whole workgroups, such as multiprocessors or compute units. It is at
      least 1.
    - `cores_from`: where `cores` comes from: `"reported"` by the driver or the system, `"measured"` or `"assumed"`.
    - `starts_groups_in_order`: whether workgroups were seen to start roughly in the order of their index. Vulkan does
      not promise that, so use it only to choose what is fast.
    - `profile`: the name of the Vulkan profile whose limits and features an emulator has, or `""`.
    - `system`: Python's `sys.platform` on the machine that has the device.
    """

    name: str
    vendor_id: int
    device_type: str
    driver: str
    android: bool
    api_version: tuple[int, int]
    features: tuple[str, ...]
    subgroup_size: int
    subgroup_size_range: tuple[int, int] | None
    pins_subgroup_size: bool
    max_workgroup_subgroups: int
    max_invocations: int
    max_local_size: Triple
    max_groups: Triple
    max_shared_bytes: int
    max_buffer_bytes: int
    max_push_bytes: int
    max_bindings: int
    max_image_size: int
    memory_bytes: int
    timestamp_period_ns: float
    timestamp_bits: int
    matrix_shapes: tuple[MatrixShape, ...]
    identity: str = ""
    limits: tuple[tuple[str, int], ...] = ()
    missing_format_features: tuple[tuple[str, str], ...] = ()
    phone: tuple[tuple[str, str], ...] = ()
    cores: int = 1
    cores_from: str = "assumed"
    starts_groups_in_order: bool = False
    profile: str = ""
    system: str = ""

    @property
    def vendor(self) -> str:
        """The vendor's name, or its number in hexadecimal if uvkbench does not know it."""
        return VENDORS.get(self.vendor_id, f"{self.vendor_id:#x}")

    @property
    def is_software(self) -> bool:
        """Whether the device is a software driver or the emulator."""
        return self.device_type in ("cpu", "emulator")

    @property
    def is_like_a_gpu(self) -> bool:
        """Whether families launch as they would on a GPU. That includes an emulator with a GPU's profile."""
        return not self.is_software or bool(self.profile)

    @property
    def why_untimed(self) -> str | None:
        """A message that says why the device never gives a time, or `None` if it can be timed."""
        command = {"emulator": "check", "compiler": "inspect"}.get(self.device_type)
        return command and f"{self.name} never gives a time: use it with `uvkbench {command}`"

    @property
    def is_real_gpu(self) -> bool:
        """Whether the device is hardware that runs shaders, and not software or a chip that is only compiled for."""
        return not self.is_software and not self.why_untimed

    @property
    def is_mobile(self) -> bool:
        """Whether the device is a phone or a small board, which has little memory and may have no fan."""
        small = self.android or self.vendor in _MOBILE_VENDORS or "Tegra" in self.name
        return small and self.is_like_a_gpu

    @property
    def runs_on_metal(self) -> bool:
        """Whether shaders are translated to Metal by MoltenVK, which has limits that Vulkan cannot report."""
        return "MoltenVK" in self.driver

    @property
    def has_fixed_subgroup_size(self) -> bool:
        """Whether the driver reports that its subgroups always have `subgroup_size` lanes."""
        return self.subgroup_size_range == (self.subgroup_size, self.subgroup_size)

    @property
    def subgroup_sizes(self) -> tuple[int, ...]:
        """The subgroup sizes that a case may request. It is empty if the driver may vary the size as it likes."""
        if self.subgroup_size_range and self.pins_subgroup_size:
            low, high = self.subgroup_size_range
            return tuple(1 << shift for shift in range(low.bit_length() - 1, high.bit_length()))
        return (self.subgroup_size,) if self.has_fixed_subgroup_size else ()

    def offers(self, subgroup_size: int) -> bool:
        """Return whether the driver reports that a pipeline may run with `subgroup_size` lanes."""
        low, high = self.subgroup_size_range or (self.subgroup_size, self.subgroup_size)
        return low <= subgroup_size <= high and subgroup_size.bit_count() == 1

    def max_workgroup(self, subgroup_size: int | None = None) -> int:
        """Return the size of the largest one-dimensional workgroup. Requesting a `subgroup_size` can lower it."""
        limit = min(self.max_invocations, self.max_local_size[0])
        if subgroup_size and self.pins_subgroup_size:
            return min(limit, subgroup_size * self.max_workgroup_subgroups)
        return limit

    def enabled(self, backend: str) -> frozenset[str]:
        """The features that are on for every kernel of the back end. Subgroup operations need no enabling."""
        if backend == "vulkan":
            return frozenset(self.features) - ROBUST_FEATURES
        return frozenset(
            name for name in self.features if name.startswith("subgroup") and name != "subgroupSizeControl"
        )
