"""The pieces that the sweeps of `matmul` and `mmt` are made of."""

from collections.abc import Iterable
from typing import Any

Grid = dict[str, Any]

TUNABLE = ("tile_m", "tile_n", "tile_k", "stages", "teams", "splits")
DESCRIPTIONS = {
    "naive": "an invocation per result, reading from memory",
    "tiled": "tiles in shared memory, and a block of sums in each invocation's registers",
    "dot": "as tiled, with the four-byte dot product",
    "coopmat": "tiles in shared memory, and a block of cooperative matrices per subgroup",
    "packed": "a pass rewrites the operands as cooperative matrices, which load straight into registers",
    "coopmat2": "one cooperative matrix per workgroup, laid out by the driver",
}
NAIVE: Grid = {"variant": {"naive": {"local_size": [256]}}}


def tiles(variant: str, local_size: list[int], tile: tuple[int, int, int], **further: list[Any]) -> Grid:
    sides = {name: [side] for name, side in zip(("tile_m", "tile_n", "tile_k"), tile, strict=True)}
    stages = {} if variant in ("packed", "coopmat2") else {"stages": [1]}
    return {"variant": {variant: {"local_size": local_size, **sides, **stages, **further}}}


def cubes(side: object, grids: Iterable[Grid]) -> list[Grid]:
    return [{"m": side, "n": side, "k": side, **grid} for grid in grids]
