from uvkbench import sweep
from uvkbench.kernels import image

BEYOND_CACHE = 2**25
VARIANTS = list(image.VARIANTS)


@sweep(
    dtype=["f32"],
    variant=VARIANTS,
    local_size=[256],
    channels=[4],
    loads=[4],
    patch_rows=[8],
    quick={"n": [2**18], "patch_rows": [1, 8]},
    full=[
        {"n": [2**20, BEYOND_CACHE], "channels": [1, 4]},
        {"n": [BEYOND_CACHE], "loads": [2], "patch_rows": [1]},
        {"n": [BEYOND_CACHE], "variant": ["fetch"], "channels": [1], "loads": [1]},
        {"n": [2**20, BEYOND_CACHE], "variant": ["fetch"], "local_size": [32, 1024]},
        {"n": [2**22], "dtype": ["f16", "u8"], "variant": ["fetch", "buffer"]},
    ],
    tunable=["channels", "loads", "patch_rows"],
    where=lambda n, asked, gpu_capabilities: "n" in asked or not gpu_capabilities.is_software or n < BEYOND_CACHE,
)
def test_image(gpu_benchmark, gpu_input, variant, local_size, channels, loads, patch_rows):
    """A copy from a sampled image to a storage buffer, beside the same copy from a buffer."""
    gpu_benchmark(image.kernel(gpu_input, variant, local_size, channels, loads, patch_rows))
