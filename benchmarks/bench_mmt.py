from uvkbench import sweep
from uvkbench.kernels import mmt
from uvkbench.kernels._product_sweep import NAIVE, TUNABLE, cubes, suits, tiles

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
    quick=cubes(1024, QUICK),
    full=[*cubes(1024, PORTABLE), *cubes(4096, FASTEST)],
    tunable=TUNABLE,
    where=lambda m, n, k, gpu_capabilities, asked: suits(gpu_capabilities, {"m": m, "n": n, "k": k}, asked),
)
def test_mmt(
    gpu_benchmark, gpu_capabilities, m, n, k, variant, local_size, subgroup_size, tile_m, tile_n, tile_k, stages
):
    """A matrix of i8 times the transpose of another, summed in i32."""
    a, b = mmt.operands(m, n, k)
    settings = (variant, local_size, tile_m, tile_n, tile_k, stages)
    gpu_benchmark(mmt.kernel(a, b, *settings, capabilities=gpu_capabilities, subgroup_size=subgroup_size))
