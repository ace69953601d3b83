"""The launch of conv2d on the matrix units."""

import math

from uvkbench import Capabilities, Kernel, Unsupported, ceil_div, dtype_name, require_positive
from uvkbench.kernels.common.convolution import Convolution
from uvkbench.kernels.common.matrix_units import VULKAN, choose_shape, shape_constants, subgroups_in

# The halves in one 16-byte load.
_PER_VECTOR = 8
# Limits on what is unrolled and kept in registers, past which a compiler may take minutes.
_MAX_BLOCK_MATRICES = 32
_MAX_SLICES = 9


def kernel(
    problem: Convolution,
    local_size: int,
    block: tuple[int, int],
    group_channels: int,
    depth: int,
    device: Capabilities | None,
    subgroup_size: int | None,
) -> Kernel:
    """A subgroup sums a `block` of pixels by channels. It and `depth` are rounded up to whole matrices."""
    require_positive(depth=depth)
    if (dtype_name(problem.x.dtype), problem.accumulator) != ("f16", "f32"):
        raise Unsupported("coopmat takes f16, summed in f32")
    if problem.channels % _PER_VECTOR or problem.out_channels % _PER_VECTOR:
        raise Unsupported(f"coopmat takes channels and out_channels that are multiples of {_PER_VECTOR}")
    if device is None:
        raise ValueError("the variant coopmat needs the device's capabilities")
    shape = choose_shape(device, "f16", "f32")
    if shape.n % _PER_VECTOR or shape.k % _PER_VECTOR:
        raise Unsupported(f"coopmat needs matrices whose rows are a multiple of {_PER_VECTOR} long")
    subgroups = subgroups_in(device, local_size, subgroup_size)
    down, across, slices = ceil_div(block[0], shape.m), ceil_div(block[1], shape.n), ceil_div(depth, shape.k)
    if down * across > _MAX_BLOCK_MATRICES:
        raise Unsupported(
            f"tile_width × tile_channels is over the limit of {_MAX_BLOCK_MATRICES} matrices per subgroup"
        )
    if slices > _MAX_SLICES:
        raise Unsupported(f"depth must be at most {_MAX_SLICES * shape.k} here")
    columns = math.gcd(subgroups, ceil_div(min(group_channels, problem.out_channels), across * shape.n))
    pixels, channels = subgroups // columns * down * shape.m, columns * across * shape.n
    constants = {
        **shape_constants(shape),
        "DEPTH": slices * shape.k,
        "BLOCK_PIXELS": down * shape.m,
        "BLOCK_CHANNELS": across * shape.n,
        "BLOCK_ROWS": subgroups // columns,
        "BLOCK_COLUMNS": columns,
    }

    def launch(one: Convolution) -> Kernel:
        groups = ceil_div(one.images * math.prod(one.out_size), pixels) * ceil_div(one.out_channels, channels)
        trips = ceil_div(one.terms, constants["DEPTH"]) + down * across * shape.m
        return one.launch("conv2d/coopmat.comp", groups, local_size, constants, trips, vulkan=VULKAN)

    timed = launch(problem)
    timed.edge_cases = lambda: [launch(problem.ragged(4, ceil_div(pixels, 8)))]
    return timed
