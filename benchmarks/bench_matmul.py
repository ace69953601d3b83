from uvkbench import sweep
from uvkbench.kernels import matmul
from uvkbench.kernels._product_sweep import NAIVE, TUNABLE, cubes, suits, tiles

F32, F16, I32, I8 = ({"dtype": [dtype]} for dtype in ("f32", "f16", "i32", "i8"))
F16_SUMS = {**F16, "accumulator": ["f16"]}
BUFFER, BOTH = ["buffer"], ["buffer", "texture"]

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
    F16 | tiles("packed", [128], (128, 128, 32)),
    F16 | tiles("packed", [128], (128, 128, 48)),
    F16 | tiles("packed", [256], (128, 256, 48)),
    F16 | tiles("coopmat2", [128], (128, 128, 32)),
    I8 | tiles("dot", [256], (128, 128, 64), b_from=BUFFER, stages=[2]),
    I8 | tiles("coopmat", [128], (128, 128, 64)),
    I8 | tiles("packed", [128], (128, 128, 64)),
    I8 | tiles("coopmat2", [256], (128, 256, 64)),
]


def is_possible(variant, dtype, accumulator, m, n, k, gpu_capabilities, asked):
    types_agree = dtype in matmul.VARIANTS[variant] and (accumulator is None or dtype == "f16")
    return types_agree and suits(gpu_capabilities, {"m": m, "n": n, "k": k}, asked)


@sweep(
    accumulator=[None],
    quick=cubes(1024, QUICK),
    full=[*cubes(1024, EVERY_TYPE), *cubes(4096, FASTEST)],
    tunable=[*TUNABLE, "b_from"],
    where=is_possible,
)
def test_matmul(
    gpu_benchmark,
    gpu_capabilities,
    dtype,
    accumulator,
    m,
    n,
    k,
    variant,
    local_size,
    subgroup_size,
    tile_m,
    tile_n,
    tile_k,
    stages,
    b_from,
):
    """The product of two matrices, in tiles of registers or on the matrix units."""
    a, b = matmul.operands(m, n, k, dtype, accumulator)
    settings = (variant, local_size, tile_m, tile_n, tile_k, stages, b_from, accumulator)
    gpu_benchmark(matmul.kernel(a, b, *settings, capabilities=gpu_capabilities, subgroup_size=subgroup_size))
