"""How softmax and rms_norm cover their rows with teams or workgroups. The shaders' side is include/scaled_rows.glsl."""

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
from uvkbench.kernels.common.teams import Teams
from uvkbench.kernels.common.words import to_words

DTYPES = ("f32", "f16")
VARIANTS = ("shared", "subgroup", "reread", "team")

_MAX_LOADS = 32
# Every workgroup of the second pass reads all of its row's summaries.
_MAX_PARTS = 512
# A tile that is read twice gains nothing by holding more elements per invocation.
_MAX_SPLIT_HELD = 32


@dataclass(frozen=True)
class Split:
    """How a row is cut: into `tiles` tiles, which `parts` workgroups summarise between them.

    In each tile an invocation reads `loads` 16-byte vectors, and `loose` single words from the row's unaligned ends.
    """

    loads: int
    loose: int
    tiles: int
    parts: int


@dataclass(frozen=True)
class ScaledRows:
    shader: str
    variant: str
    local_size: int
    loads: int
    team_size: int
    groups: int
    # Whether the shader's `mend` function may redo a row, as rms_norm's does when the squares of f32 are out of range.
    mends: bool = False

    def __post_init__(self) -> None:
        require_choice("variant", self.variant, VARIANTS)
        require_positive(local_size=self.local_size, loads=self.loads, groups=self.groups)
        require_at_most(_MAX_LOADS, loads=self.loads)

    @property
    def teams(self) -> Teams:
        return Teams(self.team_size, self.local_size)

    @property
    def width(self) -> int:
        """The invocations that share a tile."""
        return self.teams.size if self.variant == "team" else self.local_size

    @property
    def rereads(self) -> bool:
        """Whether a row of several tiles still takes one dispatch."""
        return self.variant in ("reread", "team")

    def split(self, x: Array) -> Split:
        n, per_vector = x.shape[-1], 16 // x.itemsize
        rows, needed = x.size // n, ceil_div(n // per_vector, self.width)
        if n % per_vector and n < 2 * per_vector:
            # Some of these rows hold no whole vector.
            return Split(0, ceil_div(ceil_div(n * x.itemsize, 4), self.width), 1, 1)
        loose = ceil_div(_most_loose_words(n, x.itemsize), self.width)
        if needed <= self.loads:
            return Split(needed, loose, 1, 1)
        if self.rereads:
            tiles = ceil_div(needed, self.loads)
            parts = 1 if self.variant == "team" else max(1, min(self.groups // rows, tiles))
            return Split(ceil_div(needed, tiles), loose, tiles, parts)
        # Tiles shrink until there are about `groups` of them, so that one long row fills the device.
        loads = min(self.loads, _MAX_SPLIT_HELD // per_vector, ceil_div(rows * needed, self.groups))
        tiles = ceil_div(needed, loads)
        return Split(loads, loose, tiles, ceil_div(tiles, ceil_div(tiles, _MAX_PARTS)))

    def _summarised_shares(self, split: Split) -> int:
        """The most shares that one invocation reads for a summary. A team's member may have to read all the others'."""
        if self.variant == "team":
            return split.tiles * self.width
        return split.tiles if self.rereads else ceil_div(split.tiles, split.parts)

    def depth(self, x: Array) -> int:
        """The most additions that an element passes through, whatever order a team or a workgroup adds in."""
        split = self.split(x)
        serial = self._summarised_shares(split) + ceil_div(split.parts, self.local_size)
        return 8 * split.loads + 2 * split.loose + serial + 2 * self.width

    def _mending_trips(self, split: Split) -> int:
        """The most trips that `mend` takes. A subgroup of few lanes may read whole tiles alone."""
        lanes = {"shared": self.width, "team": 1}.get(self.variant, self.width % 4 or 4)
        tile = (ceil_div(self.width, lanes) + 1) * (4 * split.loads + split.loose + 1) + self.width.bit_length()
        tiles = split.tiles if self.rereads else ceil_div(split.tiles, split.parts)
        return self.mends * (tiles * tile + ceil_div(split.parts, lanes))

    def edge_lengths(self, x: Array) -> list[int]:
        """Lengths for small inputs that take the same shaders as `x`, with an end early in a tile and one late."""
        split, n, per_vector = self.split(x), x.shape[-1], 16 // x.itemsize
        if not split.loads:
            return [n]
        steps = split.loads if split.tiles == 1 else 3 * self.loads if self.rereads else self.loads + 2
        counts = {max(2, (steps - 1) * self.width + 1), max(2, steps * self.width - (self.width > 2))}
        return [count * per_vector + n % per_vector for count in sorted(counts)]

    def kernel(self, x: Array, others: Sequence[Array], result: Output, eps: float = 0.0) -> Kernel:
        n, rows, split = x.shape[-1], x.size // x.shape[-1], self.split(x)
        inputs = [to_words(array, 16) for array in (x, *others)]
        merging = {"shared": [], "team": ["TEAMS"]}.get(self.variant, ["SUBGROUPS"])
        constants = {
            "LOADS": split.loads,
            "LOOSE": split.loose,
            "SHARES_WORDS": n * x.itemsize % 4 != 0,
            "ONE_TILE": split.tiles == 1,
            **({"TEAM": self.width} if self.variant == "team" else {}),
        }
        share = 32 * split.loads + 8 * split.loose
        written = ceil_div(split.tiles, split.parts) if self.rereads else 1
        trips = (self._summarised_shares(split) + written) * share + split.parts + self.width

        def dispatch(step: str, groups: tuple[int, int], *buffers: Resource) -> Dispatch:
            return Dispatch(
                self.shader,
                [*inputs, *buffers],
                groups=groups,
                local_size=self.local_size,
                constants=constants,
                push=[n, rows, split.tiles, split.parts, eps, math.sqrt(eps)],
                defines=dict.fromkeys([f"ELEMENT_{dtype_name(x.dtype)}", *merging, f"PASS_{step}"], 1),
                loop_iterations=trips + self._mending_trips(split),
                usual_iterations=2 * split.tiles * share if self.variant == "team" else trips,
            )

        if self.variant == "team":
            steps = [dispatch("whole", self.teams.groups(rows), result)]
        elif split.tiles == 1 or self.rereads:
            steps = [dispatch("whole", spread(rows * split.parts), result)]
        else:
            summaries = Scratch((rows, split.parts, 2), "f32")
            steps = [
                dispatch("summarise", spread(rows * split.parts), summaries),
                dispatch("finish", spread(rows * split.tiles), result, summaries),
            ]
        return Kernel(*steps, bytes_moved=2 * x.nbytes + sum(other.nbytes for other in others), operations=x.size)


def _most_loose_words(n: int, itemsize: int) -> int:
    """The most words that a row of `n` elements has before its first whole vector and after its last."""
    starts = range(0, 16 * n * itemsize, n * itemsize)
    return max(ceil_div(-start % 16, 4) + ceil_div((start + n * itemsize) % 16, 4) for start in starts)
