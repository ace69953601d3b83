from uvkbench import sweep
from uvkbench.kernels import reduce

LOCAL_SIZES = [32, 128, 256, 1024]
LOOP = {"loop": {"local_size": 1}}
ONE_WORKGROUP = {"subgroup": {"local_size": LOCAL_SIZES}, "atomic": {"local_size": LOCAL_SIZES}}
PLAIN = {"local_size": [256], "loads": [4]}
PLAIN_GRID = {**PLAIN, "groups": [1024]}
WHOLE_GPU = {"tree": PLAIN, "global_atomic": PLAIN_GRID, "grid": PLAIN_GRID}
TUNED_GRID = {"grid": {"local_size": [256, 512], "loads": [4], "groups": [512, 1024]}}


@sweep(
    dtype=["f32"],
    op=["sum"],
    quick={
        "n": [2**14],
        "variant": {
            **LOOP,
            "subgroup": {"local_size": [16, 64]},
            "grid": {**PLAIN_GRID, "local_size": [16, 64]},
            "gather": {**PLAIN_GRID, "local_size": [64]},
        },
    },
    full=[
        {"n": [2**14], "variant": {**LOOP, **ONE_WORKGROUP, **WHOLE_GPU, "gather": PLAIN_GRID}},
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": {**WHOLE_GPU, "float_atomic": PLAIN_GRID, "gather": PLAIN_GRID}},
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": TUNED_GRID},
        {"n": [2**24], "variant": {"grid": {**PLAIN_GRID, "local_size": LOCAL_SIZES}}},
        {"n": [2**22], "op": list(reduce.OPS), "dtype": ["f32", "i32"], "variant": WHOLE_GPU},
        {"n": [2**22], "dtype": ["u32"], "variant": {"grid": PLAIN_GRID}},
    ],
    tunable=["loads", "groups"],
    describe={
        "loop": "one invocation, element after element",
        "subgroup": "one workgroup, reduced by subgroup arithmetic",
        "atomic": "one workgroup, with a shared atomic per invocation",
        "tree": "a tree in shared memory per tile, and further dispatches until one element is left",
        "global_atomic": "the whole GPU, with a global atomic per workgroup",
        "float_atomic": "the whole GPU, with a native float atomic per workgroup",
        "grid": "the whole GPU in one dispatch; the last workgroup to finish merges the results",
        "gather": "the whole GPU in one dispatch; the workgroup with the last number polls for the results",
    },
    gives_up=reduce.gives_up,
)
def test_reduce(gpu_benchmark, gpu_input):
    """The sum, minimum or maximum of an array, by one workgroup or by the whole GPU."""
    gpu_benchmark(reduce.kernel, gpu_input)
