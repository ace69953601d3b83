from uvkbench.kernels import softmax
from uvkbench.kernels.common.scaled_rows_sweep import scaled_rows_sweep


@scaled_rows_sweep
def test_softmax(gpu_benchmark, gpu_input):
    """The softmax of each row of a matrix, in f32 or f16."""
    gpu_benchmark(softmax.kernel, gpu_input)
