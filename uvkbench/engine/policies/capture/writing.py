"""The text of a captured benchmark, and the arrays that it loads."""

import hashlib
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uvkbench.engine.policies.capture import values
from uvkbench.engine.policies.capture.replica import Held, Repeats, Replica
from uvkbench.engine.policies.draft.text import Item, bracketed, comment, filled, indented, literal, number
from uvkbench.model.arrays import Array, dtype_name, to_bytes
from uvkbench.shader import types

ARRAYS = "arrays"
_IMPORTS = ("Dispatch", "Kernel", "Output", "Part", "Sampler", "Texture", "ceil_div", "per_problem", "sweep")
# Names that the file uses itself.
RESERVED = (*_IMPORTS, "Path", "np", "load", "in_any_order", "kernel", "dispatch", "float", "bytes")

_HEAD = '''"""One dispatch of a real program, as `uvkbench capture` took it.

The arrays are the program's own, and what it computed is the reference. A float may be off by
`atol + rtol * abs(reference)`: widen that if another device rightly rounds in another way.
"""
'''
_LOAD = f'''
@per_problem
def load(name):
    return np.load(Path(__file__).with_name("{ARRAYS}") / name)
'''
_IN_ANY_ORDER = """
def in_any_order(expected, rtol=0, atol=0):
    def check(got):
        alike = np.allclose(np.sort(got, None), np.sort(expected, None), rtol, atol, equal_nan=True)
        return None if alike else "its values differ from the program's, in any order"

    return check
"""


class Written(NamedTuple):
    """`arrays` are by the names of their files."""

    text: str
    arrays: dict[str, Array]


class Namer:
    """Names arrays by their contents, so that equal ones are stored once. It hashes each one once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Array, str]] = {}

    def __call__(self, array: Array) -> str:
        if id(array) not in self._known:
            digest = hashlib.sha256(repr((array.dtype, array.shape)).encode())
            digest.update(to_bytes(array).data)
            self._known[id(array)] = array, f"{digest.hexdigest()[:16]}.npy"
        return self._known[id(array)][1]


def written(replica: Replica, name: str, shader_file: str, remarks: Sequence[str], namer: Namer) -> Written:
    """`name` is the benchmark's, and `remarks` are sentences about it."""
    arrays: dict[str, Array] = {}
    body = [line for held in replica.held for line in _assignment(held, arrays, namer)]
    body += [f"{variable} = {source}" for variable, source in replica.textures.items()]
    body.append(bracketed("dispatch = Dispatch(", _arguments(replica, shader_file), ")"))
    body.append(f"return Kernel(dispatch{', robust_buffer_access=True' * replica.shader.is_robust})")
    code = "\n".join(body)
    used = [one for one in _IMPORTS if one in ("per_problem", "sweep") or re.search(rf"\b{one}\(", code)]
    about = "".join(f"{comment(line)}\n" for remark in remarks for line in textwrap.wrap(remark, 118))
    parts = [
        _HEAD,
        f"from pathlib import Path\n\nimport numpy as np\n\nfrom uvkbench import {', '.join(used)}\n",
        _LOAD,
        *[_IN_ANY_ORDER] * any(one.repeats is Repeats.IN_ANY_ORDER for one in replica.outputs),
        f"\n{about}{_signature(replica)}\n{indented(code)}",
        f"\n{_sweep(replica)}\ndef test_{name}(gpu_benchmark):\n    gpu_benchmark(kernel)\n",
    ]
    return Written("\n".join(parts), arrays)


def _assignment(held: Held, arrays: dict[str, Array], namer: Namer) -> Iterator[str]:
    def load(array: Array) -> str:
        arrays[namer(array)] = array
        return f'load("{namer(array)}")'

    yield comment(held.remark[0].upper() + held.remark[1:])
    if (after := held.after) is None:
        assert held.before is not None
        # Two buffers of the program had equal contents. Without a copy, they would become one buffer.
        copy = ".copy()" * (namer(held.before) in arrays)
        yield f"{held.variable} = {load(held.before)}{copy}"
        return
    tolerance = [f"{name}={value:g}" for name, value in (("rtol", held.rtol), ("atol", held.atol)) if value]
    arguments = [str(after.shape if after.ndim > 1 else after.size)]
    arguments.append(f"{load(after)}.dtype" if after.dtype.names else literal(dtype_name(after.dtype)))
    arguments += [] if held.before is None else [f"initial={load(held.before)}"]
    if held.repeats is Repeats.IN_ANY_ORDER:
        arguments.append(f"check=in_any_order({', '.join([load(after), *tolerance])})")
    elif held.repeats is not Repeats.NEVER:
        arguments += [f"reference={load(after)}", *tolerance]
    if held.repeats.value:
        yield f"# This output {held.repeats.value}."
    yield filled(f"{held.variable} = Output(", [*arguments, "private=True"], ")")


def _constants(replica: Replica) -> Iterator[tuple[str, str]]:
    """Each specialisation constant's parameter name, and its value as Python source."""
    for id_, name in replica.parameters.items():
        constant = replica.entry.constants[id_]
        yield name, number(constant.kind, replica.shader.constants.get(id_, constant.default_bits) % 256**constant.size)


def _signature(replica: Replica) -> str:
    return filled("def kernel(", [f"{name}={value}" for name, value in _constants(replica)], "):")


def _sweep(replica: Replica) -> str:
    lines, size, constants = [], replica.shader.subgroup_size, dict(_constants(replica))
    is_pinned = size and any(feature.startswith("subgroup") for feature in replica.declared.features)
    axes = [f"subgroup_size=[{size}]"] if is_pinned else []
    if constants:
        name = min(constants, key=lambda name: (name != "local_size", not constants[name].isdecimal()))
        example = ", ".join([*axes, f"{name}=[{constants[name]}, ...]", f'tunable=["{name}"]'])
        lines.append(f"# To try other values of a constant, name it here: @sweep({example})")
        lines.append("# A value is `wrong` if the program would have changed the groups or another constant with it.")
    if is_pinned:
        lines.append("# The program required this subgroup size. Without it, the benchmark runs at every size.")
    elif size:
        lines.append(f"# The program required subgroups of {size}, but the shader has no subgroup operation.")
    return "\n".join([*lines, f"@sweep({', '.join(axes)})"])


def _groups(replica: Replica) -> str:
    """The `groups` argument. If the shader uses only its global id, the invocations stay as `local_size` varies."""
    entry = replica.entry
    built_ins = {name for id_, name in entry.module.decorated("BuiltIn").items() if id_ in entry.accesses.used}
    by_invocation = "GlobalInvocationId" in built_ins and "WorkgroupId" not in built_ins
    sides = [
        f"ceil_div({count * size}, {replica.parameters[side.constant]})"
        if by_invocation and side.constant is not None and count * size > 1
        else str(count)
        for count, size, side in zip(replica.sample.groups, replica.declared.local_size, entry.local_size, strict=True)
    ]
    return f"groups=({', '.join(sides)})"


def _arguments(replica: Replica, shader_file: str) -> Iterator[Item]:
    sample, declared = replica.sample, replica.declared
    yield Item(literal(shader_file))
    bindings = []
    for place, keys in itertools.groupby(sorted(replica.bound), lambda key: key[0]):
        sources = [replica.bound[key] for key in keys]
        is_array = any(one.is_array for one in declared.bindings[place] if one.used)
        bindings.append(f"{place}: {f'''[{', '.join(sources)}]''' if is_array else sources[0]}")
    yield Item(filled("{", bindings, "}"))
    is_fixed = all(side.constant is None for side in replica.entry.local_size)
    remarks = ["each of {} × {} × {} invocations".format(*declared.local_size)] * is_fixed
    yield Item(_groups(replica), "; ".join(remarks + ["the program read these from a buffer"] * sample.is_indirect))
    if replica.parameters:
        yield Item(filled("constants={", [f"{id_}: {name}" for id_, name in replica.parameters.items()], "}"))
    if declared.push:
        data = sample.push[: types.extent(declared.push.type)]
        yield Item(values.members(declared.push.type, data, "push=") or f'push=bytes.fromhex("{data.hex(" ", -4)}")')
    if replica.shader.entry != "main":
        yield Item(f"entry={literal(replica.shader.entry)}")
    if declared.vulkan > (1, 1):
        yield Item('vulkan="{}.{}"'.format(*declared.vulkan), "needed if you replace the .spv with its source")
