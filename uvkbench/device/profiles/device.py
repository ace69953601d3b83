"""The device that a profile describes."""

from dataclasses import dataclass, field, replace
from typing import Any

from uvkbench.device.profiles import minimums
from uvkbench.device.profiles.facts import FEATURE_PROPERTIES, Facts
from uvkbench.device.profiles.files import Location, stated_at
from uvkbench.device.worker import description
from uvkbench.device.worker.feature_names import CORE_FEATURES, STRUCTURES, usable
from uvkbench.emulator.settings import WIDTHS
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import UsageError
from uvkbench.model.job import SUBGROUP_OPERATIONS

_FEATURES = {*CORE_FEATURES, *(name for one in STRUCTURES for name in one.members.split() if name != "-")}
_SIZES = ("minSubgroupSize", "subgroupSize", "maxSubgroupSize")
# The least subgroup size that Vulkan asks of a device with quad operations, and that its roadmap asks of all.
_QUAD = 4


@dataclass(frozen=True)
class Profile:
    """A profile that has been read.

    sizes: the subgroup sizes to check.
    is_open: whether the file does not fix the sizes, so that each size stands for another device.
    fields: the fields of `Capabilities` that are the same at every size.
    """

    location: Location
    sizes: tuple[int, ...]
    usual_size: int
    is_open: bool
    fields: dict[str, Any] = field(hash=False, repr=False)

    def require_size(self, size: int) -> None:
        if not self.is_open and size not in self.sizes:
            sizes = ", ".join(map(str, self.sizes))
            raise UsageError(f"the device of {self.location} has no subgroups of {size}: it has {sizes}")

    def imposed_on(self, emulator: Capabilities) -> Capabilities:
        """A device with several sizes reports its usual one, whichever a shader is then run at."""
        size = emulator.subgroup_size if self.is_open else self.usual_size
        return replace(emulator, name=f"{emulator.name}:profile={self.location}", subgroup_size=size, **self.fields)


def read_profile(location: Location) -> Profile:
    name, version, stated = stated_at(location)
    facts = minimums.completed(stated, version)
    if odd := [key for key in _SIZES if facts.get(key) and facts[key] not in WIDTHS]:
        cause = f"{odd[0]} must be a power of two from 1 to {WIDTHS[-1]}, not {facts[odd[0]]}"
        raise UsageError(f"cannot use the profile {location}: {cause}")
    features = _features(facts, version)
    limits = description.limit_fields(
        facts.__getitem__, min(facts["maxMemoryAllocationSize"], facts.get("maxBufferSize", 1 << 64))
    )
    if "maxBufferSize" in facts:
        limits["limits"] += (("maxBufferSize", facts["maxBufferSize"]),)
    low, usual, high = _stated_sizes(facts)
    is_open = not low
    has_range = not is_open and (low < high or "subgroupSizeControl" in features)
    pins = has_range and "subgroupSizeControl" in features and _has_compute(facts.get("requiredSubgroupSizeStages"))
    fields = {
        **limits,
        "profile": name,
        "vendor_id": facts.get("vendorID", 0),
        # A shader for MoltenVK is compiled differently, and that is known by the driver's name.
        "driver": f"uvkbench's SPIR-V interpreter, as {_driver(facts) or name}",
        "android": "ANDROID" in name.upper(),
        "api_version": version,
        "features": tuple(sorted(features)),
        "subgroup_size_range": (low, high) if has_range else None,
        "pins_subgroup_size": pins,
        "max_workgroup_subgroups": facts.get("maxComputeWorkgroupSubgroups") or limits["max_invocations"],
        "missing_format_features": _missing_format_features(facts),
    }
    sizes = (size for size in WIDTHS if (size == usual or size >= _QUAD if is_open else low <= size <= high))
    return Profile(location, tuple(sizes), usual, is_open, fields)


def _stated_sizes(facts: Facts) -> tuple[int, int, int]:
    """The least, usual and greatest subgroup size. The least and the greatest are 0 if the file does not fix them."""
    size = facts.get("subgroupSize")
    usual = size or facts.get("maxSubgroupSize") or _QUAD
    low, high = facts.get("minSubgroupSize") or size, facts.get("maxSubgroupSize") or size
    # A profile of many devices gives bounds: Vulkan's own minimum, or a range whose ends have crossed.
    is_minimum = usual <= _QUAD and not {"minSubgroupSize", "vendorID", "deviceName", "driverName"} & facts.keys()
    return (low, usual, high) if low and high and low <= usual <= high and not is_minimum else (0, usual, 0)


def _has_compute(stages: frozenset[str] | None) -> bool:
    # Reports list ALL beside any stage at all, so it counts only alone.
    return bool(stages and ("COMPUTE" in stages or stages == {"ALL"}))


def _driver(facts: Facts) -> str:
    return f"{facts.get('driverName', '')} {facts.get('driverInfo', '')}".strip()


def _features(facts: Facts, version: minimums.Version) -> set[str]:
    true = {name for name, value in facts.items() if value is True}
    found = usable({name for name in true if name in _FEATURES or FEATURE_PROPERTIES.fullmatch(name)}, version, true)
    if _has_compute(facts.get("subgroupSupportedStages")):
        operations = {flag.title().replace("_", "") for flag in facts.get("subgroupSupportedOperations", ())}
        found |= {f"subgroup{name}" for name in SUBGROUP_OPERATIONS if name in operations}
    names = "denormBehaviorIndependence", "roundingModeIndependence"
    levels = {name: facts.get(name, "").partition("INDEPENDENCE_")[2].removesuffix("_KHR") for name in names}
    return found | description.independence_features(levels)


def _missing_format_features(facts: Facts) -> tuple[tuple[str, str], ...]:
    """A profile lists only what it asks of a format, so what Vulkan asks is added."""
    true = {name for name, value in facts.items() if value is True}
    return description.missing_format_features(
        lambda name, member, feature: (
            feature in facts.get(f"VK_FORMAT_{name} {member}", ()) or feature in minimums.format_features(name, true)
        )
    )
