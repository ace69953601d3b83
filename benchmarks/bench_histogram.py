from uvkbench import by_device, sweep
from uvkbench.kernels import histogram

SIZES = by_device(mobile=[2**20], desktop=[2**20, 2**24, 2**26, 2**28])
TYPICAL = by_device(software=2**20, mobile=2**24, desktop=2**26)


@sweep(
    dtype=["u8"],
    data=["uniform", "one_bin"],
    variant=histogram.VARIANTS,
    local_size=[256],
    loads=[4],
    groups=[256],
    copies=[16],
    quick={
        "n": by_device(software=[2**16], desktop=[2**18]),
        "data": ["one_bin"],
        "local_size": [64],
        "loads": [1],
        "groups": [8],
    },
    full=[
        {"n": SIZES},
        {"n": SIZES, "local_size": [1024], "loads": [2], "groups": [128], "copies": [32]},
        {"n": TYPICAL, "variant": ["shared"], "groups": [1024], "copies": [1]},
    ],
    tunable=["loads", "groups", "copies"],
    describe={
        "shared": "an atomic add in shared memory for each byte",
        "subgroup": "as shared, but a subgroup whose bytes are all equal adds them at once",
    },
)
def test_histogram(gpu_benchmark, gpu_input, data):
    """A histogram of bytes in 256 bins, on uniform data and on data that all falls in one bin."""
    gpu_benchmark(histogram.kernel, histogram.one_bin(gpu_input) if data == "one_bin" else gpu_input)
