from uvkbench import sweep
from uvkbench.kernels import topk
from uvkbench.kernels.common.rows import MODEL_GRIDS, SHORT_ROWS_FULL, SHORT_ROWS_QUICK, keeps_short_rows_short
from uvkbench.kernels.common.teams import TEAM_DESCRIPTION


def _short_rows(team_sizes):
    team = {"local_size": [128], "team_size": team_sizes}
    return {"k": [4], "variant": {"subgroup": {"local_size": [32], "loads": [1]}, "team": team}}


@sweep(
    dtype=["f32"],
    k=[40],
    variant={"shared": {}, "subgroup": {}},
    local_size=[256],
    loads=[4],
    groups=[1024],
    quick=[
        {"rows": [1], "n": [2**14], "local_size": [64], "loads": [1]},
        {**SHORT_ROWS_QUICK, **_short_rows([8])},
    ],
    full=[
        *({**shape, "local_size": [64, 256, 512]} for shape in MODEL_GRIDS),
        {**MODEL_GRIDS[0], "k": [1, 256]},
        {**MODEL_GRIDS[0], "dtype": ["f16", "i32", "u32"]},
        {**SHORT_ROWS_FULL, **_short_rows([4, 8, 16, 32])},
    ],
    tunable=["loads", "groups", "team_size"],
    where=keeps_short_rows_short,
    describe={
        "shared": "a radix select that searches its counts in shared memory",
        "subgroup": "a radix select that searches its counts by a subgroup scan",
        "team": TEAM_DESCRIPTION,
    },
)
def test_topk(gpu_benchmark, gpu_input):
    """The indices of the k largest elements of an array or of each row, the largest first."""
    gpu_benchmark(topk.kernel, gpu_input)
