from uvkbench import by_device, sweep
from uvkbench.kernels import depthwise_conv2d
from uvkbench.kernels.common.convolution import operands

SIDE = by_device(software=66, mobile=130, desktop=258)
SIZED = {"height": SIDE, "width": SIDE, "channels": [128]}
SMALL = {"height": [34], "width": [34], "channels": [32]}
NAIVE = {"naive": {"local_size": [128]}}


def sliding(local_size, tile_height, tile_width, loads):
    tile = {"tile_height": [tile_height], "tile_width": [tile_width]}
    return {"sliding": {"local_size": local_size, **tile, "loads": loads}}


@sweep(
    dtype=["f32"],
    accumulator=["f32"],
    batch=[1],
    window=[3],
    stride=[1],
    quick={**SMALL, "variant": {**NAIVE, **sliding([32, 128], 2, 1, [2])}},
    full=[
        {**SIZED, "variant": sliding([256], 16, 2, [3])},
        {**SIZED, "variant": {**NAIVE, **sliding([128], 4, 2, [1, 6])}},
        {**SIZED, "variant": sliding([32, 128], 8, 2, [3])},
        {**SIZED, "stride": [2], "variant": sliding([128], 4, 2, [1])},
        {**SIZED, "dtype": ["f16"], "accumulator": ["f32", "f16"], "variant": sliding([128], 8, 2, [3])},
    ],
    tunable=["tile_height", "tile_width", "loads"],
    describe={
        "naive": "an invocation per pixel, which reads its whole window",
        "sliding": "a tile of pixels per invocation, which reads each input row once",
    },
)
def test_depthwise_conv2d(gpu_benchmark, dtype, batch, height, width, channels, window):
    """2-D convolution of each channel of NHWC images by its own filter, in f32 or f16."""
    x, filters = operands((batch, height, width, channels), (window, window, channels), dtype)
    gpu_benchmark(depthwise_conv2d.kernel, x, filters)
