from uvkbench import random_array, sweep
from uvkbench.kernels import vmt


def launch(local_size, tile, loads):
    return {"local_size": local_size, "tile": tile, "loads": loads}


def square(side, dtype, **variants):
    return {"n": [side], "k": [side], "dtype": [dtype], "variant": variants}


SIZES = launch([32, 128, 512], [2], [2])
ONE_ROW = launch([32, 256], [1], [2])


def suits(n, k, asked, gpu_capabilities):
    small_device = gpu_capabilities.is_software or gpu_capabilities.is_mobile
    return not small_device or all(name in asked or side <= 4096 for name, side in (("n", n), ("k", k)))


@sweep(
    quick=[
        square(1024, "i8", shared=launch([64], [2], [1]), subgroup=launch([16, 64], [2], [1])),
        square(1024, "f16", subgroup=launch([64], [2], [1])),
    ],
    full=[
        square(4096, "i8", shared=SIZES, subgroup=SIZES, dot=SIZES),
        square(8192, "i8", subgroup=launch([128], [2], [2]), dot=ONE_ROW),
        square(16384, "i8", shared=SIZES, subgroup=SIZES, dot=SIZES),
        square(16384, "i8", dot=ONE_ROW),
        square(4096, "f16", shared=launch([32], [2], [2]), subgroup=launch([32], [2], [2])),
        square(8192, "f16", subgroup=launch([128], [1, 2], [2])),
    ],
    tunable=["tile", "loads"],
    where=suits,
)
def test_vmt(gpu_benchmark, n, k, dtype, variant, local_size, tile, loads):
    """A vector times a transposed matrix, in i8 or f16: the product that decoding a token waits for."""
    matrix, vector = random_array((n, k), dtype), random_array(k, dtype, seed=1)
    gpu_benchmark(vmt.kernel(vector, matrix, variant, local_size, tile, loads))
