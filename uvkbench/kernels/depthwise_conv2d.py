"""2-D convolution of each channel of NHWC images by its own filter, with a stride and no padding."""

import math
from dataclasses import replace

import numpy.typing as npt

from uvkbench import Kernel, Unsupported, ceil_div, checked_input, family, require_choice, require_positive
from uvkbench.kernels.common.convolution import DTYPES, Convolution, Stride

VARIANTS = ("naive", "sliding")

# `sliding` holds the window's weights in registers, and unrolls its whole tile.
_MAX_TAPS = 49
_MAX_TILE_PIXELS = 128
# Larger windows take long to compile.
_MAX_DEFAULT_TAPS = 25


@family
def kernel(
    x: npt.ArrayLike,
    filters: npt.ArrayLike,
    stride: Stride = 1,
    accumulator: str = "f32",
    variant: str | None = None,
    local_size: int = 128,
    tile_height: int = 4,
    tile_width: int = 2,
    loads: int = 3,
) -> Kernel:
    """Convolve each channel of the images `x` with its own filters.

    `filters` is H×W×C, H×W×C×M or H×W×1×(C·M), where each input channel gives M output channels. An invocation of
    `sliding` makes `tile_height` × `tile_width` pixels, with `loads` input rows in flight. That variant is the default
    for windows of up to 5×5.
    """
    require_positive(local_size=local_size)
    given = checked_input(filters, DTYPES, dimensions=(3, 4))
    problem = Convolution.checked(x, given, stride, accumulator)
    problem = replace(problem, filters=given.reshape(*problem.window, -1))
    grouped = given.shape[2:-1] == (1,) and given.shape[-1] % problem.channels == 0
    if given.shape[2] != problem.channels and not grouped:
        shape = "×".join(map(str, given.shape))
        raise ValueError(
            f"filters of {shape} are not H×W×C, H×W×C×M or H×W×1×(C·M) for C = {problem.channels} channels"
        )

    if variant is None:
        variant = "sliding" if problem.terms <= _MAX_DEFAULT_TAPS else "naive"
    require_choice("variant", variant, VARIANTS)
    if variant == "naive":
        tile_height = tile_width = loads = 1
    require_positive(tile_height=tile_height, tile_width=tile_width, loads=loads)
    if variant == "sliding" and (problem.terms > _MAX_TAPS or tile_height * tile_width > _MAX_TILE_PIXELS):
        raise Unsupported(
            f"sliding takes windows of up to {_MAX_TAPS} taps and tiles of up to {_MAX_TILE_PIXELS} pixels"
        )
    tile = (tile_height, tile_width)
    ahead = min(loads - 1, tile_height * problem.window[0])
    constants = {"TILE_HEIGHT": tile_height, "TILE_WIDTH": tile_width, "AHEAD": ahead} if variant == "sliding" else {}
    timed = _launch(problem, variant, local_size, tile, constants)
    timed.edge_cases = lambda: [_launch(problem.ragged(*tile), variant, local_size, tile, constants)]
    return timed


def _launch(
    problem: Convolution, variant: str, local_size: int, tile: tuple[int, int], constants: dict[str, int]
) -> Kernel:
    areas = problem.images * math.prod(map(ceil_div, problem.out_size, tile))
    groups = ceil_div(areas * ceil_div(problem.out_channels, 4), local_size)
    trips = problem.terms + 2 * problem.window[0] + 1
    return problem.launch(f"depthwise_conv2d/{variant}.comp", groups, local_size, constants, trips)
