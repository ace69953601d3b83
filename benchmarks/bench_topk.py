from uvkbench import sweep
from uvkbench.kernels import topk
from uvkbench.kernels.common.rows import MODEL_GRIDS


@sweep(
    dtype=["f32"],
    k=[40],
    variant=topk.VARIANTS,
    local_size=[256],
    loads=[4],
    groups=[1024],
    quick={"rows": [1], "n": [2**14], "local_size": [64], "loads": [1]},
    full=[
        *({**shape, "local_size": [64, 256, 512]} for shape in MODEL_GRIDS),
        {**MODEL_GRIDS[0], "k": [1, 256]},
        {**MODEL_GRIDS[0], "dtype": ["f16", "i32", "u32"]},
    ],
    tunable=["loads", "groups"],
    describe={
        "shared": "a radix select that searches its counts in shared memory",
        "subgroup": "a radix select that searches its counts by a subgroup scan",
    },
)
def test_topk(gpu_benchmark, gpu_input):
    """The indices of the k largest elements of an array or of each row, the largest first."""
    gpu_benchmark(topk.kernel, gpu_input)
