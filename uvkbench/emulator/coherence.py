"""The reach of each load, store and atomic: whether it is coherent in a subgroup, a workgroup or the device."""

from collections.abc import Iterator

from uvkbench.emulator.context import CHAINS, Context
from uvkbench.emulator.ordering import DEVICE, LEVEL_OF_SCOPE
from uvkbench.emulator.visibility import INVOCATION, PRIVATE
from uvkbench.shader.module import Instruction, Target

# Whether each of an instruction's first operands is written.
_TARGETS = {"Load": [False], "Store": [True], "CopyMemory": [True, False], "ImageRead": [False], "ImageWrite": [True]}
_SHARED = ("StorageBuffer", "Uniform", "PhysicalStorageBuffer", "Workgroup")
_COHERENT = {"Coherent", "Volatile"}


def note(context: Context, found: Instruction) -> None:
    if found.op.startswith("Atomic"):
        level = LEVEL_OF_SCOPE.get(context.integer(found.operands[1]), INVOCATION)
        context.reaches[found, found.op != "AtomicLoad"] = level
    for target, writes in zip(found.operands, _TARGETS.get(found.op, ()), strict=False):
        if found.op.startswith("Image") or context.storage(target) in _SHARED:
            is_explicit = context.entry.has_vulkan_model
            reach = _stated(context, found, writes) if is_explicit else _declared(context, found, target)
            context.reaches[found, writes] = reach


def _stated(context: Context, found: Instruction, writes: bool) -> int:
    """The reach under the Vulkan memory model, where each instruction states it.

    The scope is the instruction's last id, except for the target of a copy, whose scope is its third.
    """
    flags = "|".join(word for word in found.operands if isinstance(word, str))
    if "NonPrivate" not in flags:
        return PRIVATE
    if ("Available" if writes else "Visible") not in flags:
        return INVOCATION
    scope = found.ids[2] if found.op == "CopyMemory" and writes else found.ids[-1]
    return LEVEL_OF_SCOPE.get(context.integer(scope), INVOCATION)


def _declared(context: Context, found: Instruction, target: int) -> int:
    """The reach under the GLSL memory model: shared memory is always coherent, and other memory only if declared so."""
    if context.storage(target) == "Workgroup" or any("Volatile" in str(word) for word in found.operands):
        return DEVICE
    marked = _declarations(context, target)
    return DEVICE if any(_COHERENT & context.module.decorations(one).keys() for one in marked) else PRIVATE


def _declarations(context: Context, target: int) -> Iterator[Target]:
    """Every declaration that the pointer or image may come from. If any is coherent, so is the access."""
    pending, seen = [target], set()
    while pending:
        *chains, base = context.lineage(pending.pop())
        yield from (base.result, *_members(context, base, chains))
        if base.result not in seen:
            seen.add(base.result)
            pending += _sources(context, base)


def _sources(context: Context, found: Instruction) -> list[int]:
    """What a pointer or an image is chosen from, or the variable that holds it."""
    if found.op == "FunctionParameter":
        code = next(code for code in context.module.functions.values() if found in code)
        calls = (one for one in context.users.get(code[0].result, ()) if one.op == "FunctionCall")
        position = [one for one in code if one.op == "FunctionParameter"].index(found)
        return [call.operands[1 + position] for call in calls]
    if found.op == "FunctionCall":
        return [one.operands[0] for one in context.functions[found.operands[0]] if one.op == "ReturnValue"]
    if found.op == "Variable" and context.storage(found.result) in ("Function", "Private"):
        stores = (one for one in context.users.get(found.result, ()) if one.op == "Store")
        return [one.operands[1] for one in stores if one.operands[0] == found.result]
    # An address that is read from a buffer does not take on that buffer's coherence.
    if found.op == "Load" and context.storage(found.operands[0]) not in _SHARED:
        return found.operands[:1]
    return found.operands[::2] if found.op == "Phi" else found.operands[1:] if found.op == "Select" else []


def _members(context: Context, base: Instruction, chains: list[Instruction]) -> Iterator[Target]:
    """The members that the access chains lead through, and all members of a structure at which they end."""
    module = context.module
    if not context.storage(base.result):
        return
    type_ = module.pointee(base.result)
    for chain in (one for one in reversed(chains) if one.op in CHAINS):
        for index in chain.operands[2 if "Ptr" in chain.op else 1 :]:
            member = context.integer(index) if type_.op == "TypeStruct" else 0
            yield type_.result, member
            type_ = module.definitions[type_.operands[member]]
    yield from ((type_.result, member) for member in range(len(type_.operands)))
