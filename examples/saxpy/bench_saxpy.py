from uvkbench import Dispatch, Kernel, Output, ceil_div, random_floats, sweep

A = 0.75


@sweep(n=[1_000_003], local_size=[32, 64, 256])
def test_saxpy(gpu_benchmark, n, local_size):
    """y = a x + y, in place."""
    x, start = random_floats(n, seed=1), random_floats(n, seed=2)
    y = Output(n, initial=start, reference=lambda: A * x + start, atol=1e-6)
    dispatch = Dispatch("saxpy.comp", [x, y], groups=ceil_div(n, local_size), local_size=local_size, push=[n, A])
    gpu_benchmark(Kernel(dispatch, bytes_moved=12 * n, operations=2 * n))
