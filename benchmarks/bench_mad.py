from uvkbench import by_device, sweep
from uvkbench.kernels import mad
from uvkbench.kernels.common.matrix_units import listed_shapes


def arithmetic(op, dtypes, local_size=(128,), times=1):
    return {
        "op": {op: {}},
        "dtype": dtypes,
        "local_size": local_size,
        "streams": by_device(software=2**12, mobile=2**16, desktop=2**21),
        "iterations": by_device(software=4 * times, mobile=16 * times, desktop=128 * times),
    }


def matrix(dtype, accumulator, local_size=(128,), times=1, most_shapes=1):
    def shapes(device):
        """Return the device's shapes, the largest first. A device that lists none still gets a row, which says so."""
        return list(listed_shapes(device, dtype, accumulator))[:most_shapes] or [None]

    return {
        "op": {"matrix": {}},
        "dtype": [dtype],
        "accumulator": [accumulator],
        "shape": shapes,
        "local_size": local_size,
        "streams": by_device(software=2**6, mobile=2**10, desktop=2**15),
        "iterations": by_device(software=4 * times, mobile=16 * times, desktop=256 * times),
    }


def is_possible(op, dtype, accumulator):
    return dtype in mad.OPS[op] and accumulator in (None, *mad.OPS[op][dtype])


@sweep(
    quick=[arithmetic("fma", ["f32", "i32"]), arithmetic("dot", ["i8"]), matrix("f16", "f32")],
    full=[
        arithmetic("fma", ["f32"], local_size=[16, 64, 128, 256, 1024]),
        arithmetic("fma", ["f32"], times=2),
        arithmetic("fma", ["f16", "f64", "i32"]),
        arithmetic("dot", ["i8"]),
        matrix("f16", "f32", most_shapes=None),
        matrix("f16", "f32", local_size=[256]),
        matrix("f16", "f32", times=2),
        matrix("f16", "f16", most_shapes=None),
        matrix("i8", "i32", most_shapes=None),
    ],
    where=is_possible,
)
def test_mad(gpu_benchmark):
    """The peak rate of multiply-adds, of i8 dot products and of the matrix units."""
    gpu_benchmark(mad.kernel)
