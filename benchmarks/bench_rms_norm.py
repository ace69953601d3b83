from uvkbench import random_array
from uvkbench.kernels import rms_norm
from uvkbench.kernels.common.scaled_rows_sweep import scaled_rows_sweep


@scaled_rows_sweep
def test_rms_norm(gpu_benchmark, gpu_input, n, dtype):
    """RMS normalisation: each row divided by its root mean square and multiplied by a weight, in f32 or f16."""
    gpu_benchmark(rms_norm.kernel, gpu_input, random_array(n, dtype, seed=1))
