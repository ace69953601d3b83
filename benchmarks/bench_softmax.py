from uvkbench import sweep
from uvkbench.kernels import softmax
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
def test_softmax(gpu_benchmark, gpu_input):
    """The softmax of each row, in f32 or f16. One long row uses the whole GPU."""
    gpu_benchmark(softmax.kernel, gpu_input)
