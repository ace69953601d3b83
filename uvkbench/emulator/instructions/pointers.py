"""Access chains, and where a pointer into buffers or shared memory leads.

Such a pointer is a tuple of three int64: the number of a region, an offset in it, and the first index on the way that
was past the end of its array, with that array's length above it (or 0). A device address is a uint64 instead: the
number of a region above an offset.
"""

from collections.abc import Iterator

import numpy as np

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.faults import Fault, Kind, lacks
from uvkbench.emulator.instructions import variables
from uvkbench.emulator.memory import Region
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask, Value, at, signed, where

ADDRESS_SHIFT = 40
_WORD = 0xFFFFFFFF
_INDEXES = "indexes with"


def start_of(region: int) -> Value:
    return np.int64(region), np.int64(0), np.int64(0)


def is_descriptor_array(context: Context, variable: int) -> bool:
    """Its elements are regions with consecutive numbers."""
    buffers = variable in context.variables and context.type_of(variable).storage in ("StorageBuffer", "Uniform")
    return buffers and context.pointee(variable).kind != "Struct"


def targets(batch: Batch, site: Instruction, pointer: Value, verb: str) -> Iterator[tuple[Mask, Region, Lanes]]:
    """The active lanes by the region that they point into, and their offsets there."""
    mask = batch.mask
    if type(pointer) is tuple:
        number, offset, stray = pointer
    else:
        address = batch.defined(pointer, site, "takes as an address")
        number, offset = (part.astype(np.int64) for part in divmod(address, 1 << ADDRESS_SHIFT))
        stray = np.int64(0)
    for chosen in variables.distinct(number, mask):
        lanes = mask.split(number == chosen)[0] or mask
        region = batch.regions.get(chosen)
        if (stray.ndim or stray) and (lane := lanes.first(stray != 0)) is not None:
            length, index = divmod(int(at(stray, lane)), _WORD + 1)
            place = f"byte {at(offset, lane):,} of {region.name}" if region else "a buffer"
            text = f"{verb} {place} by index {int(np.uint32(index).view(np.int32)):,} of an array of {length:,}"
            raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(lane)} {text}")
        if not region:
            lane = int(lanes.index[0])
            place = "a descriptor" if type(pointer) is tuple else f"address {int(at(address, lane)):#x}"
            raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(lane)} {verb} {place}, where no buffer is")
        yield lanes, region, offset


def _chain(context: Context, found: Instruction) -> Step:
    base, *indices = found.operands
    result, pointer = found.result, context.type_of(base)
    if pointer.storage in variables.STORAGE:
        if "Ptr" in found.op:
            raise lacks(f"Op{found.op} in {pointer.storage} storage")

        def extend(batch: Batch) -> None:
            values = batch.values
            values[result] = (*values[base], *[batch.defined(values[index], found, _INDEXES) for index in indices])

        return extend
    type_, constant, element = context.pointee(base), 0, None
    # Each is an index, its stride, and its array's length: 0 if only the buffer bounds it, None if it may be negative.
    terms: list[tuple[int, int, int | None]] = []
    if "Ptr" in found.op:
        terms.append((indices.pop(0), int(context.decorations[pointer.id].get("ArrayStride", type_.size)), None))
    elif indices and is_descriptor_array(context, base):
        element, type_ = indices.pop(0), type_.element
    for index in indices:
        if type_.kind == "Struct":
            member = context.integer(index)
            constant, type_ = constant + type_.offsets[member], type_.members[member]
        elif index in context.constants and context.integer(index) < type_.length:
            constant, type_ = constant + context.integer(index) * type_.stride, type_.element
        else:
            terms.append((index, type_.stride, type_.length))
            type_ = type_.element
    context.laid_out[result] = type_

    def walk(batch: Batch) -> None:
        values = batch.values
        start = values[base]
        if type(start) is not tuple:
            start = start_of(0)[0], signed(batch.defined(start, found, "takes as an address")), np.int64(0)
        region, offset, stray = start
        offset = offset + constant
        if element:
            region = region + batch.defined(values[element], found, _INDEXES).astype(np.int64)
        for id_, stride, length in terms:
            index = batch.defined(values[id_], found, _INDEXES)
            wide = signed(index).astype(np.int64)
            if index.itemsize == 8 and length is not None:
                wide = np.clip(wide, -_WORD, _WORD)
            offset = offset + wide * stride
            if length and (index.max() if index.ndim else index) >= length:
                stray = where((stray == 0) & (index >= length), length << 32 | wide & _WORD, stray)
        values[result] = offset.view(np.uint64) if pointer.kind == "Address" else (region, offset, stray)

    return walk


def _array_length(context: Context, found: Instruction) -> Step:
    block, member = context.pointee(found.operands[0]), int(found.operands[1])

    def measure(batch: Batch) -> None:
        length = np.uint32(0)
        for lanes, region, _ in targets(batch, found, batch.values[found.operands[0]], "measures"):
            count = np.uint32(max(region.size - block.offsets[member], 0) // block.members[member].stride)
            length = count if lanes is batch.mask else where(lanes.bits, count, length)
        batch.values[found.result] = length

    return measure


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain"), _chain),
    "ArrayLength": _array_length,
}
