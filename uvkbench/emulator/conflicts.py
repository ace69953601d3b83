"""The words for a fault between the records of two accesses: what the earlier one was, and what to change."""

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.memory import Region
from uvkbench.emulator.ordering import ATOMIC, BUFFERS, EXECUTION, IMAGES, LANE_BITS, SHARED, TIME_SHIFT
from uvkbench.emulator.visibility import PRIVATE
from uvkbench.shader.evaluation.values import Lanes

_FENCES = {
    SHARED: "shared memory, as memoryBarrierShared() does",
    BUFFERS: "buffers, as memoryBarrierBuffer() does",
    IMAGES: "images, as memoryBarrierImage() does",
}
# By level.
_GROUPS = ("its subgroup", "its workgroup", "other workgroups")
_QUALIFIERS = ("subgroupcoherent", "workgroupcoherent", "coherent")


def race(batch: Batch, region: Region, earlier: Lanes, later: Lanes, wrote: bool) -> str:
    why = "nothing orders the two"
    if earlier & later & ATOMIC:
        why = "the scope of one atomic leaves the other out"
    elif wrote and batch.ordering.are_ordered(earlier, later, EXECUTION):
        why = f"a barrier lies between the two, but none of a scope that holds both covers {_FENCES[region.kind]}"
    return f"{_which(batch, earlier, 'wrote' if wrote else 'read')}, and {why}"


def unseen(batch: Batch, region: Region, write: Lanes, later: Lanes, is_available: bool) -> str:
    level = int(batch.ordering.level_between(write, later))
    if is_available:
        why = f"this read does not ask for the writes of {_GROUPS[level]}"
    else:
        why = f"it is not passed on to {_GROUPS[level]}"
    advice = _advice(batch, region, later if is_available else write, level, is_available)
    return f"{_which(batch, write, 'wrote')}; the write comes first, but {why}: {advice}"


def _which(batch: Batch, record: Lanes, verb: str) -> str:
    is_own = record >> TIME_SHIFT > batch.ordering.start
    who = batch.layout.describe(int(record & LANE_BITS)) if is_own else "an earlier dispatch"
    return f"which {who} {'atomically ' if record & ATOMIC else ''}{verb} at {batch.ordering.events.site(record).place}"


def _advice(batch: Batch, region: Region, record: Lanes, level: int, reads: bool) -> str:
    """For the access whose reach is too short."""
    events = batch.ordering.events
    place, is_private = events.site(record).place, events.reaches(record) == PRIVATE
    if record & ATOMIC:
        return f"widen the scope of the atomic at {place}"
    if region.kind == SHARED and is_private:
        return f"under the Vulkan memory model the compiler must mark the access at {place} NonPrivatePointer"
    if place.file.endswith((".hlsl", ".slang")):
        return "declare the variable `globallycoherent`"
    if not batch.run.shader.entry.has_vulkan_model:
        return "declare the variable `coherent`"
    flag = "gl_SemanticsMakeVisible to the acquire" if reads else "gl_SemanticsMakeAvailable to the release"
    return f"declare the variable `{_QUALIFIERS[level]}`{'' if is_private else f', or add {flag}'}"
