"""Operands on which the active lanes of a subgroup must agree."""

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import CHAINS, Context
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import Value, origin_of, plain, scalars, unsigned
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Repeated, Struct

_DESCRIPTORS = ("StorageBuffer", "Uniform", "UniformConstant")
# A decoration on any of these that a descriptor passes through is taken to cover its use.
_PASSING_ON = (*CHAINS, "CopyObject", "Load", "SampledImage", "Image", "ImageTexelPointer")
_SAME_IN_ALL = {
    "GroupNonUniformBroadcast": (2, "the lane to broadcast from", "use a shuffle"),
    "GroupNonUniformQuadBroadcast": (2, "the lane to broadcast from", "use a shuffle"),
    "GroupNonUniformRotateKHR": (2, "the distance of a rotation", "use a shuffle"),
    "GroupNonUniformInverseBallot": (1, "the ballot", "extract the lane's own bit"),
}


def requirements(context: Context, found: Instruction) -> list[Step]:
    """The checks to run after the instruction."""
    required: list[tuple[int, str, str]] = []
    if found.op in _SAME_IN_ALL:
        position, what, advice = _SAME_IN_ALL[found.op]
        required.append((found.operands[position], what, advice))
    if found.op in CHAINS and found.operands[1:]:
        required += _indices(context, found)
    if context.module.decorations(found.result).keys() & {"Uniform", "UniformId"}:
        required.append((found.result, "a value that is marked as uniform", "remove the mark"))
    return [_check(found, *one) for one in required if not context.is_constant(one[0])]


def _indices(context: Context, chain: Instruction) -> list[tuple[int, str, str]]:
    base, *indices = chain.operands
    storage, type_ = context.storage(base), context.pointee(base)
    if storage in _DESCRIPTORS and base in context.variables and isinstance(type_, Repeated):
        if _is_marked(context, chain.result) or _has_mark(context, indices[0]):
            return []
        return [(indices[0], f"the index into the descriptors {context.name_of(base)}", "wrap it in `nonuniformEXT`")]
    found = []
    for index in indices if storage == "PushConstant" else ():
        if isinstance(type_, Struct):
            type_ = type_.members[context.integer(index)].type
        elif isinstance(type_, Repeated):
            if type_.form == "array":
                found.append((index, "the index into an array of push constants", "put the array in a buffer"))
            type_ = type_.element
    return found


def _has_mark(context: Context, id_: int) -> bool:
    return any(name.startswith("NonUniform") for name in context.module.decorations(id_))


def _is_marked(context: Context, id_: int) -> bool:
    onward = (user for user in context.users.get(id_, ()) if user.op in _PASSING_ON)
    return _has_mark(context, id_) or any(_is_marked(context, user.result) for user in onward)


def _check(site: Instruction, id_: int, what: str, advice: str) -> Step:
    def check(batch: Batch) -> None:
        layout = batch.layout
        # Where subgroups have one lane, Vulkan asks this of the workgroup.
        size = min(4, layout.width) if "Quad" in site.op else layout.width if layout.reported > 1 else layout.stride
        for scalar in scalars(batch.values[id_]):
            if text := _disagreement(batch, scalar, size):
                batch.report(Kind.NON_UNIFORM, site, f"{what} must be the same in a subgroup, but {text}: {advice}")

    return check


def _disagreement(batch: Batch, scalar: Value, size: int) -> str:
    if not (value := plain(scalar)).ndim:
        return ""
    batch.run.journal.saw_width = True
    # An undefined operand is a fault of its own.
    counted = batch.mask.bits & (origin_of(scalar) == 0)
    leader = (batch.lanes - batch.first) // size * size + counted.reshape(-1, size).argmax(axis=1).repeat(size)
    if (lane := batch.mask.first(counted & (unsigned(value) != unsigned(value)[leader]))) is None:
        return ""
    return f"{batch.describe(leader[lane])} has {value[leader[lane]]} and {batch.describe(lane)} has {value[lane]}"
