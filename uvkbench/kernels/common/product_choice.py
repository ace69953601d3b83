"""Chooses a matrix product's tile, and how often to split its sums, by estimating each choice's time on the device.

The costs are in nanoseconds, fitted on an H200 to the shapes of benchmarks/peers/drawn.py. On other devices only their
proportions matter.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from uvkbench import DTYPES, Capabilities, Unsupported, ceil_div
from uvkbench.kernels.common import product_tiling
from uvkbench.kernels.common.matrix_units import has_matrix_units
from uvkbench.kernels.common.product_launch import MAX_SPLITS, split_sums
from uvkbench.kernels.common.product_tiling import Tiling

Sizes = tuple[int, int, int]


class _Tile(NamedTuple):
    m: int
    n: int
    # The bytes of each row of a that a step takes.
    k_bytes: int
    # The workgroup's invocations, or its subgroups in a variant that runs on the matrix units.
    workers: int
    teams: int
    # The workgroups that a core has registers and shared memory for.
    resident: int


class _Costs(NamedTuple):
    """What a workgroup costs its core, and what it waits for."""

    # A step along k costs `product` for each result and byte along k, and `load` for each byte of the operands. It then
    # waits `step_wait` for its loads.
    product: float
    load: float
    step_wait: float
    # Each sum costs `store`, and waits a further `ragged_wait` if the rows of the result do not start on a vector.
    store: float
    ragged_wait: float
    # The fixed cost of the pass that joins split sums.
    join: float


_IN_REGISTERS = (
    _Tile(64, 128, 64, 128, 1, 3),
    _Tile(128, 32, 64, 128, 1, 4),
    _Tile(64, 64, 64, 128, 1, 5),
    _Tile(32, 64, 128, 128, 2, 4),
    _Tile(32, 32, 128, 128, 2, 5),
    _Tile(16, 64, 128, 128, 2, 5),
    _Tile(16, 32, 256, 256, 8, 3),
    _Tile(8, 32, 512, 256, 16, 2),
    _Tile(4, 64, 256, 256, 16, 2),
)
_TILES = {
    "tiled": _IN_REGISTERS,
    "dot": _IN_REGISTERS,
    "coopmat": (
        _Tile(160, 128, 64, 4, 1, 2),
        _Tile(128, 160, 64, 4, 1, 2),
        _Tile(128, 128, 64, 4, 1, 2),
        _Tile(128, 128, 32, 8, 1, 2),
        _Tile(96, 128, 64, 4, 1, 2),
        _Tile(128, 96, 64, 4, 1, 2),
        _Tile(64, 128, 64, 4, 1, 3),
        _Tile(128, 32, 64, 4, 1, 4),
        _Tile(64, 64, 64, 4, 1, 5),
        _Tile(32, 64, 128, 4, 1, 4),
        _Tile(32, 32, 256, 4, 4, 3),
        _Tile(16, 128, 128, 4, 2, 3),
        _Tile(16, 32, 256, 4, 4, 4),
        _Tile(16, 16, 512, 8, 8, 3),
    ),
    "packed": (_Tile(128, 128, 96, 4, 1, 2), _Tile(64, 128, 64, 4, 1, 3)),
}
_COSTS = {
    **dict.fromkeys(("tiled", "dot"), _Costs(0.00091, 0.015, 30, 0.049, 0, 3700)),
    "coopmat": _Costs(0.000091, 0.018, 79, 0.13, 0.36, 2800),
    "packed": _Costs(0.00013, 0.0058, 170, 0.13, 0.36, 0),
}
# A workgroup's wait as it starts.
_START_WAIT = 160
# The further costs of the pass that joins splits: for each split, and for each sum that a core takes.
_JOIN_SPLIT, _JOIN_SUM = 55, 0.11
# The costs of the packing pass: a fixed one, and one for each byte that a core takes.
_PACK, _PACK_BYTE = 960, 0.087
# Sums are split so as to give each core one of these numbers of workgroups.
_GROUPS_PER_CORE = (1, 2, 3, 4, 6)
# A phone's invocation has few registers.
_MOST_MOBILE_SUMS = 32
_TIME = attrgetter("nanoseconds")


class Choice(NamedTuple):
    variant: str
    tiling: Tiling
    splits: int
    # The workgroups that the device runs at once.
    wave: int
    nanoseconds: float

    @property
    def sharing(self) -> dict[str, int | None]:
        """The axes `teams` and `splits`, each empty if it is 1."""
        counts = {"teams": self.tiling.constants["TEAMS"], "splits": self.splits}
        return {name: count if count > 1 else None for name, count in counts.items()}

    @property
    def axes(self) -> dict[str, Any]:
        """This choice as the axes of `matmul` and `mmt`."""
        tile = {name: getattr(self.tiling, name) for name in ("local_size", "tile_m", "tile_n", "tile_k")}
        return {"variant": self.variant, **tile, "stages": 1, **self.sharing}


def fastest(
    device: Capabilities, dtype: str, accumulator: str, sizes: Sizes, transposed: bool = False, may_pack: bool = True
) -> list[Choice]:
    """Return each variant's best choice for `sizes` (m, n and k), in the order in which to try them.

    The compiler or a device limit may rule out any of them. A software driver gets none, since it takes far longer to
    compile these tiles than to run any.
    """
    if not device.is_like_a_gpu:
        return []

    def best_of(*variants: str) -> list[Choice]:
        found = (choices(device, variant, dtype, accumulator, sizes, transposed) for variant in variants)
        return sorted((min(some, key=_TIME) for some in map(list, found) if some), key=_TIME)

    has_matrices = accumulator != "f16" and has_matrix_units(device, dtype, accumulator)
    has_dots = dtype == "i8" and "integerDotProduct4x8BitPackedSignedAccelerated" in device.features
    on_matrix_units = best_of("coopmat", *["packed"] * may_pack) if has_matrices else []
    return [*on_matrix_units, *(best_of("dot") if has_dots else []), *best_of("tiled")]


def choices(
    device: Capabilities, variant: str, dtype: str, accumulator: str, sizes: Sizes, transposed: bool = False
) -> Iterator[Choice]:
    # `tiled` widens its elements. Bytes cost as much as halves wherever they are picked out one by one.
    width = {"tiled": 4, "packed": 2}.get(variant, DTYPES[dtype].itemsize)
    cost_width = max(width, 2) if variant == "coopmat" and not transposed else width
    for tile in _TILES[variant]:
        with suppress(Unsupported):
            tiling = _fitted(device, variant, dtype, accumulator, tile)
            tiles = ceil_div(sizes[0], tile.m) * ceil_div(sizes[1], tile.n)
            wanted = {min(max(1, groups * device.cores // tiles), MAX_SPLITS) for groups in (0, *_GROUPS_PER_CORE)}
            wanted = wanted if variant in product_tiling.STAGED else {1}
            for splits, steps in sorted({split_sums(tiling, sizes[2], most) for most in wanted}):
                time = _estimate(variant, tile, tiling.tile_k, cost_width, sizes, splits, steps, device.cores)
                yield Choice(variant, tiling, splits, tile.resident * device.cores, time)


def _fitted(device: Capabilities, variant: str, dtype: str, accumulator: str, tile: _Tile) -> Tiling:
    """Raises Unsupported if the tile does not suit the device. Padding adds up to half to its shared memory."""
    local_size = tile.workers * (device.subgroup_size if variant in ("coopmat", "packed") else 1)
    is_too_large = (
        local_size > device.max_workgroup() or 1.5 * (tile.m + tile.n) * tile.k_bytes > device.max_shared_bytes
    )
    if is_too_large or (device.is_mobile and tile.m * tile.n * tile.teams > _MOST_MOBILE_SUMS * local_size):
        raise Unsupported("the tile is too large for the device")
    sides = (tile.m, tile.n, tile.k_bytes // (4 if variant == "tiled" else DTYPES[dtype].itemsize))
    return product_tiling.plan(variant, dtype, accumulator, local_size, sides, 1, device, None, tile.teams)


def _estimate(
    variant: str, tile: _Tile, tile_k: int, width: int, sizes: Sizes, splits: int, steps: int, cores: int
) -> float:
    """The busiest core's time. Its workgroups take turns at its units, and hide each other's waits only in part."""
    (m, n, k), costs = sizes, _COSTS[variant]
    groups = ceil_div(ceil_div(m, tile.m) * ceil_div(n, tile.n) * splits, cores)
    step = tile_k * width * (tile.m * tile.n * costs.product + (tile.m + tile.n) * costs.load)
    work = steps * step + tile.m * tile.n * tile.teams * costs.store
    waits = _START_WAIT + steps * costs.step_wait + (tile.m * tile.n * costs.ragged_wait if n % 4 else 0)
    time = math.hypot(groups * work, ceil_div(groups, tile.resident) * (work + waits))
    if splits > 1:
        time += costs.join + splits * (_JOIN_SPLIT + m * n * _JOIN_SUM / cores)
    if variant == "packed":
        time += _PACK + (m + n) * k * width * _PACK_BYTE / cores
    return time
