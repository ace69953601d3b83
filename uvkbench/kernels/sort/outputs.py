"""What every variant of the sort must produce, and the keys that are most likely to show a fault."""

from collections.abc import Sequence

import numpy as np

from uvkbench import Array, Dispatch, Kernel, Output, dtype_name, per_problem, random_array, to_dtype
from uvkbench.kernels.common.ordering import in_stable_order


class Sorting:
    """A sorting problem: the keys, the values if there are any, and an output for each."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.arrays, self.n = arrays, arrays[0].size
        self.outputs = [self._output(array) for array in arrays]
        self.has_values = len(arrays) > 1
        self.element = f"ELEMENT_{dtype_name(arrays[0].dtype)}"

    def kernel(self, *steps: Dispatch) -> Kernel:
        return Kernel(
            *steps,
            bytes_moved=2 * sum(array.nbytes for array in self.arrays),
            operations=self.n,
            result=lambda read: read(self.outputs[-1]).view(self.arrays[-1].dtype),
        )

    def planted(self, n: int) -> "Sorting":
        """Return the same kind of problem with `n` keys that are chosen to show faults."""
        keys = _planted(n, dtype_name(self.arrays[0].dtype))
        return Sorting([keys, random_array(n, "u32", 1)] if self.has_values else [keys])

    def _output(self, array: Array) -> Output:
        # As words, so that the order of the two zeros and of NaNs is checked too.
        return Output(self.n, "u32", reference=lambda: _reference(self.arrays[0], array).view(np.uint32))


@per_problem
def _reference(keys: Array, array: Array) -> Array:
    return in_stable_order(keys, array)


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Random keys, many ties, a run of one key, and the words on each side of each type's limits."""
    words = random_array(n, "u32").copy()
    words[: n // 3] &= 0x81018001
    words[n // 3 : n // 2] = words[n // 2]
    limits = 0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0, 0x7F800000, 0x7F800001, 0xFF800000, 0x80000001, 1
    words[-18:] = limits * 2
    return words.view(to_dtype(dtype))
