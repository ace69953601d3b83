"""Access chains, and where a pointer into buffers or shared memory leads.

Such a pointer is a tuple of three int64: the number of a region, an offset in it, and the first index on the way that
was past the end of its array, with that array's length above it (or 0). A device address that a shader may look at is
a uint64 instead: the number of a region above an offset.
"""

from collections.abc import Callable, Iterator

import numpy as np

from uvkbench.emulator.access import out_of_range
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import CHAINS, Context
from uvkbench.emulator.instructions import variables
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import Region
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.shader.evaluation.causes import SILENT, cause_numbers, cause_of
from uvkbench.shader.evaluation.values import (
    Lanes,
    Undefined,
    Value,
    anywhere,
    at,
    filled,
    highest,
    merge,
    origin_of,
    plain,
    signed,
    where,
    with_origin,
)
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Repeated, Scalar, Struct, Type, aligned, padded_size

ADDRESS_SHIFT = 40
# Puts variables above the numbers in addresses, and so far apart that no index of a descriptor gets across.
_VARIABLE_SHIFT = 33
_WORD = 0xFFFFFFFF
# The length given to a runtime array, so that only a negative index counts as out of range here.
_UNSIZED = _WORD >> 1
# These replace the bad index of a lane whose fault is reported or allowed already. It accesses no memory.
REPORTED, ALLOWED = np.int64(-1), np.int64(-2)


def first_region(variable: int) -> int:
    return variable << _VARIABLE_SHIFT


def start_of(region: int) -> Value:
    return np.int64(region), np.int64(0), np.int64(0)


def reached(
    batch: Batch, site: Instruction, pointer: Value, verb: str, type_: Type, use: Callable[[Mask, Region, Lanes], Value]
) -> Value:
    """Call `use` with the active lanes in each region and their offsets there, and merge what it returns.

    A lane whose pointer leads nowhere gets zeros of the type.
    """
    # Nearly always, all lanes are in one region.
    is_plain = type(pointer) is tuple and not (pointer[0].ndim or pointer[2].ndim or pointer[2])
    if is_plain and (only := batch.regions.get(int(pointer[0]))):
        return use(batch.mask, only, pointer[1])
    value = None
    for lanes, region, place in _targets(batch, site, pointer, verb):
        part = use(lanes, region, place) if region else with_origin(filled(type_, 0), place)
        value = part if value is None or part is None else merge(lanes.bits, part, value)
    return value


def require_aligned(batch: Batch, site: Instruction, mask: Mask, region: Region, offset: Lanes, size: int) -> None:
    if size > 1 and (lane := mask.first(offset % size != 0)) is not None:
        text = f"has an address at byte {at(offset, lane):,} of {region.name}, which is not aligned to {size} bytes"
        advice = "A GPU may round the address down or crash. Align it, or declare a smaller buffer_reference_align"
        out_of_range(batch, site, lane, text, advice)


def _targets(batch: Batch, site: Instruction, pointer: Value, verb: str) -> Iterator[tuple[Mask, Region | None, Lanes]]:
    """The active lanes by region, with their offsets.

    Lanes that have no region get the origin of their zeros instead.
    """
    mask: Mask | None = batch.mask
    number, offset, stray = pointer if type(pointer) is tuple else _from_address(batch, site, pointer)
    if anywhere(stray):
        lost, mask = batch.mask.split(stray != 0)
        if lost:
            origin = SILENT * (stray == REPORTED)
            if (lane := lost.first(stray > 0)) is not None:
                length, index = divmod(int(at(stray, lane)), _WORD + 1)
                array = "an array" if length == _UNSIZED else f"an array of {length:,} elements"
                place = _place(batch, int(at(number, lane)), int(at(offset, lane)))
                text = f"{verb} {place} by index {int(np.uint32(index).view(np.int32)):,} of {array}"
                origin = where(stray > 0, out_of_range(batch, site, lane, text), origin)
            yield lost, None, origin
    for chosen in variables.distinct(number, mask) if mask else ():
        assert mask
        lanes = mask.split(number == chosen)[0] or mask
        if region := batch.regions.get(chosen):
            yield lanes, region, offset
        else:
            lane = int(lanes.index[0])
            place = _place(batch, chosen, int(at(offset, lane)))
            advice = "A GPU may use other data or crash. Check the address or the descriptor's index before the access"
            yield lanes, None, out_of_range(batch, site, lane, f"{verb} {place}, where no buffer is", advice)


def _place(batch: Batch, number: int, offset: int) -> str:
    if region := batch.regions.get(number):
        return f"byte {offset:,} of {region.name}"
    variable, element = divmod(number, 1 << _VARIABLE_SHIFT)
    if variable in batch.run.shader.variables:
        return f"element {element:,} of {batch.run.shader.name_of(variable)}"
    return f"address {((number << ADDRESS_SHIFT) + offset) % (1 << 64):#x}"


def _from_address(batch: Batch, site: Instruction, address: Value) -> Value:
    """A device address as a pointer. An address a little before a buffer counts as a negative offset in it."""
    address = _required(batch, site, address, "takes as an address")
    place = signed(plain(address))
    number = place + (1 << ADDRESS_SHIFT - 1) >> ADDRESS_SHIFT
    return number, place - (number << ADDRESS_SHIFT), REPORTED * (origin_of(address) != 0)


def _required(batch: Batch, site: Instruction, value: Value, use: str = "indexes with") -> Value:
    """Report an index or an address that is undefined. It stays Undefined in the lanes that were reported."""
    if type(value) is not Undefined:
        return value
    is_lost, numbers = value.origin != 0, cause_numbers(value.origin)
    for origin in variables.distinct(value.origin, batch.mask) if site.allowed else ():
        if (cause := cause_of(origin)) and cause.kind in site.allowed:
            is_lost = is_lost & (numbers != cause_numbers(origin))
    return with_origin(batch.defined(value, site, use), SILENT * is_lost)


def _is_only_followed(context: Context, pointer: int) -> bool:
    return all(
        user.op.startswith(("Load", "Store", "Atomic", *CHAINS)) and pointer not in user.ids[1:]
        for user in context.users.get(pointer, ())
    )


def _stride(context: Context, pointer: int) -> int:
    """The bytes from one element to the next. In shared memory an ArrayStride counts only if the shader has blocks."""
    stated = context.module.decorations(context.module.type_of(pointer).result).get("ArrayStride")
    if stated and (context.storage(pointer) != "Workgroup" or context.shared_blocks):
        return int(stated)
    return aligned(padded_size(type_ := context.pointee(pointer)), type_)


def _chain(context: Context, found: Instruction) -> Step:
    base, *indices = found.operands
    result, storage = found.result, context.storage(base)
    if storage in variables.STORAGE:
        if "Ptr" in found.op:
            raise lacks(f"Op{found.op} in {storage} storage")

        def extend(batch: Batch) -> None:
            values = batch.values
            values[result] = (*values[base], *[_required(batch, found, values[index]) for index in indices])

        return extend
    type_, constant, element = context.pointee(base), 0, None
    # Each is an index, its stride, and its array's length: 0 if only the buffer bounds it, None if it may be negative.
    terms: list[tuple[int, int, int | None]] = []
    if "Ptr" in found.op:
        terms.append((indices.pop(0), _stride(context, base), None))
    elif indices and base in context.variables and storage != "Workgroup" and isinstance(type_, Repeated):
        # The elements of an array of descriptors are regions with consecutive numbers.
        element, type_ = indices.pop(0), type_.element
    for index in indices:
        if isinstance(type_, Struct):
            member = type_.members[context.integer(index)]
            constant, type_ = constant + member.offset, member.type
            continue
        assert isinstance(type_, Repeated)
        is_fixed = context.is_constant(index) and type(context.constant(index)) is not Undefined
        if is_fixed and context.integer(index) in range(type_.length or 0):
            constant += context.integer(index) * type_.stride
        else:
            # A negative index is checked here only if it could land in an earlier member of a bound buffer.
            follows_members = constant and storage != "PhysicalStorageBuffer"
            terms.append((index, type_.stride, type_.length or (_UNSIZED if follows_members else 0)))
        type_ = type_.element
    context.laid_out[result] = type_
    is_address = storage == "PhysicalStorageBuffer" and not _is_only_followed(context, result)

    def walk(batch: Batch) -> None:
        values = batch.values
        start = values[base]
        region, offset, stray = start if type(start) is tuple else _from_address(batch, found, start)
        offset = offset + constant
        if element:
            index = _required(batch, found, values[element])
            region, stray = region + plain(index).astype(np.int64), where(origin_of(index) != 0, REPORTED, stray)
        for id_, stride, length in terms:
            if type(index := values[id_]) is Undefined:
                index = _required(batch, found, index)
                index, stray = plain(index), where(origin_of(index) != 0, REPORTED, stray)
            wide = signed(index).astype(np.int64)
            if index.itemsize == 8 and length is not None:
                wide = np.clip(wide, -_WORD, _WORD)
            offset = offset + wide * stride
            if length and highest(index) >= length:
                stray = where((stray == 0) & (index >= length), length << 32 | wide & _WORD, stray)
        if is_address:
            address = (region << ADDRESS_SHIFT) + offset
            values[result] = with_origin(address.view(np.uint64), SILENT * (stray == REPORTED))
        else:
            values[result] = region, offset, stray

    return walk


def _array_length(context: Context, found: Instruction) -> Step:
    block = context.pointee(found.operands[0])
    assert isinstance(block, Struct)
    _, start, array = block.members[int(found.operands[1])]
    assert isinstance(array, Repeated)

    def length(_: Mask, region: Region, __: Lanes) -> Lanes:
        return np.uint32(max(region.size - start, 0) // array.stride)

    def measure(batch: Batch) -> None:
        batch.values[found.result] = reached(
            batch, found, batch.values[found.operands[0]], "measures", Scalar("u32"), length
        )

    return measure


def _comparison(context: Context, found: Instruction) -> Step:
    """Compare or subtract two pointers into the same kind of memory. Their difference is in elements."""
    left, right = found.operands
    if context.storage(left) in variables.STORAGE:
        raise lacks(f"Op{found.op} of pointers to variables")
    stride, dtype = _stride(context, left) or 1, context.dtype(found)

    def compare(batch: Batch) -> None:
        (region, offset), (other_region, other_offset) = (
            one[:2] if type(one) is tuple else (np.int64(0), signed(batch.defined(one, found, "compares")))
            for one in (batch.values[left], batch.values[right])
        )
        same = (region == other_region) & (offset == other_offset)
        results = {"PtrEqual": same, "PtrNotEqual": ~same, "PtrDiff": (offset - other_offset) // stride}
        batch.values[found.result] = results[found.op].astype(dtype)

    return compare


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(CHAINS, _chain),
    **dict.fromkeys(("PtrEqual", "PtrNotEqual", "PtrDiff"), _comparison),
    "ArrayLength": _array_length,
}
