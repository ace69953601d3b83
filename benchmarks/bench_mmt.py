from uvkbench import by_device, sweep
from uvkbench.kernels import mmt
from uvkbench.kernels.common.product_sweep import DESCRIPTIONS, NAIVE, TUNABLE, cubes, tiles

MEDIUM, LARGE = (by_device(software=128, mobile=512, desktop=side) for side in (1024, 4096))
QUICK = [NAIVE, tiles("tiled", [16, 64], (32, 32, 4)), tiles("dot", [64], (32, 32, 16))]
PORTABLE = [NAIVE, tiles("tiled", [128], (64, 64, 16)), tiles("dot", [64, 256], (64, 64, 64))]
FASTEST = [
    tiles("dot", [256], (128, 128, 64), stages=[2]),
    tiles("coopmat", [128], (128, 128, 64)),
    tiles("packed", [128], (128, 128, 64)),
    tiles("packed", [256], (128, 256, 64)),
    tiles("coopmat2", [256], (128, 256, 64)),
]


@sweep(
    dtype=["i8"],
    quick=cubes(MEDIUM, QUICK),
    full=[*cubes(MEDIUM, PORTABLE), *cubes(LARGE, FASTEST)],
    tunable=TUNABLE,
    describe=DESCRIPTIONS,
)
def test_mmt(gpu_benchmark, m, n, k):
    """A matrix of i8 times the transpose of another, summed in i32."""
    gpu_benchmark(mmt.kernel, *mmt.operands(m, n, k))
