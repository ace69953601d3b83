"""The sweep that `softmax` and `rms_norm` share."""

from uvkbench import sweep
from uvkbench.kernels.common.rows import MODEL_GRIDS, SHORT_ROWS_FULL, SHORT_ROWS_QUICK, keeps_short_rows_short
from uvkbench.kernels.common.teams import TEAM_DESCRIPTION

scaled_rows_sweep = sweep(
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
    describe={
        "shared": "a workgroup per row, reduced by a tree in shared memory; two dispatches for a long row",
        "subgroup": "a workgroup per row, reduced by subgroup arithmetic; two dispatches for a long row",
        "reread": "one dispatch at any length: each of a row's workgroups reads all of it, and writes a part",
        "team": TEAM_DESCRIPTION,
    },
)
