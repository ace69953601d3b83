import numpy as np

from uvkbench import Dispatch, Kernel, Output, Unsupported, ceil_div, per_problem, random_floats, sweep

MOST_KEPT = 32


@per_problem
def reference(x):
    exponentials = np.exp(x.astype(np.float64) - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


@per_problem
def large_logits(n):
    """Rows on which exp overflows or vanishes unless the maximum is taken out first."""
    return random_floats((3, n)) + np.float32([[200], [-200], [0]])


def softmax(x, variant, local_size):
    n = x.shape[-1]
    kept = ceil_div(n, local_size) if variant == "registers" else 0
    if kept > MOST_KEPT:
        raise Unsupported(f"{kept} elements per invocation are too many to keep in registers")
    y = Output(x.shape, reference=lambda: reference(x), rtol=1e-4, atol=1e-30)
    return Dispatch(
        "softmax.comp", [x, y], groups=x.size // n, local_size=local_size, constants={"KEPT": kept}, push=[n]
    )


@sweep(
    quick={"rows": [16], "n": [1000], "local_size": [64, 256]},
    full={"rows": [2048], "n": [1024, 4096], "local_size": [32, 64, 128, 256, 512, 1024]},
    variant=["reread", "registers"],
)
def test_softmax(gpu_benchmark, gpu_input, n, variant, local_size):
    """Softmax of each row."""
    kernel = Kernel(
        softmax(gpu_input, variant, local_size),
        bytes_moved=2 * gpu_input.nbytes,
        edge_cases=lambda: [Kernel(softmax(large_logits(n), variant, local_size))],
    )
    gpu_benchmark(kernel)
