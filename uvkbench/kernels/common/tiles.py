"""How reduce, scan, compact and sort cut an array into tiles, one for each workgroup."""

import math
from dataclasses import dataclass

from uvkbench import ceil_div, require_at_most, require_positive
from uvkbench.kernels.common.groups import spread

DTYPES = ("f32", "i32", "u32")
# The operations of shaders/include/reduce_word.glsl.
SUM, FLOAT_SUM, MIN, MAX = range(4)
_MAX_LOADS = 32


def power_of_two_above(count: float) -> int:
    """The least power of two that is at least `count`."""
    return 1 << max(math.ceil(count) - 1, 0).bit_length()


def power_of_two(wanted: float, least: int, most: int) -> int:
    """The first power of two from `least` that reaches `wanted`, or else the last that does not pass `most`."""
    return min(power_of_two_above(max(wanted, least)), 1 << most.bit_length() - 1)


@dataclass(frozen=True)
class Tiling:
    """Each of `local_size` invocations takes `loads` vectors of four elements."""

    local_size: int
    loads: int

    def __post_init__(self) -> None:
        require_positive(local_size=self.local_size, loads=self.loads)
        require_at_most(_MAX_LOADS, loads=self.loads)

    @property
    def elements(self) -> int:
        return 4 * self.local_size * self.loads

    @property
    def ragged_lengths(self) -> tuple[int, int]:
        """Two lengths of several tiles that end inside a vector: one early in the last tile, and one late."""
        return 4 * self.elements + 27, 5 * self.elements - 1

    def tiles(self, n: int) -> int:
        return ceil_div(n, self.elements)

    def groups(self, n: int) -> tuple[int, int]:
        """At least a workgroup for each tile, in as few rows as the limit allows."""
        return spread(self.tiles(n))

    def levels(self, n: int) -> int:
        """How often tiles must be turned into single elements to leave just one."""
        return 1 if n <= self.elements else 1 + self.levels(self.tiles(n))
