"""Operands on which the active lanes of a subgroup must agree."""

from functools import partial
from typing import NamedTuple

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import CHAINS, Context
from uvkbench.emulator.steps import Step
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import Value, origin_of, plain, scalars, unsigned
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Repeated, Struct

_BUFFERS = ("StorageBuffer", "Uniform")
# A decoration on any of these that a descriptor passes through is taken to cover its use.
_PASSING_ON = (*CHAINS, "CopyObject", "Load", "SampledImage", "Image", "ImageTexelPointer")
_SAME_IN_ALL = {
    "GroupNonUniformBroadcast": (2, "the lane to broadcast from", "use subgroupShuffle"),
    "GroupNonUniformQuadBroadcast": (2, "the lane to broadcast from", "use subgroupShuffle"),
    "GroupNonUniformRotateKHR": (2, "the distance of a rotation", "use subgroupShuffle"),
    "GroupNonUniformInverseBallot": (1, "the ballot", "use subgroupBallotBitExtract"),
}


class _Requirement(NamedTuple):
    id: int
    what: str
    advice: str


def requirements(context: Context, found: Instruction) -> list[Step]:
    """The checks to run after the instruction."""
    required: list[_Requirement] = []
    if found.op in _SAME_IN_ALL:
        position, what, advice = _SAME_IN_ALL[found.op]
        required.append(_Requirement(found.operands[position], what, advice))
    if found.op in CHAINS and found.operands[1:]:
        required += _indices(context, found)
    if context.module.decorations(found.result).keys() & {"Uniform", "UniformId"} and context.dtype(found):
        required.append(_Requirement(found.result, "a value that is marked as uniform", "remove the mark"))
    return [partial(_check, found, one) for one in required if not context.is_constant(one.id)]


def _indices(context: Context, chain: Instruction) -> list[_Requirement]:
    base, *indices = chain.operands
    storage, type_ = context.storage(base), context.pointee(base)
    # An array of images or samplers can be a function's parameter too.
    is_descriptor = storage == "UniformConstant" or (storage in _BUFFERS and base in context.variables)
    if is_descriptor and isinstance(type_, Repeated):
        if _is_marked(context, chain.result) or _has_mark(context, indices[0]):
            return []
        advice = "wrap it in `nonuniformEXT` or `NonUniformResourceIndex`"
        return [_Requirement(indices[0], f"the index into the descriptors {context.name_of(base)}", advice)]
    found = []
    for index in indices if storage == "PushConstant" else ():
        if isinstance(type_, Struct):
            type_ = type_.members[context.integer(index)].type
        elif isinstance(type_, Repeated):
            if type_.form == "array":
                found.append(
                    _Requirement(index, "the index into an array of push constants", "put the array in a buffer")
                )
            type_ = type_.element
    return found


def _has_mark(context: Context, id_: int) -> bool:
    return any(name.startswith("NonUniform") for name in context.module.decorations(id_))


def _is_data(context: Context, found: Instruction) -> bool:
    return found.op == "Load" and context.storage(found.operands[0]) in _BUFFERS


def _is_marked(context: Context, id_: int) -> bool:
    # What is loaded from a buffer is data, whose mark is meant for some other descriptor.
    onward = (user for user in context.users.get(id_, ()) if user.op in _PASSING_ON and not _is_data(context, user))
    return _has_mark(context, id_) or any(_is_marked(context, user.result) for user in onward)


def _check(site: Instruction, required: _Requirement, batch: Batch) -> None:
    layout = batch.layout
    group, size = ("quad", min(4, layout.width)) if "Quad" in site.op else ("subgroup", layout.width)
    # Where subgroups have one lane, Vulkan asks this of an index in the whole workgroup.
    if layout.reported == 1 and site.op in CHAINS:
        group, size = "workgroup", layout.stride
    for scalar in scalars(batch.values[required.id]):
        if found := _disagreement(batch, scalar, size):
            text = f"{required.what} must be the same in a {group}, but {found}. "
            text += f"A GPU may use one lane's value for all of them: {required.advice}"
            batch.report(Kind.NON_UNIFORM, site, text)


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
