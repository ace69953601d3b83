"""Variables, loads and stores."""

from collections.abc import Callable
from functools import partial

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.datatypes import JUNK, Type
from uvkbench.emulator.faults import Fault, Kind
from uvkbench.emulator.instructions import variables
from uvkbench.emulator.instructions.pointers import targets
from uvkbench.emulator.memory import Access, Region
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Lanes, Mask, Value, at, merge


def loader(context: Context, site: Instruction, pointer: int) -> Callable[[Batch], Value]:
    if context.type_of(pointer).storage in variables.STORAGE:
        return lambda batch: variables.load(batch, site, batch.values[pointer])
    type_, alignment = context.pointee(pointer), _alignment(context, site, pointer)
    type_.require_small()

    def load(batch: Batch) -> Value:
        value = None
        for lanes, region, offset in targets(batch, site, batch.values[pointer], "reads"):
            _require_aligned(batch, site, lanes, region, offset, alignment)
            part = _read(partial(Access, batch, site, lanes, region), offset, type_)
            value = part if value is None else merge(lanes.bits, part, value)
        return value

    return load


def storer(context: Context, site: Instruction, pointer: int) -> Callable[[Batch, Value], None]:
    if context.type_of(pointer).storage in variables.STORAGE:
        return lambda batch, value: variables.store(batch, site, batch.values[pointer], value)
    type_, alignment = context.pointee(pointer), _alignment(context, site, pointer)

    def store(batch: Batch, value: Value) -> None:
        for lanes, region, offset in targets(batch, site, batch.values[pointer], "writes"):
            _require_aligned(batch, site, lanes, region, offset, alignment)
            _write(partial(Access, batch, site, lanes, region), offset, type_, value)

    return store


def _alignment(context: Context, site: Instruction, pointer: int) -> int:
    """Only a device address can be misaligned: spirv-val has checked all layouts."""
    if context.type_of(pointer).kind != "Address":
        return 1
    promised = [int(word) for word in site.operands if isinstance(word, str) and word.isdigit()]
    return max([context.pointee(pointer).alignment, *promised[:1]])


def _require_aligned(batch: Batch, site: Instruction, mask: Mask, region: Region, offset: Lanes, size: int) -> None:
    if size > 1 and (lane := mask.first(offset % size != 0)) is not None:
        text = f"has an address at byte {at(offset, lane):,} of {region.name}, which is not aligned to {size} bytes"
        raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(lane)} {text}")


def _read(access: Callable[..., Access], offset: Lanes, type_: Type, is_part: bool = False) -> Value:
    if type_.is_scalar:
        return access(offset, type_.dtype, "reads").read(is_part)
    return tuple([_read(access, offset + start, part, True) for start, part in type_.parts()])


def _write(access: Callable[..., Access], offset: Lanes, type_: Type, value: Value) -> None:
    if type_.is_scalar:
        access(offset, type_.dtype, "writes").write(value)
    else:
        for (start, part), part_value in zip(type_.parts(), value, strict=True):
            _write(access, offset + start, part, part_value)


def _variable(context: Context, found: Instruction) -> Step:
    result, name = found.result, context.name_of(found.result)
    junk, initial = context.pointee(result).filled(JUNK), found.ids

    def declare(batch: Batch) -> None:
        values = batch.values
        # One object serves every call, so that pointers from two calls can be merged.
        values[result] = values[result] or (variables.Variable(name, junk, batch.frame),)
        values[result][0].value, values[result][0].frame = values[initial[0]] if initial else junk, batch.frame

    return declare


def _is_whole_variable(context: Context, pointer: int) -> bool:
    return context.definitions[pointer].op == "Variable" and context.type_of(pointer).storage in variables.STORAGE


def _load(context: Context, found: Instruction) -> Step:
    result, pointer = found.result, found.operands[0]
    load = loader(context, found, pointer)

    def from_variable(batch: Batch) -> None:
        batch.values[result] = batch.values[pointer][0].value

    def from_anywhere(batch: Batch) -> None:
        batch.values[result] = load(batch)

    return from_variable if _is_whole_variable(context, pointer) else from_anywhere


def _store(context: Context, found: Instruction) -> Step:
    pointer, source = found.operands[:2]
    store = storer(context, found, pointer)

    def to_variable(batch: Batch) -> None:
        variable, value, mask = batch.values[pointer][0], batch.values[source], batch.mask
        variable.value = value if mask.count == variable.frame.alive else merge(mask.bits, value, variable.value)

    return to_variable if _is_whole_variable(context, pointer) else lambda batch: store(batch, batch.values[source])


def _copy(context: Context, found: Instruction) -> Step:
    store, load = storer(context, found, found.operands[0]), loader(context, found, found.operands[1])
    return lambda batch: store(batch, load(batch))


BUILDERS: dict[str, Builder] = {"Variable": _variable, "Load": _load, "Store": _store, "CopyMemory": _copy}
