"""conv2d as a product of its windows and its filters, by the shaders of `matmul`."""

from typing import Any

import numpy.typing as npt

from uvkbench import Capabilities, Kernel, Unsupported, ceil_div, checked_input, dtype_name, require_positive
from uvkbench.kernels.common import product_choice, product_tiling
from uvkbench.kernels.common.convolution import DTYPES, Convolution, Stride
from uvkbench.kernels.common.matrix_units import choose_shape, subgroups_in
from uvkbench.kernels.common.product_launch import product_steps
from uvkbench.kernels.common.product_tiling import Tiling

VARIANTS = ("tiled", "coopmat")


def fastest(
    capabilities: Capabilities, x: npt.ArrayLike, filters: npt.ArrayLike, stride: Stride, accumulator: str, **_: Any
) -> list[dict[str, Any]]:
    """Return the launches that `matmul` would choose for this convolution's product, as conv2d's axes."""
    problem = Convolution.checked(x, checked_input(filters, DTYPES, dimensions=(4,)), stride, accumulator)
    sizes = (problem.pixels, problem.out_channels, problem.terms)
    choices = product_choice.fastest(capabilities, dtype_name(problem.x.dtype), accumulator, sizes, may_pack=False)
    return [_axes_of(choice) for choice in choices]


def _axes_of(choice: product_choice.Choice) -> dict[str, Any]:
    tiling = choice.tiling
    block = {"tile_width": tiling.constants["BLOCK_M"], "tile_channels": tiling.constants["BLOCK_N"]}
    group = {"local_size": tiling.local_size, "group_channels": tiling.tile_n, "depth": tiling.tile_k}
    return {"variant": choice.variant, **block, **group, **choice.sharing}


def tiling_of(
    problem: Convolution,
    variant: str,
    local_size: int,
    block: tuple[int, int],
    group_channels: int,
    depth: int,
    teams: int | None,
    device: Capabilities | None,
    subgroup_size: int | None,
) -> Tiling:
    """Plan a product in which an invocation or subgroup sums a `block` of pixels by channels.

    The block and `depth` are rounded up to the multiples that the variant needs.
    """
    dtype, teams = dtype_name(problem.x.dtype), 1 if teams is None else teams
    require_positive(depth=depth, teams=teams)
    units, workers = (4, 4, 4), product_tiling.team_size(local_size, teams, "invocations")
    if variant == "coopmat":
        if (dtype, problem.accumulator) != ("f16", "f32"):
            raise Unsupported("coopmat takes f16, summed in f32")
        if device is None:
            raise ValueError("the variant coopmat needs the device's capabilities")
        units = choose_shape(device, "f16", "f32")[:3]
        workers = product_tiling.team_size(subgroups_in(device, local_size, subgroup_size), teams, "subgroups")
    steps = (units[0], units[1], units[2] * teams)
    pixels, channels, depth = (step * ceil_div(side, step) for side, step in zip((*block, depth), steps, strict=True))
    columns = largest_divisor(workers, ceil_div(group_channels, channels))
    tile = (workers // columns * pixels, columns * channels, depth)
    return product_tiling.plan(
        variant, dtype, problem.accumulator, local_size, tile, 1, device, subgroup_size, teams, (pixels, channels)
    )


def kernel(problem: Convolution, tiling: Tiling, splits: int) -> Kernel:
    timed = _launch(problem, tiling, splits)
    timed.edge_cases = lambda: [_launch(problem.ragged(4, ceil_div(tiling.tile_m, 8)).of_signs(), tiling, splits)]
    return timed


def largest_divisor(number: int, limit: int) -> int:
    return next(size for size in range(min(number, limit), 0, -1) if number % size == 0)


def _launch(problem: Convolution, tiling: Tiling, splits: int) -> Kernel:
    output, n = problem.output(), problem.out_channels
    names = ("CHANNELS", "OUT_CHANNELS", "TERMS", "WINDOW_X", "STRIDE_Y", "STRIDE_X")
    steps = product_steps(
        tiling,
        [problem.x, problem.filters],
        output,
        (problem.pixels, n, problem.terms),
        splits,
        [f"ELEMENT_{dtype_name(problem.x.dtype)}", f"SUM_{problem.accumulator}", "WINDOWS"],
        dict(zip(names, (problem.channels, n, problem.terms, problem.window[1], *problem.stride), strict=True)),
        problem.image_sizes,
    )
    return problem.kernel(steps, output)
