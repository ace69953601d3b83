from uvkbench import sweep
from uvkbench.kernels import overhead

ON_THE_HOST = {"submit": {}, "pipeline": {}, "cached_pipeline": {}}


@sweep(
    groups=[1],
    local_size=[32],
    quick={"op": {"dispatch": {}, "barrier": {"dispatches": [16]}, **ON_THE_HOST}},
    full={
        "op": {
            "dispatch": {"groups": [1, 1024, 65535], "local_size": [32, 256, 1024]},
            "barrier": {"dispatches": [64, 128]},
            **ON_THE_HOST,
        }
    },
)
def test_overhead(gpu_benchmark):
    """What an empty dispatch, a submit and wait, a barrier and a new pipeline cost."""
    gpu_benchmark(overhead.kernel)
