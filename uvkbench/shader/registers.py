"""A binding of its own for each HLSL resource.

glslang takes a register's number for the binding, whatever its letter, and 0 where there is no register. So t0, u0 and
b0 collide. Its flags can part them only by moving every resource, so they are used just to learn what the source said.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from uvkbench.shader.binary import Binary, Op
from uvkbench.shader.sources import Sources

# Numbers from the SPIR-V specification.
_BINDING, _SET = 33, 34
_BUFFER_DIMENSION, _SAMPLED = 5, 1

# In a probe, the letters t, u, b and s each have a range of bindings, and every [[vk::binding]] is the last of one.
_RANGE = 10_000
_SHIFTS = {"--stb": 1, "--suavb": 2, "--sib": 2, "--sbb": 2, "--sub": 3, "--ssb": 4}
_BY_LETTER = ["--hlsl-iomap", *(word for flag, index in _SHIFTS.items() for word in (flag, str(index * _RANGE)))]
_STATED_BINDING = re.compile(rb"(\bvk\s*::\s*binding\s*\()(?:[^(),]|\([^()]*\))*")
_STATED, _REGISTER, _NEITHER = range(3)


def separated(spirv: bytes, sources: Sources, compile_: Callable[[Sources, Sequence[str]], bytes]) -> bytes:
    """Resources that share a binding by accident move to the lowest free ones of their set, all but the first.

    `compile_` builds sources as the module was built, with further flags.
    """
    binary = Binary(spirv)
    sets, bindings = _decorations(binary, _SET), _decorations(binary, _BINDING)
    places: dict[tuple[int, int], list[int]] = defaultdict(list)
    for variable, binding in bindings.items():
        places[sets.get(variable, 0), binding].append(variable)
    shared = [place for place, sharers in places.items() if sharers[1:] and not _is_sampled_texture(binary, sharers)]
    if not shared:
        return spirv
    marked = sources.edited(lambda text: _STATED_BINDING.sub(rb"\g<1>%d" % (_RANGE - 1), text))
    by_letter = _decorations(Binary(compile_(marked, _BY_LETTER)), _BINDING)
    as_declared = _decorations(Binary(compile_(sources, ["--auto-map-bindings"])), _BINDING)

    def claim(variable: int) -> tuple[int, int]:
        """The least keeps the binding. Variables with equal claims were meant to share it."""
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
    for found in binary.find(Op.DECORATE):
        if found[2] == _BINDING:
            found[3] = bindings[found[1]]
    return binary.to_bytes()


def _decorations(binary: Binary, decoration: int) -> dict[int, int]:
    return {found[1]: found[3] for found in binary.find(Op.DECORATE) if found[2] == decoration}


def _is_sampled_texture(binary: Binary, variables: Sequence[int]) -> bool:
    """A texture and a sampler at one binding, as at t0 and s0, are one combined descriptor."""
    inner = {found[2]: found[1] for found in binary.find(Op.VARIABLE)}
    inner |= {found[1]: found[3] for found in binary.find(Op.TYPE_POINTER)}
    types = {inner[inner[variable]] for variable in variables}
    elements = {found[2] for found in binary.find(Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY) if found[1] in types}
    textures = {one[1] for one in binary.find(Op.TYPE_IMAGE) if one[3] != _BUFFER_DIMENSION and one[7] == _SAMPLED}
    samplers = {one[1] for one in binary.find(Op.TYPE_SAMPLER)}
    return len(variables) == 2 and all((types | elements) & kind for kind in (textures, samplers))
