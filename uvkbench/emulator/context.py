"""What turning an instruction into a step can draw on."""

from collections.abc import Callable, Mapping, Sequence

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.datatypes import Type
from uvkbench.emulator.declarations import Declarations
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.values import Value


class Context(Declarations):
    def __init__(self, instructions: Sequence[Instruction], entry: str, words: Mapping[int, int]) -> None:
        super().__init__(instructions, entry, words)
        self.used = {id_ for code in self.functions.values() for found in code for id_ in found.ids}
        # A matrix's layout belongs to the structure that holds it, so only an access chain knows it.
        self.laid_out: dict[int, Type] = {}

    def pointee(self, pointer: int) -> Type:
        return self.laid_out.get(pointer) or super().pointee(pointer)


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
