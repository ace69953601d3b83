"""Guards: extra bytes after a buffer, in which a write past its end can be seen.

A shader that asks for a buffer's length would be told a length that includes the guard. So such a buffer has a guard
only in an untimed run, with a shader that is patched to get the true length.
"""

from collections.abc import Collection
from dataclasses import replace

from uvkbench.model.job import Buffer, Descriptor, Launch
from uvkbench.shader.interface import Interface, LengthQuery
from uvkbench.shader.patch import with_lengths

GUARD_BYTES = 1024


def guarded(buffer: Buffer, limit: int) -> Buffer:
    """The buffer with a guard, or unchanged if that would take it over the device's `limit` in bytes."""
    return buffer if buffer.size + GUARD_BYTES > limit else replace(buffer, guard=GUARD_BYTES)


def _asked(query: LengthQuery, launch: Launch) -> list[Descriptor]:
    return [
        one
        for one in launch.descriptors
        if one.buffer
        and (not query.places or query.places & {((one.set, one.binding), one.element), ((one.set, one.binding), None)})
    ]


def measured_by(query: LengthQuery, launch: Launch) -> list[Buffer]:
    """The buffers whose guard would add to the length that the query gives. A Part never includes the guard."""
    return [one.buffer for one in _asked(query, launch) if one.buffer and not one.part]


def true_length(query: LengthQuery, launch: Launch) -> int | None:
    """The length without any guard, or None if it depends on which of several buffers the shader picks."""
    sizes = {one.size for one in _asked(query, launch)}
    return max(sizes.pop() - query.offset, 0) // query.stride if len(sizes) == 1 else None


def hide_guards(launch: Launch, declared: Interface, buffers: Collection[Buffer]) -> Launch:
    """The launch with a shader that is told the true lengths of these buffers."""
    lengths = {
        query.result: length
        for query in declared.length_queries
        if any(buffer in buffers for buffer in measured_by(query, launch))
        and (length := true_length(query, launch)) is not None
    }
    return replace(launch, spirv=with_lengths(launch.spirv, lengths)) if lengths else launch
