from uvkbench import random_array, sweep
from uvkbench.kernels import rms_norm
from uvkbench.kernels.common.rows import MODEL_GRIDS, SHORT_ROWS_FULL, SHORT_ROWS_QUICK, keeps_short_rows_short
from uvkbench.kernels.common.scaled_rows import DESCRIPTIONS


@sweep(
    dtype=["f32"],
    variant={"shared": {}, "subgroup": {}},
    local_size=[128],
    loads=[8],
    quick=[
        {**SHORT_ROWS_QUICK, "variant": {"subgroup": {"local_size": [32]}, "team": {"team_size": [8]}}},
        {"rows": [64], "n": [1024], "local_size": [64]},
    ],
    full=[
        *({**shape, **axes} for shape in MODEL_GRIDS for axes in ({"local_size": [64, 128, 256]}, {"dtype": ["f16"]})),
        {**SHORT_ROWS_FULL, "variant": {"subgroup": {"local_size": [32]}, "team": {"team_size": [4, 8, 16, 32]}}},
        {
            "rows": [32],
            "n": [32_000],
            "variant": {"subgroup": {}, "reread": {"local_size": [256, 512], "groups": [128]}},
        },
    ],
    tunable=["loads", "team_size", "groups"],
    where=keeps_short_rows_short,
    describe=DESCRIPTIONS,
)
def test_rms_norm(gpu_benchmark, gpu_input, n, dtype):
    """Each row over its root mean square, times a weight, in f32 or f16. One long row uses the whole GPU."""
    gpu_benchmark(rms_norm.kernel, gpu_input, random_array(n, dtype, seed=1))
