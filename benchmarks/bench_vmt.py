from uvkbench import by_device, random_array, sweep
from uvkbench.kernels import vmt


def launch(local_size, tile, loads):
    return {"local_size": local_size, "tile": tile, "loads": loads}


def square(side, dtype, **variants):
    sides = by_device(mobile=side if side <= 4096 else [], desktop=side)
    return {"n": sides, "k": sides, "dtype": [dtype], "variant": variants}


SIZES = launch([32, 128, 512], [2], [2])
ONE_ROW = launch([32, 256], [1], [2])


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
    describe={
        "shared": "plain multiplies, summed by a tree in shared memory",
        "subgroup": "plain multiplies, summed by subgroup arithmetic",
        "dot": "the four-byte dot product, summed by subgroup arithmetic",
    },
)
def test_vmt(gpu_benchmark, n, k, dtype):
    """A vector times a transposed matrix, in i8 or f16, as a language model computes for each token that it decodes."""
    gpu_benchmark(vmt.kernel, random_array(k, dtype, seed=1), random_array((n, k), dtype))
