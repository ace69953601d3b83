"""Maps parameters, given as a Slang source declares them, to the bindings that Slang makes of them.

Slang gathers the global uniforms into one block. It takes each resource out of a ParameterBlock or a structure, and
names it by its path, as in `params.x`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from uvkbench.shader.interface import Interface
from uvkbench.shader.types import Struct, Type

_GLOBALS = "globalParams"


def by_binding(declared: Interface, given: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """A name and a value for each binding. For a shader in any other language these are the items of `given`."""
    declarations = (one for aliases in declared.bindings.values() for one in aliases)
    blocks = {one.name: one.block.type if one.block else None for one in declarations}
    entries: list[tuple[Any, Any]] = []

    def members_left(values: Mapping[Any, Any], prefix: str, block: Type | None) -> dict[Any, Any]:
        types = {member.name: member.type for member in block.members} if isinstance(block, Struct) else {}
        left: dict[Any, Any] = defaultdict(values.default_factory) if isinstance(values, defaultdict) else {}
        for key, value in values.items():
            name = f"{prefix}{key}" if prefix else key
            if isinstance(value, Mapping) and any(other.startswith(f"{name}.") for other in blocks):
                value = members_left(value, f"{name}.", blocks.get(name) or types.get(key))
                if not value and not isinstance(value, defaultdict):
                    continue
            if key in types:
                left[key] = value
            else:
                entries.append((name, value))
        return left

    uniforms = members_left(given, "", None if _GLOBALS in given else blocks.get(_GLOBALS))
    return [*entries, (_GLOBALS, uniforms)] if uniforms else entries
