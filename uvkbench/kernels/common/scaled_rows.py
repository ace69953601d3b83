"""How softmax and rms_norm cover their rows with workgroups. The shaders' side is include/scaled_rows.glsl."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from uvkbench import (
    Array,
    Dispatch,
    Kernel,
    Output,
    Resource,
    Scratch,
    ceil_div,
    dtype_name,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.words import to_words

DTYPES = ("f32", "f16")
VARIANTS = ("shared", "subgroup")
DESCRIPTIONS = {
    "shared": "a row's parts are merged by a tree in shared memory",
    "subgroup": "a row's parts are merged by subgroup arithmetic",
}

_MAX_LOADS = 32
# Tiles shrink until there are this many, so that one long row fills a large GPU.
_FEWEST_GROUPS = 128
# Every workgroup of the second pass reads all of its row's summaries.
_MAX_PARTS = 512
# A tile that is read twice gains nothing by being larger.
_MAX_SPLIT_LOADS = 4


@dataclass(frozen=True)
class Split:
    """A row is `tiles` tiles of `loads` vectors per invocation. If several, `parts` workgroups summarise them."""

    loads: int
    tiles: int
    parts: int


@dataclass(frozen=True)
class ScaledRows:
    shader: str
    variant: str
    local_size: int
    loads: int
    # Whether the shader's `mend` does anything.
    mends: bool = False

    def __post_init__(self) -> None:
        require_choice("variant", self.variant, VARIANTS)
        require_positive(local_size=self.local_size, loads=self.loads)
        require_at_most(_MAX_LOADS, loads=self.loads)

    def split(self, x: Array) -> Split:
        row_bytes, rows = x.shape[-1] * x.itemsize, x.size // x.shape[-1]
        # A row that starts inside a vector can reach into one more.
        needed = ceil_div(ceil_div(row_bytes, 16) + (not _is_aligned(x) and rows > 1), self.local_size)
        if needed <= self.loads:
            return Split(needed, 1, 1)
        loads = max(1, min(self.loads, _MAX_SPLIT_LOADS, rows * needed // _FEWEST_GROUPS))
        tiles = ceil_div(needed, loads)
        return Split(loads, tiles, ceil_div(tiles, ceil_div(tiles, _MAX_PARTS)))

    def depth(self, x: Array) -> int:
        """The most additions that an element passes through, whatever order a workgroup adds in."""
        split = self.split(x)
        serial = ceil_div(split.tiles, split.parts) + ceil_div(split.parts, self.local_size)
        return 8 * split.loads + serial + 2 * self.local_size

    def mending_trips(self, x: Array) -> int:
        """The most trips that `mend` takes. A subgroup of few lanes may read whole tiles alone."""
        split = self.split(x)
        lanes = (self.local_size % 4 or 4) if self.variant == "subgroup" else self.local_size
        tile = ceil_div(4 * split.loads * self.local_size, lanes) + self.local_size.bit_length()
        return self.mends * (
            ceil_div(split.tiles, split.parts) * tile + ceil_div(split.parts, lanes) + 32 * split.loads
        )

    def edge_lengths(self, x: Array) -> list[int]:
        """Lengths for small inputs that take the same shaders as `x`, with an end early in a tile and one late."""
        split, per_vector = self.split(x), 16 // x.itemsize
        step = self.local_size * per_vector
        whole = step * (split.loads if split.tiles == 1 else self.loads + 2)
        ragged = 0 if _is_aligned(x) else 1
        return [max(per_vector, whole - spare) + ragged for spare in (step - per_vector, 2 * per_vector)]

    def kernel(self, x: Array, others: Sequence[Array], result: Output, eps: float = 0.0) -> Kernel:
        n, rows, split = x.shape[-1], x.size // x.shape[-1], self.split(x)
        inputs = [to_words(array, 16) for array in (x, *others)]
        defines = [f"ELEMENT_{dtype_name(x.dtype)}", *["SUBGROUPS"] * (self.variant == "subgroup")]
        trips = (ceil_div(split.tiles, split.parts) + 1) * 32 * split.loads + split.parts + self.local_size

        def dispatch(step: str, groups: int, *buffers: Resource) -> Dispatch:
            return Dispatch(
                self.shader,
                [*inputs, *buffers],
                groups=spread(rows * groups),
                local_size=self.local_size,
                constants={"LOADS": split.loads, "ALIGNED": _is_aligned(x)},
                push=[n, rows, split.tiles, split.parts, eps, math.sqrt(eps)],
                defines=dict.fromkeys([*defines, f"PASS_{step}"], 1),
                loop_iterations=trips + self.mending_trips(x),
                usual_iterations=trips,
            )

        if split.tiles == 1:
            steps = [dispatch("whole", 1, result)]
        else:
            summaries = Scratch((rows, split.parts, 2), "f32")
            steps = [dispatch("summarise", split.parts, summaries), dispatch("finish", split.tiles, result, summaries)]
        return Kernel(*steps, bytes_moved=2 * x.nbytes + sum(other.nbytes for other in others), operations=x.size)


def _is_aligned(x: Array) -> bool:
    return bool(x.shape[-1] * x.itemsize % 16 == 0)
