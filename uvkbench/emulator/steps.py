"""A step is one instruction, turned into a Python function that runs it for the active lanes of a batch."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.masks import Mask
from uvkbench.shader.evaluation.values import Value
from uvkbench.shader.module import Instruction


class Arrival(NamedTuple):
    """Lanes at a workgroup's barrier, with its memory scope and semantics."""

    site: Instruction
    mask: Mask
    order: tuple[int, int]


# Where a batch stops to let others run.
Pauses = Iterable[Arrival]
# One instruction, ready to run. Only a barrier and a call ever pause.
Step = Callable[[Batch], Pauses | None]
# Makes the step of an instruction.
Builder = Callable[[Context, Instruction], Step]


def computed(result: int, function: Callable[..., Value], ids: Sequence[int]) -> Step:
    """A step that sets `result` to a function of the values of `ids`."""
    first, last = (ids[0], ids[-1]) if ids else (0, 0)

    def of_one(batch: Batch) -> None:
        batch.values[result] = function(batch.values[first])

    def of_two(batch: Batch) -> None:
        values = batch.values
        values[result] = function(values[first], values[last])

    def of_any(batch: Batch) -> None:
        values = batch.values
        values[result] = function(*[values[id_] for id_ in ids])

    return {1: of_one, 2: of_two}.get(len(ids), of_any)
