from uvkbench import by_device, sweep
from uvkbench.kernels import conv2d
from uvkbench.kernels.common.convolution import operands

SIDE = by_device(software=66, mobile=130, desktop=258)
SIZED = {"height": SIDE, "width": SIDE, "channels": [16], "out_channels": [256]}
SMALL = {"height": [34], "width": [34], "channels": [8], "out_channels": [32]}
# A late layer of a network, whose few pixels do not fill a GPU.
DEEP = {"height": [16], "width": [16], "channels": by_device(software=32, desktop=512), "out_channels": [512]}
HALF = {"dtype": ["f16"]}


def tiles(variant, local_size, tile_width, tile_channels, group_channels=64, depth=4, **further):
    sizes = {"tile_width": [tile_width], "tile_channels": [tile_channels], "group_channels": [group_channels]}
    depths = None if variant == "direct" else [depth]
    return {"variant": {variant: {"local_size": local_size, **sizes, "depth": depths, **further}}}


@sweep(
    dtype=["f32"],
    accumulator=["f32"],
    batch=[1],
    window=[3],
    stride=[1],
    quick=[
        {**SMALL, **tiles("direct", [64], 2, 4)},
        {**SMALL, **tiles("shared", [64], 4, 4, group_channels=16)},
        {**SMALL, **tiles("winograd", [64], 8, 4, group_channels=16)},
        {**SMALL, **tiles("tiled", [64], 4, 4, group_channels=32)},
    ],
    full=[
        {**SIZED, **tiles("winograd", [256], 16, 4, group_channels=32, depth=8)},
        {**SIZED, **tiles("winograd", [256], 16, 4)},
        {**SIZED, **tiles("shared", [64, 128, 256], 16, 4)},
        {**SIZED, **tiles("tiled", [128], 8, 8, group_channels=128, depth=16)},
        {**SIZED, **tiles("direct", [128], 8, 8)},
        {**SIZED, **tiles("direct", [128], 1, 4)},
        {**SIZED, "stride": [2], **tiles("direct", [128], 4, 8)},
        {**SIZED, "stride": [2], **tiles("shared", [128], 8, 8, group_channels=128)},
        {**SIZED, **HALF, **tiles("winograd", [256], 16, 4)},
        {**SIZED, **HALF, **tiles("coopmat", [128, 256], 64, 32, group_channels=128, depth=16)},
        {**SIZED, **HALF, "accumulator": ["f16"], **tiles("shared", [128], 16, 4)},
        {**DEEP, **tiles("direct", [128], 4, 4)},
        {**DEEP, **tiles("tiled", [128], 4, 8, depth=16, splits=[None, 16])},
        {**DEEP, **HALF, **tiles("coopmat", [128], 32, 32, depth=32, teams=[None, 2], splits=[None, 16])},
    ],
    tunable=["tile_width", "tile_channels", "group_channels", "depth", "teams", "splits"],
    describe={
        "direct": "operands read straight from the buffers",
        "shared": "pixels and filters staged in shared memory",
        "winograd": "as shared, with Winograd's F(4, 3) along each row, which halves the multiplies",
        "tiled": "a matrix product of windows and filters, by the tiled shader of matmul",
        "coopmat": "a matrix product of windows and filters in f16, on cooperative matrices",
    },
    gives_up=conv2d.GIVES_UP,
)
def test_conv2d(gpu_benchmark, dtype, batch, height, width, channels, out_channels, window):
    """2-D convolution of NHWC images in f32 or f16, with a tile of outputs in each invocation's registers."""
    x, filters = operands((batch, height, width, channels), (window, window, channels, out_channels), dtype)
    gpu_benchmark(conv2d.kernel, x, filters)
