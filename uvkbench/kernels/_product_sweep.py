"""The pieces that the sweeps of `matmul` and `mmt` are made of."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from uvkbench.model.capabilities import Capabilities

Grid = dict[str, Any]

TUNABLE = ("tile_m", "tile_n", "tile_k", "stages")
NAIVE: Grid = {"variant": {"naive": {"local_size": [256]}}}

_SOFTWARE_SIDE, _MOBILE_SIDE = 128, 512


def tiles(variant: str, local_size: list[int], tile: tuple[int, int, int], **further: list[int] | list[str]) -> Grid:
    sides = {name: [side] for name, side in zip(("tile_m", "tile_n", "tile_k"), tile, strict=True)}
    stages = {} if variant in ("packed", "coopmat2") else {"stages": [1]}
    return {"variant": {variant: {"local_size": local_size, **sides, **stages, **further}}}


def cubes(gpu_side: int, grids: Iterable[Grid]) -> list[Grid]:
    """Each grid at a size for every kind of device, of which `suits` keeps one."""
    sides = (_SOFTWARE_SIDE, _MOBILE_SIDE, gpu_side)
    return [{"m": [side], "n": [side], "k": [side], **grid} for grid in grids for side in sides]


def suits(device: Capabilities, sizes: Mapping[str, int], asked: Collection[str]) -> bool:
    """Whether the sizes that the user left alone are those for this kind of device."""
    own = _SOFTWARE_SIDE if device.is_software else _MOBILE_SIDE if device.is_mobile else None
    return all(size == own if own else size > _MOBILE_SIDE for name, size in sizes.items() if name not in asked)
