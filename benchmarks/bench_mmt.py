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
# A linear layer of a language model, for a few tokens.
FEW_ROWS = [
    {"m": [8], "n": MEDIUM, "k": LARGE, **grid}
    for grid in (
        {"dtype": ["f32"], **tiles("tiled", [128], (8, 64, 32), teams=[4], splits=[None, 8])},
        {"dtype": ["f16"], **tiles("coopmat", [128], (16, 64, 64), teams=[4], splits=[None, 8])},
    )
]


@sweep(
    dtype=["i8"],
    quick=cubes(MEDIUM, QUICK),
    full=[*cubes(MEDIUM, PORTABLE), *cubes(LARGE, FASTEST), *FEW_ROWS],
    tunable=TUNABLE,
    where=lambda variant, dtype: dtype in mmt.VARIANTS[variant],
    describe=DESCRIPTIONS,
)
def test_mmt(gpu_benchmark, dtype, m, n, k):
    """A matrix times the transpose of another, `a @ b.T`, as in a neural network's linear layer."""
    gpu_benchmark(mmt.kernel, *mmt.operands(m, n, k, dtype))
