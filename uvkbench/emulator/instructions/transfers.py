"""Variables, loads and stores."""

from collections.abc import Callable
from functools import partial

import numpy as np

from uvkbench.emulator.access import Access
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions import variables
from uvkbench.emulator.instructions.pointers import reached, require_aligned
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.memory import Region
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import JUNK, Lanes, Undefined, Value, filled, merge, require_small
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import Type, dtype_of, leaves, parts

# A scalar's dtype, or the offset and form of each part.
_Form = np.dtype[np.generic] | list[tuple[int, "_Form"]]


def loader(context: Context, site: Instruction, pointer: int) -> Callable[[Batch], Value]:
    if context.storage(pointer) in variables.STORAGE:
        return lambda batch: variables.load(batch, site, batch.values[pointer])
    type_, alignment = context.pointee(pointer), _alignment(context, site, pointer)
    form = _form(type_)

    def read(batch: Batch, lanes: Mask, region: Region, offset: Lanes) -> Value:
        require_aligned(batch, site, lanes, region, offset, alignment)
        return _read(partial(Access, batch, site, lanes, region), offset, form)

    return lambda batch: reached(batch, site, batch.values[pointer], "reads", type_, partial(read, batch))


def storer(context: Context, site: Instruction, pointer: int) -> Callable[[Batch, Value], None]:
    if context.storage(pointer) in variables.STORAGE:
        return lambda batch, value: variables.store(batch, site, batch.values[pointer], value)
    type_, alignment = context.pointee(pointer), _alignment(context, site, pointer)
    form = _form(type_)

    def store(batch: Batch, value: Value) -> None:
        def write(lanes: Mask, region: Region, offset: Lanes) -> None:
            require_aligned(batch, site, lanes, region, offset, alignment)
            _write(partial(Access, batch, site, lanes, region), offset, form, value)

        reached(batch, site, batch.values[pointer], "writes", type_, write)

    return store


def _form(type_: Type) -> _Form:
    require_small(type_)
    if inner := [(start, _form(part)) for start, part in parts(type_)]:
        return inner
    if getattr(type_, "storage", "") and dtype_of(type_) is None:
        raise lacks("pointers in shared memory or buffers, other than device addresses")
    return dtype_of(type_) or []


def _alignment(context: Context, site: Instruction, pointer: int) -> int:
    """The bytes that the access must be aligned to. Only a device address can be misaligned in a valid module."""
    if context.storage(pointer) != "PhysicalStorageBuffer":
        return 1
    require_small(type_ := context.pointee(pointer))
    promised = [int(word) for word in site.operands if isinstance(word, str) and word.isdigit()]
    return max([1, *(dtype_of(leaf).itemsize for _, leaf in leaves(type_)), *promised[:1]])


def _read(access: Callable[..., Access], offset: Lanes, form: _Form) -> Value:
    if isinstance(form, list):
        return tuple([_read(access, offset + start, part) for start, part in form])
    return access(offset, form, "reads").read()


def _write(access: Callable[..., Access], offset: Lanes, form: _Form, value: Value) -> None:
    if isinstance(form, list):
        for (start, part), part_value in zip(form, value, strict=True):
            _write(access, offset + start, part, part_value)
    else:
        access(offset, form, "writes").write(value)


def _variable(context: Context, found: Instruction) -> Step:
    result, name, initial = found.result, context.name_of(found.result), found.ids
    is_watched = not initial and result not in context.always_set
    junk = variables.unset(context.pointee(result)) if is_watched else filled(context.pointee(result), JUNK)

    def declare(batch: Batch) -> None:
        values = batch.values
        # One object serves every call, so that pointers from two calls can be merged.
        values[result] = values[result] or (variables.Variable(name, junk, batch.frame, is_watched),)
        values[result][0].value, values[result][0].frame = values[initial[0]] if initial else junk, batch.frame

    return declare


def _load(context: Context, found: Instruction) -> Step:
    result, pointer = found.result, found.operands[0]
    load = loader(context, found, pointer)

    def from_variable(batch: Batch) -> None:
        value = batch.values[pointer][0].value
        batch.values[result] = batch.settled(value) if type(value) is Undefined else value

    def from_anywhere(batch: Batch) -> None:
        batch.values[result] = load(batch)

    def subgroup_size(batch: Batch) -> None:
        layout, settings = batch.layout, batch.run.settings
        is_told_truth = settings.running < layout.reported and batch.run.spares(Kind.FEWER_LANES, found)
        batch.values[result] = np.uint32(settings.running if is_told_truth else layout.reported)

    if context.module.decorations(pointer).get("BuiltIn") == "SubgroupSize":
        return subgroup_size
    return from_variable if pointer in context.always_set else from_anywhere


def _store(context: Context, found: Instruction) -> Step:
    pointer, source = found.operands[:2]
    store = storer(context, found, pointer)

    def to_variable(batch: Batch) -> None:
        variable, value, mask = batch.values[pointer][0], batch.values[source], batch.mask
        variable.value = value if mask.count == variable.frame.alive else merge(mask.bits, value, variable.value)

    return to_variable if pointer in context.always_set else lambda batch: store(batch, batch.values[source])


def _copy(context: Context, found: Instruction) -> Step:
    store, load = storer(context, found, found.operands[0]), loader(context, found, found.operands[1])
    return lambda batch: store(batch, load(batch))


BUILDERS: dict[str, Builder] = {"Variable": _variable, "Load": _load, "Store": _store, "CopyMemory": _copy}
