import numpy as np

from uvkbench import Dispatch, Kernel, Output, Scratch, ceil_div, sweep

THRESHOLD = 0.5


@sweep(
    quick={"n": [50_021]},
    full={"n": [2**20, 2**24]},
    local_size=[64, 256],
    groups=[16, 128, 512],
    tunable=["groups"],
    # No workgroup may be left without an element.
    where=lambda n, local_size, groups: groups <= ceil_div(n, local_size),
)
def test_count_above(gpu_benchmark, gpu_input, n, local_size, groups):
    """How many elements exceed a threshold, in two passes."""
    partials = Scratch(groups, "u32")
    total = Output(1, "u32", reference=lambda: np.count_nonzero(gpu_input > THRESHOLD))
    count = Dispatch(
        "count_above.comp",
        [gpu_input, partials],
        groups=groups,
        local_size=local_size,
        constants={"THRESHOLD": THRESHOLD},
        push=[n],
    )
    merge = Dispatch("count_above.comp", [partials, total], local_size=64, defines={"MERGE": 1}, push=[groups])
    gpu_benchmark(Kernel(count, merge, bytes_moved=4 * n))
