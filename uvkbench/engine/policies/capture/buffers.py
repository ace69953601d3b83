"""Turns a captured dispatch's uniform and storage buffers into arrays. Ranges that overlapped still overlap."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from uvkbench.engine.binding import elements
from uvkbench.engine.policies.capture import values
from uvkbench.engine.policies.capture.replica import Replica, Use
from uvkbench.model.arrays import Array
from uvkbench.model.errors import ShaderError
from uvkbench.model.kernel import ceil_div
from uvkbench.shader import layout, types
from uvkbench.shader.interface import Declaration
from uvkbench.shader.types import Struct

# Every device can bind a range that starts at a multiple of this.
_PORTABLE_ALIGNMENT = 256


def _blocks(aliases: Sequence[Declaration]) -> list[Struct]:
    return [one.block.type for one in aliases if one.block]


def add_uniform(replica: Replica, use: Use) -> None:
    blocks, data = _blocks(use.aliases), use.resource.before
    size = max(map(types.padded_size, blocks))
    data = np.pad(data[:size], (0, max(size - len(data), 0)))
    spelt = values.members(blocks[0], data.tobytes()) if len(blocks) == 1 else None
    replica.bind(
        use, spelt or replica.hold(use.name, f"{use.label}: a uniform block", data.view(values.raw(size))).variable
    )


def add_storage(replica: Replica, uses: Sequence[Use]) -> None:
    for group in _overlapping(uses):
        start = min(use.resource.span.start for use in group)
        is_portable = not any((use.resource.span.start - start) % _PORTABLE_ALIGNMENT for use in group)
        if is_portable or any(use.writers for use in group):
            _add_shared(replica, group)
            continue
        for _, same in itertools.groupby(group, lambda use: use.resource.span):
            _add_shared(replica, list(same))


def _overlapping(uses: Sequence[Use]) -> Iterator[list[Use]]:
    """Group the descriptors whose ranges overlap. Groups are ordered by binding, and their members by address."""
    groups: list[list[Use]] = []
    for use in sorted(uses, key=lambda use: (use.resource.holder, use.resource.span.start, use.resource.span.stop)):
        last = groups[-1] if groups and groups[-1][0].resource.holder == use.resource.holder else []
        if any(use.resource.span.start < other.resource.span.stop for other in last):
            last.append(use)
        else:
            groups.append([use])
    yield from sorted(groups, key=lambda group: min((use.first.place, use.element) for use in group))


def _add_shared(replica: Replica, group: Sequence[Use]) -> None:
    """Add one array that covers the ranges of all these descriptors, and bind each to its part."""
    start, stop = group[0].resource.span.start, max(use.resource.span.stop for use in group)
    whole, writers = range(start, stop), [use for use in group if use.writers]
    before, dtype = _contents(group, whole, after=False), _element_type(writers or group, whole)
    first = min(writers or group, key=lambda use: (use.first.place, use.element))
    seen_as = ", ".join(layout.describe(one.type) for one in _blocks(first.aliases)[0].members[:4])
    held = replica.hold(
        first.name,
        f"{', '.join(use.label for use in group)}: {seen_as}",
        before.view(dtype),
        _contents(group, whole, after=True).view(dtype) if writers else None,
        any(use.is_read for use in group),
    )
    plain = [use for use in group if use.resource.span == whole and _suits(use, before.view(dtype))]
    for use in group:
        part = f"Part({held.variable}, {use.resource.span.start - start}, {len(use.resource.span)})"
        replica.bind(use, held.variable if use in plain else part)
    if len(plain) == len(group) and not replica.declared.length_queries:
        fixed = max(types.extent(block) for use in group for block in _blocks(use.aliases))
        held.least_size = max(ceil_div(fixed, dtype.itemsize), 1)


def _contents(group: Sequence[Use], whole: range, after: bool) -> Array:
    """The bytes before or after the dispatch. Read-only ranges always count as before: other work may change them."""
    parts = [(use.resource.span, use.resource.before) for use in group]
    if after:
        parts += [
            (use.resource.span, use.resource.after) for use in group if use.writers and use.resource.after is not None
        ]
    if parts[-1][0] == whole:
        return parts[-1][1]
    contents = np.empty(len(whole), np.uint8)
    for span, data in parts:
        contents[span.start - whole.start : span.stop - whole.start] = data
    return contents


def _element_type(uses: Sequence[Use], whole: range) -> values.Dtype:
    """Where ranges overlap, bytes have the type of the one that starts last, as when each runs to the buffer's end."""
    spans = [use.resource.span for use in uses]
    edges = sorted({whole.start, whole.stop, *(edge for span in spans for edge in (span.start, span.stop))})
    stretches = []
    for start, stop in itertools.pairwise(edges):
        last = max((span.start for span in spans if start in span), default=None)
        owners = [use for use, span in zip(uses, spans, strict=True) if span.start == last and start in span]
        blocks = [block for use in owners for block in _blocks(use.writers or use.aliases)]
        dtype = values.element_type(blocks, stop - start) if blocks else None
        # A structure that began in an earlier stretch would be out of step here.
        stretches.append((stop - start, None if dtype is not None and dtype.names and start != last else dtype))
    # What no one writes stays as it is, so any type that fits will do for it.
    usual = next((dtype for _, dtype in stretches if dtype is not None and not dtype.names), values.raw(4))
    return values.joined(
        [
            (size, dtype if dtype is not None else values.raw(size) if size % usual.itemsize else usual)
            for size, dtype in stretches
        ]
    )


def _suits(use: Use, array: Array) -> bool:
    """Whether the array's type suits the binding. If not, it is bound as a Part, whose type is not checked."""
    try:
        elements.check(use.label, array, _blocks(use.aliases))
    except ShaderError:
        return False
    return True
