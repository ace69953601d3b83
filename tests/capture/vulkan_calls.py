"""Vulkan's C interface, with dicts for structures, lists for arrays and strings for constants."""

import functools

from vulkan._vulkancache import ffi

LOADER = ffi.dlopen("libvulkan.so.1")
NULL = ffi.NULL
WHOLE_SIZE = 2**64 - 1

_STRUCTURE_TYPES = {
    name.removeprefix("VK_STRUCTURE_TYPE_").replace("_", ""): value
    for name, value in ffi.typeof("VkStructureType").relements.items()
}
# cffi frees what only C points to. These programs are short, so they keep it all.
_kept = []


def constant(names):
    """`"ACCESS_SHADER_READ|ACCESS_SHADER_WRITE"` is the union of those, with or without their `_BIT`."""
    return sum(getattr(LOADER, f"VK_{name}_BIT", 0) or getattr(LOADER, f"VK_{name}") for name in names.split("|"))


def struct(name, /, **fields):
    """A pointer to a new structure. Its `sType`, and the count that comes just before a list, are filled in."""
    return _converted(fields, ffi.typeof(f"Vk{name}*"))


def _members(fields, ctype):
    members, previous, types = {}, "", dict(ctype.fields)
    for name in types:
        if name == "sType":
            members[name] = _STRUCTURE_TYPES[ctype.cname.removeprefix("struct Vk").upper()]
        elif isinstance(fields.get(name), list) and previous.endswith("Count"):
            members[previous] = len(fields[name])
        previous = name
    return members | {name: _converted(value, types[name].type) for name, value in fields.items()}


def _converted(value, ctype):
    if ctype.kind != "pointer":
        if isinstance(value, dict):
            return _members(value, ctype)
        return constant(value) if isinstance(value, str) else value
    if isinstance(value, ffi.CData):
        return value
    if isinstance(value, str | bytes):
        made = ffi.new("char[]", value.encode() if isinstance(value, str) else value)
    else:
        items = value if isinstance(value, list) else [value]
        made = ffi.new(ffi.getctype(ctype.item, "[]"), [_converted(item, ctype.item) for item in items])
    _kept.append(made)
    return ffi.cast(ctype, made)


class Calls:
    """`calls.CmdDispatch(...)` is vkCmdDispatch, and raises if it fails."""

    instance = device = NULL

    def __getattr__(self, name):
        setattr(self, name, call := functools.partial(self._call, name, self._find(f"vk{name}")))
        return call

    def _find(self, name):
        ctype = ffi.typeof(f"PFN_{name}")
        if any(kind in ctype.args[0].cname for kind in ("VkDevice_T", "VkQueue_T", "VkCommandBuffer_T")):
            return ffi.cast(ctype, LOADER.vkGetDeviceProcAddr(self.device, name.encode()))
        return ffi.cast(ctype, LOADER.vkGetInstanceProcAddr(self.instance, name.encode()))

    @staticmethod
    def _call(name, function, *arguments):
        ctype = ffi.typeof(function)
        result = function(*(_converted(*pair) for pair in zip(arguments, ctype.args, strict=True)))
        if ctype.result.kind == "enum" and result:
            raise RuntimeError(f"vk{name} returned {result}")
        return result


def returned(kind, call, *arguments):
    """What a call writes through its last argument."""
    call(*arguments, out := ffi.new(f"Vk{kind}*"))
    return out[0]


def listed(kind, call, *arguments):
    call(*arguments, count := ffi.new("uint32_t*"), NULL)
    call(*arguments, count, items := ffi.new(f"Vk{kind}[]", count[0]))
    _kept.append(items)
    return list(items)
