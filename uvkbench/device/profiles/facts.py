"""One block of a profile's capabilities as a flat dict, and how such dicts combine.

Vulkan keeps a member's name when it promotes or aliases its structure, so the structures' names can be dropped. A
value is a bool, a number, three numbers, a text, or a frozenset of flags without their prefixes and suffixes.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from uvkbench.device.profiles import minimums

Facts = dict[str, Any]

# Their members have the names of newer features, which they do not provide.
_NAMESAKES = re.compile(r"VkPhysicalDevice(CooperativeMatrixFeaturesNV|Buffer(Device)?AddressFeaturesEXT)")
_OF_SUBGROUPS = {"supportedStages": "subgroupSupportedStages", "supportedOperations": "subgroupSupportedOperations"}
_AFFIXES = re.compile(r"^VK_(SHADER_STAGE|SUBGROUP_FEATURE|FORMAT_FEATURE(_2)?)_|_BIT(_[A-Z]+)?$")
# The properties that are read, each with a value of its type.
_PROPERTIES: Facts = {
    **minimums.completed({}, (1, 4)),
    **dict.fromkeys(("subgroupSize", "minSubgroupSize", "maxSubgroupSize", "maxComputeWorkgroupSubgroups"), 0),
    **dict.fromkeys(("maxBufferSize", "vendorID"), 0),
    **dict.fromkeys(("deviceName", "driverName", "driverInfo"), ""),
    **dict.fromkeys(("denormBehaviorIndependence", "roundingModeIndependence"), ""),
    "requiredSubgroupSizeStages": frozenset(),
}
# Properties that a shader's needs are compared with, as they are with features.
FEATURE_PROPERTIES = re.compile(r"shader(Denorm|RoundingMode|SignedZero)\w+|integerDotProduct\w*4x8BitPacked\w+")
_WANTED = {
    bool: "true or false",
    int: "a whole number that is not negative",
    tuple: "a list of three whole numbers",
    frozenset: "a list of flags' names",
    str: "a text",
}


class Malformed(ValueError):
    """The message says what is wrong, but not in which file."""


def members(parent: object, name: str) -> dict[str, Any]:
    if not isinstance(parent, dict):
        raise Malformed(f"{name} must be a JSON object, not {parent!r:.40}")
    return parent


def facts_of(block: Facts) -> Facts:
    """Extensions are true under their own names, and formats' flags are under "FORMAT member"."""
    facts: Facts = dict.fromkeys(members(block.get("extensions", {}), "extensions"), True)
    for name, value, kind in _entries(block):
        value = _typed(name, value, kind)
        facts[name] = _more(name, facts[name], value) if name in facts else value
    return facts


def _entries(block: Facts) -> Iterator[tuple[str, object, type]]:
    for structure, fields in members(block.get("features", {}), "features").items():
        if not _NAMESAKES.fullmatch(structure):
            flat = _flat(fields, structure, "features")
            yield from ((name, value, bool) for name, value in flat.items() if name not in ("sType", "pNext"))
    for structure, fields in members(block.get("properties", {}), "properties").items():
        for name, value in _flat(fields, structure, "properties", "limits").items():
            name = _OF_SUBGROUPS.get(name, name) if structure == "VkPhysicalDeviceSubgroupProperties" else name
            if name in _PROPERTIES or FEATURE_PROPERTIES.fullmatch(name):
                yield name, value, type(_PROPERTIES.get(name, True))
    for format_, structures in members(block.get("formats", {}), "formats").items():
        for structure, fields in members(structures, format_).items():
            for name, value in _flat(fields, structure, "formatProperties").items():
                if name in ("optimalTilingFeatures", "bufferFeatures"):
                    yield f"{format_} {name}", value, frozenset


def _flat(fields: object, structure: str, *inner: str) -> Facts:
    """The structure's members, with each `inner` structure replaced by its own members."""
    flat = dict(members(fields, structure))
    for name in inner:
        flat |= members(flat.pop(name, {}), f"{structure}.{name}")
    return flat


def _typed(name: str, value: Any, kind: type) -> Any:
    if kind is int and isinstance(value, str):
        # Reports from gpuinfo.org have 64-bit sizes as text.
        with suppress(ValueError):
            value = int(value, 0)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind is bool and value in (0, 1):
        return bool(value)
    if kind is tuple and isinstance(value, list) and len(value) == 3:
        return tuple(_typed(f"each number of {name}", number, int) for number in value)
    if kind is frozenset and isinstance(value, list) and all(isinstance(flag, str) for flag in value):
        return frozenset(_AFFIXES.sub("", flag) for flag in value)
    if type(value) is kind and (not isinstance(value, int) or 0 <= value < 1 << 64):
        return value
    raise Malformed(f"{name} must be {_WANTED[kind]}, not {value!r:.40}")


def both(first: Facts, second: Facts) -> Facts:
    """What holds for a device that meets the two."""
    return first | second | {name: _more(name, first[name], second[name]) for name in first.keys() & second.keys()}


def either(first: Facts, second: Facts) -> Facts:
    """What holds for a device that meets one of the two."""
    shared = first.keys() & second.keys()
    return {name: _less(name, first[name], second[name]) for name in shared}


def _more(name: str, first: Any, second: Any) -> Any:
    """The value that allows more: the larger limit, but the smaller alignment."""
    return _joined(first, second, min if name.endswith("Alignment") else max, frozenset.union)


def _less(name: str, first: Any, second: Any) -> Any:
    return _joined(first, second, max if name.endswith("Alignment") else min, frozenset.intersection)


def _joined(first: Any, second: Any, of_numbers: Callable[..., Any], of_flags: Callable[..., Any]) -> Any:
    if type(first) is not type(second):
        raise Malformed(f"one name has both {first!r:.40} and {second!r:.40} as its value")
    if isinstance(first, tuple):
        return tuple(map(of_numbers, first, second))
    if isinstance(first, str):
        return second
    return (of_flags if isinstance(first, frozenset) else of_numbers)(first, second)
