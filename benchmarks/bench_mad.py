from uvkbench import sweep
from uvkbench.kernels import mad
from uvkbench.kernels._matrix_units import listed_shapes

# Streams and iterations for a software driver, a phone and any other GPU.
ARITHMETIC_WORK = [(2**12, 4), (2**16, 16), (2**21, 128)]
MATRIX_WORK = [(2**6, 4), (2**10, 16), (2**15, 256)]


def at_each_size(work, times, **axes):
    return [{**axes, "streams": [streams], "iterations": [times * iterations]} for streams, iterations in work]


def arithmetic(op, dtypes, local_size=(128,), times=1):
    return at_each_size(ARITHMETIC_WORK, times, op={op: {}}, dtype=dtypes, local_size=local_size)


def matrix(dtype, accumulator, local_size=(128,), times=1, most_shapes=1):
    def shapes(device):
        """The largest first. A device that lists none still gets a row, which says so."""
        return list(listed_shapes(device, dtype, accumulator))[:most_shapes] or [None]

    types = {"dtype": [dtype], "accumulator": [accumulator]}
    return at_each_size(MATRIX_WORK, times, op={"matrix": {}}, **types, shape=shapes, local_size=local_size)


def is_possible(op, dtype, accumulator, streams, iterations, gpu_capabilities, asked):
    kind = 0 if gpu_capabilities.is_software else 1 if gpu_capabilities.is_mobile else 2
    own_streams, own_iterations = (MATRIX_WORK if op == "matrix" else ARITHMETIC_WORK)[kind]
    return (
        dtype in mad.OPS[op]
        and accumulator in (None, *mad.OPS[op][dtype])
        and (streams == own_streams or "streams" in asked)
        and (iterations in (own_iterations, 2 * own_iterations) or "iterations" in asked)
    )


@sweep(
    quick=[*arithmetic("fma", ["f32", "i32"]), *arithmetic("dot", ["i8"]), *matrix("f16", "f32")],
    full=[
        *arithmetic("fma", ["f32"], local_size=[16, 64, 128, 256, 1024]),
        *arithmetic("fma", ["f32"], times=2),
        *arithmetic("fma", ["f16", "f64", "i32"]),
        *arithmetic("dot", ["i8"]),
        *matrix("f16", "f32", most_shapes=None),
        *matrix("f16", "f32", local_size=[256]),
        *matrix("f16", "f32", times=2),
        *matrix("f16", "f16", most_shapes=None),
        *matrix("i8", "i32", most_shapes=None),
    ],
    where=is_possible,
)
def test_mad(
    gpu_benchmark, gpu_capabilities, op, dtype, accumulator, shape, streams, iterations, local_size, subgroup_size
):
    """The peak rate of multiply-adds, of i8 dot products and of the matrix units."""
    gpu_benchmark(
        mad.kernel(op, dtype, accumulator, shape, streams, iterations, local_size, gpu_capabilities, subgroup_size)
    )
