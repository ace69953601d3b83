"""How each variant of a matrix product splits its work."""

import math
from dataclasses import dataclass, field, replace

from uvkbench import (
    DTYPES,
    Capabilities,
    MatrixShape,
    Unsupported,
    ceil_div,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.matrix_units import VULKAN, choose_shape, shape_constants, subgroups_in

# The types that each variant multiplies.
VARIANTS = {
    "naive": ("f32", "f16", "i32", "i8"),
    "tiled": ("f32", "f16", "i32", "i8"),
    "dot": ("i8",),
    "coopmat": ("f16", "i8"),
    "packed": ("f16", "i8"),
    "coopmat2": ("f16", "i8"),
}
# The variants that stage their operands in shared memory. Only these can share out the terms of a sum.
STAGED = ("tiled", "dot", "coopmat")
_DEFAULT_TILE_K = {"naive": 4, "tiled": 8, "dot": 32, "coopmat": 32, "packed": 32, "coopmat2": 32}

# Limits on what is unrolled and kept in registers, past which a compiler may take minutes.
_MAX_TILE_SIDE = 1024
_MAX_BLOCK_SUMS = 256
_MAX_BLOCK_MATRICES = 64
_MAX_UNROLLED_STEPS = 4096
_MAX_LOADS = 16
_MAX_SLICES = 32
_MAX_PACKED_SLICES = 8
_MAX_TEAMS = 64
# uvkbench does not read the device's list of workgroup shapes, so coopmat2 keeps to coarse ones.
_WORKGROUP_MATRIX_SIZES = (128, 256)
_WORKGROUP_MATRIX_STEP = 32


@dataclass(frozen=True)
class Tiling:
    """A shader with its settings. A workgroup computes tile_m × tile_n results, tile_k terms at a time."""

    shader: str
    local_size: int
    tile_m: int
    tile_n: int
    tile_k: int
    constants: dict[str, int] = field(default_factory=dict)
    defines: tuple[str, ...] = ()
    vulkan: str = "1.1"


def plan(
    variant: str,
    dtype: str,
    accumulator: str,
    local_size: int,
    tile: tuple[int, int, int | None],
    stages: int,
    device: Capabilities | None,
    subgroup_size: int | None,
    teams: int | None = None,
    block: tuple[int, int] | None = None,
) -> Tiling:
    """Check a variant's axes and return its tiling, or raise `Unsupported`.

    `block` is the part of the tile that one invocation or subgroup sums. Without it, each team splits the tile evenly.
    """
    require_choice("variant", variant, VARIANTS)
    teams = 1 if teams is None else teams
    require_positive(local_size=local_size, teams=teams)
    require_at_most(_MAX_TEAMS, teams=teams)
    if teams > 1 and variant not in STAGED:
        raise Unsupported(f"the variant {variant} has no teams: leave out teams")
    if dtype not in VARIANTS[variant]:
        raise Unsupported(f"the variant {variant} multiplies {' and '.join(VARIANTS[variant])}, not {dtype}")
    if variant == "naive":
        width = next(side for side in (32, 16, 8, 4, 2, 1) if local_size % side == 0)
        return Tiling("naive", local_size, local_size // width, width, _DEFAULT_TILE_K[variant])
    tile_m, tile_n, tile_k = tile[0], tile[1], _DEFAULT_TILE_K[variant] if tile[2] is None else tile[2]
    require_positive(tile_m=tile_m, tile_n=tile_n, tile_k=tile_k)
    sides = (tile_m, tile_n, tile_k)
    if max(sides) > _MAX_TILE_SIDE:
        raise Unsupported(f"a side of a tile is at most {_MAX_TILE_SIDE}")
    if variant == "coopmat2":
        return _workgroup_matrices(local_size, sides)
    if variant in ("tiled", "dot"):
        return _staged(_registers(variant == "dot", local_size, sides, teams, block), stages)
    if device is None:
        raise ValueError(f"the variant {variant} needs the device's capabilities")
    shape = choose_shape(device, dtype, accumulator)
    subgroups = subgroups_in(device, local_size, subgroup_size)
    tiling = _subgroup_matrices(shape, local_size, sides, subgroups, teams, block)
    return _packed(tiling, shape, device, subgroup_size) if variant == "packed" else _staged(tiling, stages)


def _staged(tiling: Tiling, stages: int) -> Tiling:
    require_positive(stages=stages)
    if stages > 2:
        raise Unsupported(f"shared memory has 1 or 2 stages, not {stages}")
    return replace(tiling, constants={**tiling.constants, "STAGES": stages})


def _registers(
    dot: bool, local_size: int, tile: tuple[int, int, int], teams: int, block: tuple[int, int] | None
) -> Tiling:
    per_word = 4 if dot else 1
    _require_multiples(tile, (4, 4, 4 * per_word * teams))
    _require_slices(tile[2], per_word * teams)
    block_m, block_n = block or _block(tile, 4, 4, team_size(local_size, teams, "invocations"))
    if block_m * block_n > _MAX_BLOCK_SUMS:
        raise Unsupported(f"{block_m}×{block_n} sums are too many for an invocation: raise local_size or cut the tile")
    words = tile[2] // per_word
    if block_m * block_n * words > _MAX_UNROLLED_STEPS * teams or max(tile[:2]) * words > 4 * _MAX_LOADS * local_size:
        raise Unsupported("a step of this tile is too long for an invocation: raise local_size or cut tile_k")
    constants = {"BLOCK_M": block_m, "BLOCK_N": block_n, "TEAMS": teams}
    return Tiling("tiled", local_size, *tile, constants, ("DOT",) if dot else ())


def _subgroup_matrices(
    shape: MatrixShape,
    local_size: int,
    tile: tuple[int, int, int],
    subgroups: int,
    teams: int,
    block: tuple[int, int] | None,
) -> Tiling:
    per_vector = 16 // DTYPES[shape.dtype].itemsize
    _require_multiples(tile, (shape.m, max(shape.n, per_vector), math.lcm(shape.k * teams, per_vector)))
    _require_slices(tile[2], shape.k * teams)
    block_m, block_n = block or _block(tile, shape.m, shape.n, team_size(subgroups, teams, "subgroups"))
    if block_m * block_n > _MAX_BLOCK_MATRICES * shape.m * shape.n:
        raise Unsupported(f"{block_m}×{block_n} sums are too many for a subgroup: raise local_size or cut the tile")
    constants = {"BLOCK_M": block_m, "BLOCK_N": block_n, "TEAMS": teams, **shape_constants(shape)}
    defines = ("NARROW_CELLS",) if min(shape.n, shape.k) < per_vector else ()
    return Tiling("coopmat", local_size, *tile, constants, defines, VULKAN)


def _packed(tiling: Tiling, shape: MatrixShape, device: Capabilities, subgroup_size: int | None) -> Tiling:
    if not (subgroup_size or device.has_fixed_subgroup_size):
        raise Unsupported("packing and multiplying must run at one subgroup size: give a subgroup_size")
    _require_slices(tiling.tile_k, shape.k, _MAX_PACKED_SLICES)
    lanes = subgroup_size or device.subgroup_size
    # An invocation holds its even share of a matrix, or on some devices a whole row or column.
    share = shape.k * ceil_div(max(shape.m, shape.n), lanes) * DTYPES[shape.dtype].itemsize
    constants = {**tiling.constants, "LANES": lanes, "MAX_VECTORS": ceil_div(share, 16)}
    return replace(tiling, shader="packed", constants=constants)


def _workgroup_matrices(local_size: int, tile: tuple[int, int, int]) -> Tiling:
    if local_size not in _WORKGROUP_MATRIX_SIZES:
        raise Unsupported(f"coopmat2 takes a local_size of {' or '.join(map(str, _WORKGROUP_MATRIX_SIZES))}")
    _require_multiples(tile, (_WORKGROUP_MATRIX_STEP,) * 3)
    _require_slices(tile[2], 8)
    if tile[0] * tile[1] > _MAX_BLOCK_SUMS * local_size:
        raise Unsupported(f"{tile[0]}×{tile[1]} sums are too many for {local_size} invocations")
    return Tiling("coopmat2", local_size, *tile, vulkan=VULKAN)


def team_size(workers: int, teams: int, noun: str) -> int:
    if workers < teams:
        raise Unsupported(f"{teams} teams need as many {noun}, and the workgroup has {workers}: raise local_size")
    return workers // teams


def _require_multiples(tile: tuple[int, int, int], steps: tuple[int, ...]) -> None:
    for name, side, step in zip(("tile_m", "tile_n", "tile_k"), tile, steps, strict=True):
        if side % step:
            raise Unsupported(f"{name} must be a multiple of {step} here, not {side}")


def _require_slices(tile_k: int, per_slice: int, most: int = _MAX_SLICES) -> None:
    if tile_k > most * per_slice:
        raise Unsupported(f"tile_k must be at most {most * per_slice} here, not {tile_k}")


def _block(tile: tuple[int, int, int], unit_m: int, unit_n: int, workers: int) -> tuple[int, int]:
    """The smallest, then squarest, block of whole units that lets the workers cover the tile with one each."""
    heights = [side for side in range(unit_m, tile[0] + 1, unit_m) if tile[0] % side == 0]
    widths = [side for side in range(unit_n, tile[1] + 1, unit_n) if tile[1] % side == 0]
    blocks = [
        (height, width) for height in heights for width in widths if height * width * workers >= tile[0] * tile[1]
    ]
    return min(blocks, key=lambda block: (block[0] * block[1], block[0] + block[1]))
