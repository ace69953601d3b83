"""debugPrintfEXT, and the printf of HLSL and Slang. A call only looks at values, so an undefined one is no fault."""

from collections.abc import Callable

import numpy as np

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.printout import MOST_LINES, Entry, Line
from uvkbench.emulator.steps import Builder, Step
from uvkbench.shader.evaluation.values import Value, at, origin_of, plain, scalars, signed, unsigned
from uvkbench.shader.module import PRINTF, Instruction
from uvkbench.shader.printf import Argument, Number, formatted
from uvkbench.shader.types import Scalar, dtype_of, leaves


def _print(context: Context, found: Instruction) -> Step:
    format_ = _string(context, found.operands[0]) if found.operands else None
    readers = [_reader(context, id_) for id_ in found.operands[1:]]

    def lines(batch: Batch, lane: int) -> list[Line]:
        texts = formatted(format_ or "", [read(batch, lane) for read in readers])
        who = f"global id {batch.layout.global_id(batch.first + lane)} ({batch.describe(lane)})"
        if any(origin[lane] for origin in batch.doubts.values()):
            who += ", after a branch on an undefined value"
        return [Line(batch.run.pass_name, found.place, who, text) for text in texts]

    def run(batch: Batch) -> None:
        if not (output := batch.run.output) or batch.is_rehearsing:
            return
        kept, lanes = output.calls.setdefault(found, []), batch.mask.index
        numbers = batch.invocations[lanes]
        output.moment += 1
        # Text is made only for the lanes that come early enough to be kept.
        if len(kept) < MOST_LINES or numbers.min() < kept[-1].invocation:
            first = np.argsort(numbers)[:MOST_LINES]
            added = [(Entry(int(numbers[one]), output.moment, []), int(lanes[one])) for one in first]
            kept[:] = sorted([*kept, *(entry for entry, _ in added)])[:MOST_LINES]
            for entry, lane in added:
                if entry <= kept[-1]:
                    entry.lines.extend(lines(batch, lane))
        output.total += len(lanes) * len(kept[0].lines)

    return run


def _string(context: Context, id_: int) -> str | None:
    found = context.module.definitions[id_]
    return str(found.operands[0]) if found.op == "String" else None


def _reader(context: Context, id_: int) -> Callable[[Batch, int], Argument]:
    """A function that reads one argument in a lane. spirv-val accepts any id here, even one that is no number."""
    found = context.module.definitions[id_]
    is_value = found.type and found.op != "Function"
    types = [type_ for _, type_ in leaves(context.type_of(id_))] if is_value else []
    if not types or any(dtype_of(type_) is None for type_ in types):
        text = _string(context, id_)
        return lambda batch, lane: "(not a number)" if text is None else text
    signs = [isinstance(type_, Scalar) and type_.kind[0] == "i" for type_ in types]

    def read(batch: Batch, lane: int) -> Argument:
        parts = zip(scalars(batch.values[id_]), signs, strict=True)
        return [_number(scalar, lane, is_signed) for scalar, is_signed in parts]

    return read


def _number(scalar: Value, lane: int, is_signed: bool) -> Number | None:
    if at(origin_of(scalar), lane):
        return None
    value = at(plain(scalar), lane)
    meant = float(value) if value.dtype.kind == "f" else int(signed(value) if is_signed else value)
    return Number(meant, int(unsigned(value)), 8 * value.itemsize)


BUILDERS: dict[str, Builder] = {PRINTF: _print}
