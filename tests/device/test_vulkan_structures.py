"""What we send to drivers and to the agent, held against the registry's vk.xml as a 64-bit machine lays it out."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cffi
import harness
import pytest
import vulkan as vk

import uvkbench
from uvkbench.device.agent import library, structures
from uvkbench.device.worker import inspection, instance, pipeline
from uvkbench.device.worker.feature_names import BARE_EXTENSIONS, CORE_FEATURES, STRUCTURES
from uvkbench.model.job import SUBGROUP_OPERATIONS

REGISTRY = harness.FORGE / "share/vulkan/registry/vk.xml"
HEADER = Path(vk.__file__).with_name("vulkan.cdef.h")
SIZES = {"char": 1, "int": 4, "float": 4, "double": 8, "size_t": 8}
SIZES |= {f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}
# The package's header has these right. No Sampler or binding leads to them.
WRONG_IN_PYTHON = {"VK_FILTER_CUBIC_EXT", "VK_DESCRIPTOR_TYPE_MUTABLE_EXT"}
LITERAL = r"\(~\d+U(?:LL)?\)|-?(?:0x[\dA-Fa-f]+|\d+(?:\.\d+[Ff]?)?)[UuLl]*"


class Layout(NamedTuple):
    """`members` has each one's name, offset and size."""

    members: list
    size: int


def number(literal):
    if literal.startswith("(~"):
        return ~number(literal[2:-1]) % (1 << (64 if "LL" in literal else 32))
    return float(literal.rstrip("Ff")) if "." in literal else int(literal.rstrip("UuLl"), 0)


def for_vulkan(nodes):
    """The registry describes Vulkan SC too."""
    return [node for node in nodes if "vulkan" in node.get("api", node.get("supported", "vulkan")).split(",")]


class Registry:
    def __init__(self, path):
        root = ElementTree.parse(path).getroot()
        self.types = {one.get("name") or one.findtext(".//name"): one for one in for_vulkan(root.find("types"))}
        self.extensions = {one.get("name"): one for one in for_vulkan(root.find("extensions"))}
        self.wide_enums = {one.get("name") for one in root.findall("enums[@bitwidth='64']")}
        self.constants, aliases = {}, {}
        for parent in [*root.findall("enums"), *for_vulkan(root.findall("feature")), *self.extensions.values()]:
            for enum in for_vulkan(parent.iter("enum")):
                name = enum.get("name")
                if enum.get("alias"):
                    aliases[name] = enum.get("alias")
                elif enum.get("bitpos"):
                    self.constants[name] = 1 << int(enum.get("bitpos"))
                elif enum.get("offset"):
                    extension = int(enum.get("extnumber") or parent.get("number"))
                    value = 10**9 + 1000 * (extension - 1) + int(enum.get("offset"))
                    self.constants[name] = -value if enum.get("dir") else value
                elif re.fullmatch(LITERAL, enum.get("value", "")):
                    self.constants[name] = number(enum.get("value"))
        for name, target in aliases.items():
            while target in aliases:
                target = aliases[target]
            if target in self.constants:
                self.constants[name] = self.constants[target]

    def definition(self, name):
        return self.definition(alias) if (alias := self.types[name].get("alias")) else self.types[name]

    def spellings(self, name):
        """A structure has one name in its extension, and another in the version that took that in."""
        first = self.definition(name).get("name")
        return [name, first, *(other for other, node in self.types.items() if node.get("alias") == first)]

    def members(self, name):
        return for_vulkan(self.definition(name).findall("member"))

    def structure_type(self, name):
        return self.constants[self.members(name)[0].get("values")]

    def with_nested(self, names):
        """The structures among these types, and those that they hold or point to."""
        found, names = set(), list(names)
        for name in names:
            if name not in found and self.types[name].get("category") in ("struct", "union"):
                found.add(name)
                names += [member.findtext("type") for member in self.members(name)]
        return sorted(found)

    def layout(self, name):
        return self._laid_out(name)[0]

    def _laid_out(self, name):
        """With its alignment."""
        members, end, widest = [], 0, 1
        for member in self.members(name):
            is_pointer = "*" in (member.find("type").tail or "")
            size, alignment = (8, 8) if is_pointer else self._size_and_alignment(member.findtext("type"))
            declaration = "".join(f"{part.text}{part.tail or ''}" for part in member if part.tag != "comment")
            for count in re.findall(r"\[(\w+)\]", declaration):
                size *= self.constants.get(count) or int(count)
            offset = 0 if self.types[name].get("category") == "union" else end + -end % alignment
            members.append((member.findtext("name"), offset, size))
            end, widest = max(end, offset + size), max(widest, alignment)
        return Layout(members, end + -end % widest), widest

    def _size_and_alignment(self, name):
        if name in SIZES:
            return SIZES[name], SIZES[name]
        node = self.definition(name)
        if (category := node.get("category")) in ("struct", "union"):
            layout, alignment = self._laid_out(name)
            return layout.size, alignment
        if category in ("basetype", "bitmask"):
            return self._size_and_alignment(node.findtext("type"))
        return (4, 4) if category == "enum" and node.get("name") not in self.wide_enums else (8, 8)

    def core_since(self, extension):
        """A version that we never ask for counts as none."""
        promoted = re.fullmatch(r"VK_VERSION_(\d)_(\d)", self.extensions[extension].get("promotedto", ""))
        version = promoted and tuple(map(int, promoted.groups()))
        return version if version and version <= instance._NEWEST_API else None


@pytest.fixture(scope="module")
def registry():
    harness.require(REGISTRY.exists(), "Vulkan's registry (scripts/install-test-extras.sh)")
    return Registry(REGISTRY)


@pytest.fixture(scope="module")
def source():
    files = sorted(Path(uvkbench.__file__).parent.rglob("*"))
    return "\n".join(file.read_text(encoding="utf-8") for file in files if file.suffix in (".py", ".c", ".h"))


def named(source, start, known):
    """A name that an f-string completes stands for all that begin so."""
    found = set(re.findall(rf"\b({start}\w+)(\{{?)", source))
    starts, whole = tuple(name for name, brace in found if brace), {name for name, _ in found}
    return [name for name in known if name and (name in whole or name.startswith(starts))]


def layout_in(ffi, name):
    members = [(member, field.offset, ffi.sizeof(field.type)) for member, field in ffi.typeof(name).fields]
    return Layout(members, ffi.sizeof(name))


def complaints_of_c(declarations, layouts, constants):
    harness.require(shutil.which("cc"), "a C compiler")
    claims = [f"{name} == {value}LL" for name, value in constants.items()]
    for name, (members, size) in layouts.items():
        claims.append(f"sizeof({name}) == {size}")
        claims += [f"offsetof({name}, {one}) == {at} && sizeof((({name} *)0)->{one}) == {n}" for one, at, n in members]
    lines = ["#include <stddef.h>", "#include <stdint.h>", declarations]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    command = ["cc", "-ffreestanding", "-fsyntax-only", "-w", "-x", "c", "-"]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr


def test_the_package_lays_out_the_structures_that_we_name(registry, source):
    names = registry.with_nested(named(source, "Vk", registry.types))
    assert {"VkSamplerCreateInfo", "VkPhysicalDeviceSparseProperties", "VkPipelineExecutableStatisticKHR"} < set(names)
    header = HEADER.read_text()
    # Our C files declare those that are newer than the header.
    own = re.finditer(r"typedef (?:struct|union) *\w* *\{[^{}]*\} *(Vk\w+);", source)
    declared = set(re.findall(r"\bVk\w+", header))
    newer = {found[1]: found[0] for found in own if found[1] in names and found[1] not in declared}
    layouts = {}
    for name in names:
        spelling = next((one for one in registry.spellings(name) if one in newer or one in declared), None)
        assert spelling, f"nothing declares {name}"
        layouts[spelling] = registry.layout(name)
        assert spelling in newer or layout_in(vk.ffi, spelling) == layouts[spelling], name
    assert not complaints_of_c("\n".join([header, *newer.values()]), layouts, {})


def test_the_constants_that_we_name_have_their_values(registry, source):
    wanted = {name: registry.constants[name] for name in named(source, "VK_", registry.constants)}
    assert {"VK_LOD_CLAMP_NONE", "VK_FORMAT_R8_UNORM", "VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT"} < wanted.keys()
    header = HEADER.read_text()
    enumerators = wanted.keys() & set(re.findall(r"^ +(VK_\w+) =", header, re.MULTILINE))
    assert not complaints_of_c(header, {}, {name: wanted[name] for name in enumerators})
    assert {name: vk.ffi.integer_const(name) for name in enumerators} == {name: wanted[name] for name in enumerators}
    # The package has None or a wrong number for some, which is a fault only if we take them from it.
    taken = set(re.findall(r"\bvk\.(VK_\w+)", source))
    usable = {name for name in wanted if getattr(vk, name, None) is not None} - WRONG_IN_PYTHON
    found = {name: getattr(vk, name) for name in usable | (taken & wanted.keys())}
    assert {name: value for name, value in found.items() if value not in (wanted[name], wanted[name] - 2**64)} == {}
    # Those that our own files define.
    for name, literal in re.findall(
        rf"(?:#define +|\b(?=\w+ = ))(VK_\w+)[ =]+({LITERAL})(?=[,;]| *(?:\n|/|}}))", source
    ):
        assert number(literal) == wanted.get(name, number(literal)), name


def faults_of_features(registry, structure):
    """Ours has a header of two pointers' size, and then a boolean for each member."""
    required = (one.get("name") for one in registry.extensions[structure.extension].iter("type"))
    features = [name for name in required if re.fullmatch(r"VkPhysicalDevice\w+Features[A-Z]*", name)]
    if not (name := next((one for one in features if registry.structure_type(one) == structure.type), None)):
        return ["sType"]
    ours, theirs = structure.members.split(), registry.layout(name).members[2:]
    packed = [
        (member if member != "-" else other[0], 16 + 4 * index, 4)
        for index, (member, other) in enumerate(zip(ours, theirs, strict=False))
    ]
    checks = {
        "count": len(ours) == len(theirs),
        "members": packed == theirs[: len(packed)],
        "version": structure.core_since == registry.core_since(structure.extension),
    }
    return [what for what, holds in checks.items() if not holds]


def test_the_features_that_we_pack_by_hand(registry):
    assert {one.extension: faults for one in STRUCTURES if (faults := faults_of_features(registry, one))} == {}
    assert {name: registry.core_since(name) for name in BARE_EXTENSIONS} == BARE_EXTENSIONS
    assert set(CORE_FEATURES) < {name for name, _, _ in registry.layout("VkPhysicalDeviceFeatures").members}
    assert registry.layout("VkBaseOutStructure") == ([("sType", 0, 4), ("pNext", structures._NEXT, 8)], 16)


def test_the_numbers_that_we_write_by_hand(registry, source):
    queried = re.findall(r'"(Vk\w+)", (\d{10})\b', source)
    types = {
        **{name: int(value) for name, value in queried},
        "VkPipelineInfoKHR": inspection._PIPELINE,
        "VkPipelineExecutablePropertiesKHR": inspection._PROPERTIES,
        "VkPipelineExecutableInfoKHR": inspection._EXECUTABLE,
        "VkPipelineExecutableStatisticKHR": inspection._STATISTIC,
        "VkPipelineExecutableInternalRepresentationKHR": inspection._REPRESENTATION,
    }
    assert len(queried) >= source.count("self._query(") > 0
    assert types == {name: registry.structure_type(name) for name in types}
    words = {"b": "BOOL", "f": "FLOAT", "i": "SINT", "u": "UINT"}
    devices = ("OTHER", "INTEGRATED_GPU", "DISCRETE_GPU", "VIRTUAL_GPU", "CPU")
    ours = {
        "TIMEOUT": library._VK_TIMEOUT,
        "PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR": inspection._CAPTURE_STATISTICS,
        "PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR": inspection._CAPTURE_CODE,
        "PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT": pipeline._VARYING_SIZE,
        "PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT": pipeline._FULL_SUBGROUPS,
    }
    for name in devices:
        ours[f"PHYSICAL_DEVICE_TYPE_{name}"] = instance._DEVICE_TYPES.index(name.removesuffix("_GPU").lower())
    for value, name in enumerate(instance._INDEPENDENCE):
        ours[f"SHADER_FLOAT_CONTROLS_INDEPENDENCE_{name}"] = value
    for value, name in instance._COMPONENT_TYPES.items():
        ours[f"COMPONENT_TYPE_{words[name[0]]}{name[1:]}_KHR"] = value
    for value, name in enumerate(inspection._VALUES):
        ours[f"PIPELINE_EXECUTABLE_STATISTIC_FORMAT_{words[name[0]].removeprefix('S')}{name[1:]}_KHR"] = value
    for bit, name in enumerate(SUBGROUP_OPERATIONS):
        ours[f"SUBGROUP_FEATURE{re.sub('(?=[A-Z])', '_', name).upper()}_BIT"] = 1 << bit
    assert ours == {name: registry.constants[f"VK_{name}"] for name in ours}


def test_a_mistake_would_be_seen(registry):
    name, layout = "VkPushConstantRange", registry.layout("VkPushConstantRange")
    for members, is_right in (
        ("uint32_t stageFlags, offset, size;", True),
        ("uint32_t stageFlags, size, offset;", False),
        ("uint32_t stageFlags, offset; uint16_t size;", False),
        ("uint32_t stageFlags, offset, size, more;", False),
    ):
        (ffi := cffi.FFI()).cdef(declaration := f"typedef struct {{ {members} }} {name};")
        assert (layout_in(ffi, name) == layout) == (not complaints_of_c(declaration, {name: layout}, {})) == is_right
    assert "VK_TIMEOUT == 2" in complaints_of_c("enum { VK_TIMEOUT = 3 };", {}, {"VK_TIMEOUT": 2})
    [right] = [one for one in STRUCTURES if one.members == "shaderFloat16 shaderInt8"]
    for fault, change in (
        ("sType", {"type": right.type + 1}),
        ("sType", {"extension": "VK_KHR_8bit_storage"}),
        ("count", {"members": "shaderFloat16"}),
        ("members", {"members": "shaderInt8 shaderFloat16"}),
        ("version", {"core_since": (1, 1)}),
    ):
        assert faults_of_features(registry, replace(right, **change)) == [fault]
