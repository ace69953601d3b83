"""The reach of each load, store and atomic, as its shader declares it."""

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
    """Under the Vulkan memory model each instruction says it. The scope is its last id, but for a copy's first."""
    flags = "|".join(word for word in found.operands if isinstance(word, str))
    if "NonPrivate" not in flags:
        return PRIVATE
    if ("Available" if writes else "Visible") not in flags:
        return INVOCATION
    scope = found.ids[2] if found.op == "CopyMemory" and writes else found.ids[-1]
    return LEVEL_OF_SCOPE.get(context.integer(scope), INVOCATION)


def _declared(context: Context, found: Instruction, target: int) -> int:
    """Under the older model shared memory is always coherent, and the rest is where it is declared so."""
    module = context.module
    if context.storage(target) == "Workgroup" or any("Volatile" in str(word) for word in found.operands):
        return DEVICE
    *chains, base = context.lineage(target)
    if found.op.startswith("Image") and base.op == "Load":
        *chains, base = context.lineage(base.operands[0])
    # What a parameter or a choice of pointers leads to is not known here.
    is_known = base.result in context.variables or context.storage(base.result) == "PhysicalStorageBuffer"
    marked = [base.result, *_members(context, base, chains)]
    return PRIVATE if is_known and not any(_COHERENT & module.decorations(one).keys() for one in marked) else DEVICE


def _members(context: Context, base: Instruction, chains: list[Instruction]) -> Iterator[Target]:
    """Those that the chains lead through, and all of a structure at which they end."""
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
