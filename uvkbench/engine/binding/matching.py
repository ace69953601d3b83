"""Which binding each entry of `Dispatch.buffers` is for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uvkbench.engine.binding import parameters
from uvkbench.model.errors import ShaderError
from uvkbench.model.kernel import Memory, Sampler, Texture
from uvkbench.shader.interface import Declaration, Interface, Place


def match(
    declared: Interface, buffers: Any, may_be_dropped: Callable[[object], bool]
) -> tuple[dict[Place, Any], dict[object, Any]]:
    """The value for each binding, and the entries for bindings that the compiler has removed as unused.

    Every binding that the shader uses must get a value. A list may also fill bindings that it does not declare.
    """
    given: dict[Place, Any] = {}
    dropped: dict[object, Any] = {}
    if isinstance(buffers, Mapping):
        for key, value in parameters.by_binding(declared, buffers):
            if not _places(declared, key) and may_be_dropped(key):
                dropped[key] = value
                continue
            if (place := _place(declared, key)) in given:
                value = _with_its_sampler(declared.bindings[place], given[place], value)
                if value is None:
                    raise ShaderError(f"{declared.bindings[place][0].label} is given twice, the second time as {key!r}")
            given[place] = value
    elif isinstance(buffers, Sequence) and not isinstance(buffers, str):
        given = {(0, index): value for index, value in enumerate(buffers)}
    else:
        raise ShaderError(f"buffers are a list or a dict, not {type(buffers).__name__}")
    given = {place: value for place, value in sorted(given.items(), key=lambda item: item[0]) if value is not None}
    for place, aliases in declared.bindings.items():
        if place not in given and (used := [one for one in aliases if one.used]):
            if dropped and not used[0].name:
                raise ShaderError(f"it has no binding {next(iter(dropped))!r} {listing(declared)}")
            advice = ", and a list fills only set 0" if place[0] and not isinstance(buffers, Mapping) else ""
            raise ShaderError(
                f"{used[0].label} has no buffer: the dispatch gives {len(given)}{advice} {listing(declared)}"
            )
    return given, dropped


def _with_its_sampler(aliases: Sequence[Declaration], *values: Any) -> Texture | None:
    """A texture and a sampler that share a binding, as HLSL's t0 and s0 do, may each be given under its own name."""
    image, sampler = sorted(values, key=lambda value: isinstance(value, Sampler))
    is_pair = isinstance(image, Texture | np.ndarray | Memory) and isinstance(sampler, Sampler)
    if not is_pair or {one.kind for one in aliases} != {"SAMPLED_IMAGE", "SAMPLER"}:
        return None
    return Texture(image.array if isinstance(image, Texture) else image, **vars(sampler))


def listing(declared: Interface) -> str:
    labels = (f"{one.label} as {kind_text(one)}" for aliases in declared.bindings.values() for one in aliases)
    return f"(it declares {'; '.join(labels) or 'no binding'})"


def kind_text(declaration: Declaration) -> str:
    kind = declaration.kind.lower().replace("_", " ")
    return f"{declaration.count or 'any number of'} {kind}s" if declaration.is_array else f"a {kind}"


def _member_names(declaration: Declaration) -> list[str | int]:
    """The members of a block with no instance name are variables of the shader."""
    return [one.name for one in declaration.block.type.members] if declaration.block and not declaration.name else []


_NAMES: list[Callable[[Declaration], list[str | int]]] = [
    lambda declaration: [declaration.name],
    lambda declaration: [declaration.block_name],
    _member_names,
    # Slang names a resource by its path, as in params.x and entryPointParams.x.
    lambda declaration: [declaration.name.partition(".")[2], declaration.name.rpartition(".")[2]],
]


def places_named(declared: Interface, name: str) -> list[Place]:
    """The bindings with this name. Instance names are tried first, then block names, then members' names."""
    for names in _NAMES:
        if found := [place for place, aliases in declared.bindings.items() if any(name in names(a) for a in aliases)]:
            return found
    return []


def _places(declared: Interface, key: object) -> list[Place]:
    if isinstance(key, str):
        return places_named(declared, key) if key else []
    wanted = (0, key) if isinstance(key, int | np.integer) else key
    return [place for place in declared.bindings if place == wanted]


def _place(declared: Interface, key: object) -> Place:
    if not (found := _places(declared, key)):
        raise ShaderError(f"it has no binding {key!r} {listing(declared)}")
    if found[1:]:
        raise ShaderError(f"{key!r} names {len(found)} bindings, so give (set, binding) {listing(declared)}")
    return found[0]
