"""2-D convolution of NHWC images by HWIO filters, with a stride and no padding."""

import math

import numpy.typing as npt

from uvkbench import (
    Capabilities,
    Kernel,
    Unsupported,
    ceil_div,
    checked_input,
    family,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.convolution import DTYPES, Convolution, Stride
from uvkbench.kernels.common.product_launch import checked_splits
from uvkbench.kernels.conv2d import as_product
from uvkbench.kernels.conv2d.as_product import largest_divisor

VARIANTS = ("direct", "shared", "winograd", *as_product.VARIANTS)
GIVES_UP = {"winograd": "accuracy and infinities"}

# The sums that an invocation may hold. No device has more registers.
_MAX_TILE = 256
# `direct` loops over a wider window, column by column. The others unroll all of it.
_MAX_UNROLLED_SIDE = 7
# Far over any device's shared memory, and far under what would overflow the shader's array lengths.
_MAX_STAGED_QUADS = 1 << 20


@family(prefers=as_product.fastest, gives_up=GIVES_UP)
def kernel(
    x: npt.ArrayLike,
    filters: npt.ArrayLike,
    stride: Stride = 1,
    accumulator: str = "f32",
    variant: str = "direct",
    local_size: int = 64,
    tile_width: int | None = None,
    tile_channels: int = 4,
    group_channels: int = 32,
    depth: int = 4,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
    teams: int | None = None,
    splits: int | None = None,
) -> Kernel:
    """Convolve the images `x` with `filters`.

    An invocation computes `tile_width` pixels of `tile_channels` channels, and a workgroup at most `group_channels`
    channels. `shared` and `winograd` stage at most `depth` input channels at a time. Channels are counted in whole
    fours. In `tiled` and `coopmat`, `depth` is the number of an output's products that are staged at a time, and
    `teams` and `splits` are as for `matmul`. In `coopmat` the tile belongs to a subgroup.
    """
    require_choice("variant", variant, VARIANTS)
    if tile_width is None:
        tile_width = {"winograd": 8, "coopmat": 32}.get(variant, 4)
    require_positive(
        local_size=local_size, tile_width=tile_width, tile_channels=tile_channels, group_channels=group_channels
    )
    tile_quads = ceil_div(tile_channels, 4)
    if variant != "coopmat" and tile_width * 4 * tile_quads > _MAX_TILE:
        raise Unsupported(f"tile_width × tile_channels is over the limit of {_MAX_TILE} sums per invocation")
    problem = Convolution.checked(x, checked_input(filters, DTYPES, dimensions=(4,)), stride, accumulator)
    if problem.filters.shape[2] != problem.channels:
        raise ValueError(f"the input has {problem.channels} channels, and the filters take {problem.filters.shape[2]}")
    if variant in as_product.VARIANTS:
        block = (tile_width, tile_channels)
        tiling = as_product.tiling_of(
            problem, variant, local_size, block, group_channels, depth, teams, capabilities, subgroup_size
        )
        return as_product.kernel(problem, tiling, checked_splits(splits, tiling))
    if {teams, splits} - {None, 1}:
        raise Unsupported(
            f"the variant {variant} has no teams, and does not split its sums: leave out teams and splits"
        )

    wanted_lanes = ceil_div(min(group_channels, problem.out_channels), 4 * tile_quads)
    lanes = largest_divisor(local_size, wanted_lanes)
    constants = {"TILE_WIDTH": tile_width, "TILE_QUADS": tile_quads, "LANES": lanes, "ROWS": local_size // lanes}
    if variant == "direct":
        constants["TAPS"] = problem.window[1] if problem.window[1] <= _MAX_UNROLLED_SIDE else 1
    else:
        require_positive(depth=depth)
        constants["DEPTH_QUADS"] = largest_divisor(ceil_div(problem.channels, 4), ceil_div(depth, 4))
        constants["ADJACENT_ROWS"] = math.gcd(constants["ROWS"], 2)
        _require_stageable(problem, variant, constants)
    timed = _launch(problem, variant, constants)
    timed.edge_cases = lambda: [_launch(problem.ragged(constants["ROWS"], tile_width), variant, constants)]
    return timed


def _staged_quads(problem: Convolution, constants: dict[str, int]) -> int:
    """The pixels and weights that a workgroup stages for each quad of input channels."""
    sides = zip((constants["ROWS"], constants["TILE_WIDTH"]), problem.stride, problem.window, strict=True)
    patch = math.prod((outputs - 1) * stride + window for outputs, stride, window in sides)
    return patch + 4 * math.prod(problem.window) * constants["LANES"] * constants["TILE_QUADS"]


def _require_stageable(problem: Convolution, variant: str, constants: dict[str, int]) -> None:
    if max(problem.window) > _MAX_UNROLLED_SIDE:
        raise Unsupported(f"{variant} takes windows of up to {_MAX_UNROLLED_SIDE}×{_MAX_UNROLLED_SIDE}")
    if _staged_quads(problem, constants) * constants["DEPTH_QUADS"] > _MAX_STAGED_QUADS:
        raise Unsupported("the workgroup's patch and filters are over any device's shared memory")
    if variant == "winograd" and (problem.window[1], problem.stride[1], problem.accumulator) != (3, 1, "f32"):
        raise Unsupported("winograd takes windows 3 wide at stride 1, summed in f32")
    if variant == "winograd" and constants["TILE_WIDTH"] % 8:
        raise Unsupported("winograd takes a tile_width that is a multiple of 8")


def _launch(problem: Convolution, variant: str, constants: dict[str, int]) -> Kernel:
    rows, lanes = constants["ROWS"], constants["LANES"]
    out_height, out_width = problem.out_size
    strips = problem.images * ceil_div(out_width, constants["TILE_WIDTH"])
    if variant == "direct":
        areas = ceil_div(strips * out_height, rows)
        trips_per_quad = 2 + problem.window[0] * (2 + problem.window[1] // constants["TAPS"])
    else:
        areas = strips * ceil_div(out_height, rows)
        trips_per_quad = 10 + _staged_quads(problem, constants) // (rows * lanes)
    groups = areas * ceil_div(problem.out_channels, 4 * lanes * constants["TILE_QUADS"])
    trips = trips_per_quad * ceil_div(problem.channels, 4)
    # Winograd's transforms make the terms up to 30 times larger, for a third as many additions and 12 of their own.
    roundings = 30 * (problem.terms // 3 + 12) if variant == "winograd" else None
    return problem.launch(f"conv2d/{variant}.comp", groups, rows * lanes, constants, trips, roundings)
