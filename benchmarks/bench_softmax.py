from uvkbench import sweep
from uvkbench.kernels import softmax
from uvkbench.kernels.common.rows import MODEL_GRIDS
from uvkbench.kernels.common.scaled_rows import DESCRIPTIONS


@sweep(
    dtype=["f32"],
    variant=softmax.VARIANTS,
    local_size=[128],
    loads=[8],
    quick={"rows": [64], "n": [1024], "local_size": [64]},
    full=[{**shape, **axes} for shape in MODEL_GRIDS for axes in ({"local_size": [64, 128, 256]}, {"dtype": ["f16"]})],
    tunable=["loads"],
    describe=DESCRIPTIONS,
)
def test_softmax(gpu_benchmark, gpu_input):
    """The softmax of each row, in f32 or f16. One long row uses the whole GPU."""
    gpu_benchmark(softmax.kernel, gpu_input)
