"""What a device can do, as Vulkan reports it or a probe has measured."""

from dataclasses import dataclass
from typing import NamedTuple

from uvkbench.model.job import ROBUST_FEATURES, Triple

BACKENDS = ("kompute", "vulkan")

_VENDORS = {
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
    """A cooperative-matrix product that a subgroup can do: m×k by k×n of `dtype`, summed in `accumulator`."""

    m: int
    n: int
    k: int
    dtype: str
    accumulator: str


@dataclass(frozen=True)
class Capabilities:
    name: str
    vendor_id: int
    device_type: str
    driver: str
    android: bool
    api_version: tuple[int, int]
    # Supported by the device: Vulkan's feature names, and subgroupBallot and its kin for classes of operation.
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
    # A digest that tells this card in this machine from every other, and names neither.
    identity: str = ""
    # Vulkan's further limits on descriptors and images, by its names. One that is not here is not checked.
    limits: tuple[tuple[str, int], ...] = ()
    # A VkFormatFeatureFlagBits, and the formats that lack it, with spaces between them.
    missing_format_features: tuple[tuple[str, str], ...] = ()
    # What a phone behind adb said of itself when it was found: its model, chip, Android version and so on.
    phone: tuple[tuple[str, str], ...] = ()
    # The units that each run whole workgroups: multiprocessors, compute units, shader cores or threads. At least 1.
    cores: int = 1
    # "reported" by the driver or the system, "measured" by a probe, or "assumed".
    cores_from: str = "assumed"
    # Whether workgroups were seen to start about in the order of their index. Vulkan does not promise it.
    starts_groups_in_order: bool = False
    # The name of the Vulkan profile whose limits and features an emulator has taken.
    profile: str = ""
    # Python's `sys.platform` on the machine that has the device.
    system: str = ""

    @property
    def vendor(self) -> str:
        return _VENDORS.get(self.vendor_id, f"{self.vendor_id:#x}")

    @property
    def is_software(self) -> bool:
        return self.device_type in ("cpu", "emulator")

    @property
    def is_like_a_gpu(self) -> bool:
        """It is given a GPU's launches. An emulator with a profile is, since those are what it is there to check."""
        return not self.is_software or bool(self.profile)

    @property
    def why_untimed(self) -> str | None:
        """Set for the devices that never give a time."""
        command = {"emulator": "check", "compiler": "inspect"}.get(self.device_type)
        return command and f"{self.name} never gives a time: use it with `uvkbench {command}`"

    @property
    def is_real_gpu(self) -> bool:
        """Hardware that runs shaders: no software driver, and no chip that is only compiled for."""
        return not self.is_software and not self.why_untimed

    @property
    def is_mobile(self) -> bool:
        """A phone or a small board: little memory, and no fan to count on."""
        small = self.android or self.vendor in _MOBILE_VENDORS or "Tegra" in self.name
        return small and self.is_like_a_gpu

    @property
    def runs_on_metal(self) -> bool:
        """Its shaders are translated to Metal's language, which lacks a few things that Vulkan cannot report."""
        return "MoltenVK" in self.driver

    @property
    def has_fixed_subgroup_size(self) -> bool:
        return self.subgroup_size_range == (self.subgroup_size, self.subgroup_size)

    @property
    def subgroup_sizes(self) -> tuple[int, ...]:
        """The sizes that a case may request."""
        if self.subgroup_size_range and self.pins_subgroup_size:
            low, high = self.subgroup_size_range
            return tuple(1 << shift for shift in range(low.bit_length() - 1, high.bit_length()))
        return (self.subgroup_size,) if self.has_fixed_subgroup_size else ()

    def offers(self, subgroup_size: int) -> bool:
        """Whether a pipeline may run with that size, by the device's own account."""
        low, high = self.subgroup_size_range or (self.subgroup_size, self.subgroup_size)
        return low <= subgroup_size <= high and subgroup_size.bit_count() == 1

    def max_workgroup(self, subgroup_size: int | None = None) -> int:
        """The largest one-dimensional workgroup, which a pinned subgroup size can lower."""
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
