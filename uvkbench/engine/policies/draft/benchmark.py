"""The text of a benchmark file that launches a shader once, with everything that it declares named."""

import re
from collections.abc import Iterator, Sequence

from uvkbench.engine.binding import compiling, matching
from uvkbench.engine.policies.draft import addresses, placeholders
from uvkbench.engine.policies.draft.text import Item, Variables, bracketed, indented, literal, number
from uvkbench.model.errors import ShaderError
from uvkbench.model.kernel import Dispatch
from uvkbench.shader import layout, types
from uvkbench.shader.entry import EntryPoint, entry_names, entry_point
from uvkbench.shader.interface import Declaration, Interface, interface

_HEAD = '''"""Every size and value here is a placeholder: put in those that your program uses.

Rows are flagged `unverified` until each Output has a reference: `reference=lambda: ...` with NumPy, or a Kernel that
is known to be right. Add `rtol=` or `atol=` for floats.
"""
'''
_IMPORTS = ("Dispatch", "Kernel", "Output", "Sampler", "random_array", "sweep")
_BUILD: dict[str, object] = {
    "compiler": None,
    "include_dirs": [],
    "compiler_flags": [],
    "preamble": "",
    "entry": "main",
    "vulkan": "1.1",
}


def draft(name: str, dispatch: Dispatch) -> str:
    """The text of the file. `dispatch` says only how the shader is built, and its paths are written as given."""
    spirv = compiling.spirv_of(dispatch)
    try:
        if len(names := entry_names(spirv)) == 1 and dispatch.entry == "main":
            dispatch.entry = names[0]
        return _file(name, dispatch, entry_point(spirv, compiling.entry_of(dispatch, spirv)))
    except ShaderError as error:
        raise ShaderError(f"{dispatch.path.name}: {error}") from None


def _file(name: str, dispatch: Dispatch, entry: EntryPoint) -> str:
    sizes, local_size = _workgroup(entry)
    swept = {side.constant for side in entry.local_size} - {None}
    # Arrays may be sized by the workgroup, and be empty at its default size.
    at_first = {id_: sizes[0] for id_ in [entry.local_size[0].constant] if id_ is not None}
    declared = interface(entry, tuple(at_first.items()))
    addresses.require_givable(entry, declared)
    variables = Variables([*_IMPORTS, "np", "n", "local_size", "gpu_benchmark", "dispatch"])
    values = placeholders.Placeholders(variables)
    bindings = [_binding(declared, aliases, variables, values) for aliases in declared.bindings.values()]
    arguments = [Item(literal(str(dispatch.shader)))]
    if bindings:
        arguments.append(Item(bracketed("{", bindings, "}")))
    if swept:
        arguments += [Item("groups=1"), Item(f"local_size={local_size}")]
    else:
        arguments.append(Item("groups=1", "each of {} × {} × {} invocations".format(*declared.local_size)))
    if constants := list(_constants(entry, swept)):
        arguments.append(Item(bracketed("constants={", constants, "}")))
    if declared.push:
        arguments.append(Item(f"push={values.members(declared.push)}"))
    if dispatch.defines:
        defines = (Item(f"{literal(key)}: {literal(value)}") for key, value in dispatch.defines.items())
        arguments.append(Item(bracketed("defines={", defines, "}")))
    for option, usual in _BUILD.items():
        if (value := getattr(dispatch, option)) != usual:
            text = f"[{', '.join(map(literal, value))}]" if isinstance(value, list) else literal(value)
            arguments.append(Item(f"{option}={text}"))
    call = bracketed("dispatch = Dispatch(", arguments, ")")
    body = "\n".join([*variables.lines, call, "gpu_benchmark(Kernel(dispatch))"])
    axes = {"n": [65536]} | ({"local_size": sizes} if sizes else {})
    used = [one for one in _IMPORTS if one == "sweep" or f"{one}(" in body]
    return (
        _HEAD
        + ("\nimport numpy as np\n" if re.search(r"\bnp\.", body) else "")
        + f"\nfrom uvkbench import {', '.join(used)}\n\n\n"
        + f"@sweep({', '.join(f'{axis}={choices}' for axis, choices in axes.items())})\n"
        + f"def test_{name}(gpu_benchmark, {', '.join(axes)}):\n"
        + indented(body)
    )


def _workgroup(entry: EntryPoint) -> tuple[list[int], str]:
    """The values of the axis `local_size`, which sets the x side, and the Python source for all three sides."""
    x = entry.local_size[0]
    usual = [side.size(entry.defaults) for side in entry.local_size]
    texts = []
    for index, (*_, constant) in enumerate(entry.local_size):
        if constant is not None:
            usual[index] = entry.constants[constant].default_bits
        texts.append("local_size" if constant is not None and constant == x.constant else str(usual[index]))
    text = texts[0] if texts[1:] == ["1", "1"] else f"({', '.join(texts)})"
    if x.constant is None:
        return [], text
    if usual[0] > 1:
        # Other constants may have been chosen to suit the size that the shader states.
        return [usual[0]], text
    if text == "local_size":
        return [32, 64, 128], text
    # If x shares its constant with another side, the workgroup has the square or the cube of this size.
    return [4] if "local_size" in texts[1:] else [32], text


def _constants(entry: EntryPoint, left_out: set[int | None]) -> Iterator[Item]:
    names = [constant.name for constant in entry.constants.values()]
    for id_, constant in sorted(entry.constants.items()):
        if id_ not in left_out:
            key = constant.name if constant.name and names.count(constant.name) == 1 else id_
            yield Item(f"{literal(key)}: {number(constant.kind, constant.default_bits)}", constant.kind)


def _stride(declaration: Declaration) -> int:
    """The size of its array's elements. Of several declarations of one buffer, the largest is the most detailed."""
    members = declaration.block.type.members if declaration.block else ()
    return max((one.type.stride for one in members if isinstance(one.type, types.Repeated)), default=0)


def _binding(
    declared: Interface, aliases: Sequence[Declaration], variables: Variables, values: placeholders.Placeholders
) -> Item:
    first = min(aliases, key=lambda one: (not one.used, not one.written, one.kind == "SAMPLER", -_stride(one)))
    members = [one.name for one in first.block.type.members if isinstance(one.name, str)] if first.block else []
    names = [name for name in (first.name, first.block_name, *members[:1]) if name]
    key = next((name for name in names if matching.places_named(declared, name) == [first.place]), first.place)
    if not first.used:
        return Item(f"{literal(key)}: None", "the shader does not use it")
    name = key if isinstance(key, str) else "binding {} {}".format(*key)
    read, written = any(one.read for one in aliases), any(one.written for one in aliases)
    remark = f"{first.label}: {matching.kind_text(first)}"
    if first.block and (first.kind == "UNIFORM_BUFFER" or (placeholders.holds_addresses(first.block) and not written)):
        code = values.members(first.block)
    elif first.block:
        code = values.buffer(name, first.block.type, read, written)
        listed = ", ".join(f"{layout.describe(one.type)} {one.name}" for one in first.block.type.members)
        remark += f" of {listed}, {placeholders.use_text(read, written)}"
    elif first.texels and first.kind != "MultisampledImage":
        code = placeholders.image(first.texels, read, written)
        remark += f", {placeholders.use_text(read, written)}"
    elif first.kind == "SAMPLER":
        code = 'Sampler("nearest", "clamp")'
    else:
        raise ShaderError(f"{first.label} is of a kind that uvkbench does not bind: {first.kind}")
    if first.is_array:
        code = f"[{code} for _ in range({first.count or placeholders.FEW})]"
    return Item(f"{literal(key)}: {variables.assign(name, code, remark[0].upper() + remark[1:])}")
