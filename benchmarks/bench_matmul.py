from uvkbench import by_device, sweep
from uvkbench.kernels import matmul
from uvkbench.kernels.common.product_sweep import DESCRIPTIONS, NAIVE, TUNABLE, cubes, tiles

MEDIUM, LARGE = (by_device(software=128, mobile=512, desktop=side) for side in (1024, 4096))
F32, F16, I32, I8 = ({"dtype": [dtype]} for dtype in ("f32", "f16", "i32", "i8"))
F16_SUMS = {**F16, "accumulator": ["f16"]}
BUFFER, BOTH = ["buffer"], ["buffer", "texture"]


def wave(device):
    """Try no wave, and the number of workgroups of `packed` that run at once, which is two on each core."""
    return [None, 2 * device.cores]


QUICK = [
    F32 | NAIVE,
    F32 | tiles("tiled", [16, 64], (32, 32, 4), b_from=BUFFER),
    I8 | tiles("dot", [64], (32, 32, 16), b_from=BUFFER),
    F16 | tiles("coopmat", [128], (32, 32, 32)),
]
EVERY_TYPE = [
    *(types | NAIVE for types in (F32, F16_SUMS, I32, I8)),
    *(types | tiles("tiled", [128], (64, 64, 16), b_from=BOTH) for types in (F32, F16_SUMS, I32, I8)),
    F32 | tiles("tiled", [64, 256], (64, 64, 16), b_from=BUFFER),
    I8 | tiles("dot", [128], (64, 64, 64), b_from=BOTH),
]
FASTEST = [
    F32 | tiles("tiled", [256], (128, 128, 32), b_from=BUFFER),
    F32 | tiles("tiled", [256], (128, 128, 16), b_from=BUFFER, stages=[1, 2]),
    F16 | tiles("tiled", [256], (128, 128, 32), b_from=BUFFER),
    F16 | tiles("coopmat", [128], (128, 128, 32), stages=[1, 2]),
    F16 | tiles("packed", [128], (128, 128, 32), wave=[None]),
    F16 | tiles("packed", [128], (128, 128, 48), wave=wave),
    F16 | tiles("packed", [256], (128, 256, 48), wave=[None]),
    F16 | tiles("coopmat2", [128], (128, 128, 32)),
    I8 | tiles("dot", [256], (128, 128, 64), b_from=BUFFER, stages=[2]),
    I8 | tiles("coopmat", [128], (128, 128, 64)),
    I8 | tiles("packed", [128], (128, 128, 64), wave=[None]),
    I8 | tiles("packed", [128], (128, 128, 96), wave=wave),
    I8 | tiles("coopmat2", [256], (128, 256, 64)),
]
# A few rows of a language model's layer: without teams and splits, most of a GPU stands idle.
FEW_ROWS = {"m": [8], "n": MEDIUM, "k": LARGE}
SHARING = {"teams": [None, 4], "splits": [None, 8]}
SHARED_OUT = [
    FEW_ROWS | F32 | tiles("tiled", [128], (8, 64, 32), b_from=BUFFER, **SHARING),
    FEW_ROWS | F16 | tiles("coopmat", [128], (16, 64, 64), **SHARING),
]


def is_possible(variant, dtype, accumulator):
    return dtype in matmul.VARIANTS[variant] and (accumulator is None or dtype == "f16")


@sweep(
    accumulator=[None],
    quick=cubes(MEDIUM, QUICK),
    full=[*cubes(MEDIUM, EVERY_TYPE), *cubes(LARGE, FASTEST), *SHARED_OUT],
    tunable=[*TUNABLE, "b_from", "wave"],
    where=is_possible,
    describe=DESCRIPTIONS,
)
def test_matmul(gpu_benchmark, dtype, accumulator, m, n, k):
    """The product of two matrices, on the ordinary arithmetic units or on cooperative matrices."""
    gpu_benchmark(matmul.kernel, *matmul.operands(m, n, k, dtype, accumulator))
