from uvkbench import by_device, sweep
from uvkbench.kernels import image
from uvkbench.kernels.common.groups import PORTABLE_LOCAL_SIZES

BEYOND_CACHE = by_device(software=[], desktop=2**25)
BOTH = by_device(software=2**20, desktop=[2**20, 2**25])
VARIANTS = list(image.VARIANTS)


@sweep(
    dtype=["f32"],
    variant=VARIANTS,
    local_size=PORTABLE_LOCAL_SIZES,
    channels=[4],
    loads=[4],
    patch_rows=[8],
    quick={"n": [2**18], "patch_rows": [1, 8]},
    full=[
        {"n": BOTH, "channels": [1, 4]},
        {"n": BEYOND_CACHE, "loads": [2], "patch_rows": [1]},
        {"n": BEYOND_CACHE, "variant": ["fetch"], "channels": [1], "loads": [1]},
        {"n": BOTH, "variant": ["fetch"], "local_size": [32, 1024]},
        {"n": [2**22], "dtype": ["f16", "u8"], "variant": ["fetch", "buffer"]},
    ],
    tunable=["channels", "loads", "patch_rows"],
    describe={
        "fetch": "reads the image with texelFetch",
        "sample": "reads the image with textureLod and nearest filtering",
        "buffer": "reads a storage buffer instead, in the same order",
    },
)
def test_image(gpu_benchmark, gpu_input):
    """A copy from a sampled image to a storage buffer, beside the same copy from a buffer."""
    gpu_benchmark(image.kernel, gpu_input)
