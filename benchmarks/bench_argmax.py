from uvkbench import powers_of_two, sweep
from uvkbench.kernels import argmax
from uvkbench.kernels.common.rows import SHORT_ROWS_FULL, SHORT_ROWS_QUICK, keeps_short_rows_short
from uvkbench.kernels.common.teams import TEAM_DESCRIPTION

LOCAL_SIZES = powers_of_two(4, 10)
LOOP = {"loop": {"local_size": 1}}
ONE_WORKGROUP = {"subgroup": {"local_size": LOCAL_SIZES}, "shared": {"local_size": LOCAL_SIZES}}
GRID = {"grid": {"local_size": LOCAL_SIZES, "loads": [4], "groups": [1024]}}
TUNED_GRID = {"grid": {"local_size": [128, 256, 512], "loads": [2, 4, 8], "groups": [256, 1024]}}
ROW_GRID = {"grid": {"local_size": [256, 512], "loads": [2, 4], "groups": [1024]}}


def _short_rows(team_sizes):
    team = {"local_size": [128], "loads": [2], "team_size": team_sizes}
    return {"subgroup": {"local_size": [32]}, "team": team}


@sweep(
    dtype=["f32"],
    rows=[1],
    quick=[
        {
            "n": [2**12, 2**20],
            "variant": {
                **LOOP,
                "subgroup": {"local_size": [16, 32, 64, 256]},
                "shared": {"local_size": [16, 32, 64, 256]},
                "grid": {"local_size": [16, 32, 64, 256], "loads": [4], "groups": [1024]},
            },
        },
        {**SHORT_ROWS_QUICK, "variant": _short_rows([8])},
    ],
    full=[
        {"n": [2**10, 2**12, 2**16], "variant": {**LOOP, **ONE_WORKGROUP}},
        {"n": [2**20], "variant": ONE_WORKGROUP},
        {"n": [2**10, 2**12, *powers_of_two(16, 24, 4), 2**26, 2**28], "variant": GRID},
        {"n": [2**10, 2**12, *powers_of_two(16, 24, 4), 2**26, 2**28], "variant": TUNED_GRID},
        {"n": [2**20], "cache": ["cold"], "variant": GRID},
        {"n": [2**22], "dtype": ["f16", "i32", "u32"], "variant": ROW_GRID},
        {"n": [32_000, 151_936], "rows": [1, 32, 256], "dtype": ["f32", "f16"], "variant": ROW_GRID},
        {**SHORT_ROWS_FULL, "variant": _short_rows([1, 2, 4, 8, 16, 32])},
    ],
    tunable=["loads", "groups", "team_size"],
    where=keeps_short_rows_short,
    describe={
        "loop": "one invocation per row",
        "subgroup": "one workgroup per row, reduced by subgroup arithmetic and ballot",
        "shared": "one workgroup per row, reduced by a tree in shared memory",
        "grid": "the whole GPU in one dispatch; the last workgroup to finish merges the results",
        "team": TEAM_DESCRIPTION,
    },
)
def test_argmax(gpu_benchmark, gpu_input):
    """The index of the largest element of an array or of each row, as numpy.argmax gives it."""
    gpu_benchmark(argmax.kernel, gpu_input)
