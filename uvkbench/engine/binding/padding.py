"""The padding that rounds an output up to whole 32-bit words.

An 8-bit or 16-bit write just past the end of an output lands there, and not in the guard bytes that follow.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uvkbench.model.job import Buffer, CopyBuffer, FillBuffer, Job, Launch
from uvkbench.model.kernel import Output
from uvkbench.shader import types
from uvkbench.shader.interface import Interface

# What a device's copy of an array is padded with.
_AFTER_AN_ARRAY = 0xFFFFFFFF


class Padding(NamedTuple):
    """The bytes of a buffer from `start` on, which the kernel must not change.

    They hold their part of `word`. If that is None, they hold the pattern that the output was filled with.
    """

    start: int
    word: int | None


def untouchable(output: Output, buffer: Buffer, job: Job, interfaces: Sequence[Interface]) -> Padding | None:
    """The padding that must stay as it is, or None if there is none or the job may rightly write all of it."""
    start, word = output.nbytes, None if output.initial is None else _AFTER_AN_ARRAY
    launches = [
        (step, declared) for step, declared in zip(job.launches, interfaces, strict=True) if buffer in step.writes
    ]
    for launch, declared in launches:
        start = max([start, *_ends(output.nbytes, buffer, launch, declared)])
    for step in job.steps:
        if isinstance(step, FillBuffer) and step.target == buffer:
            word = int(step.word) & 0xFFFFFFFF
        elif isinstance(step, CopyBuffer) and step.target == buffer:
            return None
    return Padding(start, word) if launches and start < buffer.size else None


def _ends(size: int, buffer: Buffer, launch: Launch, declared: Interface) -> Iterator[int]:
    """How far each way of writing the buffer reaches, when it writes the last of `size` bytes."""
    if declared.length_queries:
        # The length that a shader is told counts the padding.
        yield buffer.size
    for descriptor in launch.descriptors:
        if descriptor.buffer == buffer and descriptor.part:
            yield sum(descriptor.part)
        elif descriptor.buffer == buffer:
            aliases = declared.bindings.get((descriptor.set, descriptor.binding), [])
            yield from (_end(size, one.block.type) if one.block else buffer.size for one in aliases if one.written)
    addresses = [*launch.addresses, *(address for one in launch.descriptors for address in one.addresses)]
    if any(target == buffer for _, target in addresses):
        yield size + -size % declared.address_store_bytes


def _end(size: int, block: types.Struct) -> int:
    """The end of the element that holds the last byte."""
    reached = [one for one in block.members if one.offset < size]
    _, offset, type_ = max(reached, key=lambda one: one.offset, default=block.members[0])
    step = type_.stride if isinstance(type_, types.Repeated) and type_.form == "array" else types.extent(type_)
    return size + (offset - size) % step
