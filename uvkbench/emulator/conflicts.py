"""The messages for two accesses to one place that conflict: what the earlier one was, and what to change."""

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.memory import Region
from uvkbench.emulator.ordering import ATOMIC, BUFFERS, DEVICE, EXECUTION, IMAGES, LANE_BITS, SHARED, TIME_SHIFT
from uvkbench.emulator.visibility import PRIVATE
from uvkbench.shader.evaluation.values import Lanes

_FENCES = {
    SHARED: ("shared memory", "memoryBarrierShared()"),
    BUFFERS: ("buffers", "memoryBarrierBuffer()"),
    IMAGES: ("images", "memoryBarrierImage()"),
}
_OR_ATOMICS = "or use atomics if the order does not matter"
_STALE = "a GPU may use an old value from a cache"
# These two are indexed by the level: subgroup, workgroup, device.
_GROUPS = ("its subgroup", "its workgroup", "other workgroups")
_QUALIFIERS = ("subgroupcoherent", "workgroupcoherent", "coherent")


def race(batch: Batch, region: Region, earlier: Lanes, later: Lanes, wrote: bool) -> str:
    """The end of the message for two accesses that race. `wrote` is whether the earlier one is a write."""
    why, (memory, fence) = "nothing orders the two, so a GPU may run them in either order", _FENCES[region.kind]
    if not _is_of_this_dispatch(batch, earlier):
        advice = "Remove `barrier=False` from the later Dispatch"
    elif earlier & later & ATOMIC:
        why = "the scope of one atomic leaves the other out, so a GPU may lose an update"
        advice = "Give both atomics a scope that includes both invocations"
    elif wrote and batch.ordering.are_ordered(earlier, later, EXECUTION):
        why = f"the barrier or atomic between the two does not cover {memory} for both, so a GPU may use an old value"
        advice = f"Call {fence} after the write and before that barrier or atomic"
    elif batch.ordering.level_between(earlier, later) == DEVICE:
        advice = f"No barrier() reaches across workgroups: move one access to a later Dispatch, {_OR_ATOMICS}"
    else:
        calls = f"{fence} and barrier()" if wrote and region.kind != SHARED else "barrier()"
        advice = f"Put {calls} between them, {_OR_ATOMICS}"
    return f"{_which(batch, earlier, 'wrote' if wrote else 'read')}, and {why}. {advice}"


def unseen(batch: Batch, region: Region, write: Lanes, later: Lanes, is_available: bool) -> str:
    """The end of the message for a write that comes first, but that the later access need not see."""
    level = int(batch.ordering.level_between(write, later))
    if is_available:
        why = f"this read does not ask for the writes of {_GROUPS[level]}"
    else:
        why = f"it is not passed on to {_GROUPS[level]}"
    advice = _advice(batch, region, later if is_available else write, level, is_available)
    return f"{_which(batch, write, 'wrote')}. The write comes first, but {why}, so {_STALE}: {advice}"


def _is_of_this_dispatch(batch: Batch, record: Lanes) -> bool:
    return bool(record >> TIME_SHIFT > batch.ordering.start)


def _which(batch: Batch, record: Lanes, verb: str) -> str:
    is_own = _is_of_this_dispatch(batch, record)
    who = batch.layout.describe(int(record & LANE_BITS)) if is_own else "an earlier dispatch"
    return f"which {who} {'atomically ' if record & ATOMIC else ''}{verb} at {batch.ordering.events.site(record).place}"


def _advice(batch: Batch, region: Region, record: Lanes, level: int, reads: bool) -> str:
    """What to change so that the access of `record` is coherent up to `level`."""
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
