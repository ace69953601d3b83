"""Gives each HLSL resource a binding of its own.

glslang takes a register's number for the binding, whatever its letter, and 0 where there is no register. So t0, u0 and
b0 collide. Its flags can separate them only by moving every resource, so they are used just in extra compiles, which
show what the source declared.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from uvkbench.shader.module import Module, read
from uvkbench.shader.patch import with_bindings
from uvkbench.shader.sources import Sources

# In an extra compile, t, u, b and s each get a range of bindings, and every [[vk::binding]] is the last of a range.
_RANGE = 10_000
_SHIFTS = {"--stb": 1, "--suavb": 2, "--sib": 2, "--sbb": 2, "--sub": 3, "--ssb": 4}
_BY_LETTER = ["--hlsl-iomap", *(word for flag, index in _SHIFTS.items() for word in (flag, str(index * _RANGE)))]
_STATED_BINDING = re.compile(rb"(\bvk\s*::\s*binding\s*\()(?:[^(),]|\([^()]*\))*")
_STATED, _REGISTER, _NEITHER = range(3)


def separated(spirv: bytes, sources: Sources, compile_: Callable[[Sources, Sequence[str]], bytes]) -> bytes:
    """Resources that share a binding by accident move to the lowest free ones of their set, all but the first.

    `compile_` builds sources as the module was built, with further flags.
    """
    module, sets, bindings = read(spirv), _numbers(spirv, "DescriptorSet"), _numbers(spirv, "Binding")
    places: dict[tuple[int, int], list[int]] = defaultdict(list)
    for variable, binding in bindings.items():
        places[sets.get(variable, 0), binding].append(variable)
    shared = [place for place, sharers in places.items() if sharers[1:] and not _is_sampled_texture(module, sharers)]
    if not shared:
        return spirv
    marked = sources.edited(lambda text: _STATED_BINDING.sub(rb"\g<1>%d" % (_RANGE - 1), text))
    by_letter = _numbers(compile_(marked, _BY_LETTER), "Binding")
    as_declared = _numbers(compile_(sources, ["--auto-map-bindings"]), "Binding")

    def claim(variable: int) -> tuple[int, int]:
        """The variable with the lowest claim keeps the binding. Those with equal claims were meant to share it."""
        if by_letter[variable] % _RANGE == _RANGE - 1:
            return _STATED, 0
        return (_REGISTER, by_letter[variable]) if by_letter[variable] else (_NEITHER, as_declared[variable])

    movers = sorted(
        (claim(variable), place, variable)
        for place in shared
        for variable in places[place]
        if claim(variable) != min(map(claim, places[place]))
    )
    for (_, (set_, _)), group in itertools.groupby(movers, lambda mover: mover[:2]):
        free = next(binding for binding in itertools.count() if (set_, binding) not in places)
        places[set_, free] = [variable for *_, variable in group]
        bindings |= dict.fromkeys(places[set_, free], free)
    return with_bindings(spirv, bindings)


def _numbers(spirv: bytes, decoration: str) -> dict[int, int]:
    return {id_: int(number) for id_, number in read(spirv).decorated(decoration).items()}


def _is_sampled_texture(module: Module, variables: Sequence[int]) -> bool:
    """A texture and a sampler at one binding, as at t0 and s0, are one combined descriptor."""
    held = [module.pointee(variable) for variable in variables]
    types = [module.definitions[one.operands[0]] if one.op.endswith("Array") else one for one in held]
    has_texture = any(one.op == "TypeImage" and one.operands[1] != "Buffer" and one.operands[5] == "1" for one in types)
    return len(types) == 2 and has_texture and any(one.op == "TypeSampler" for one in types)
