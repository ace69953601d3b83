from uvkbench import by_device, sweep
from uvkbench.kernels import scan

LOCAL_SIZES = [32, 128, 512, 1024]
SHARED = {"local_size": [256]}
SUBGROUP = {"local_size": [256], "loads": [8]}
LOOKBACK = {**SUBGROUP, "order": ["ticket"]}
TUNED = {"local_size": [256], "loads": [8, 12], "order": ["launch"]}
EVERY = {"shared": SHARED, "subgroup": SUBGROUP, "lookback": LOOKBACK}
SHORT = {"local_size": [256], "loads": [1]}
SMALL = {"local_size": [64], "loads": [2]}


@sweep(
    dtype=["u32"],
    quick={
        "n": [2**16],
        "variant": {
            "shared": {"local_size": [64]},
            "subgroup": {**SMALL, "local_size": [16, 64]},
            "lookback": {**LOOKBACK, **SMALL},
            # The emulator runs one workgroup at a time, so each may recompute all earlier tiles. Large tiles are fewer.
            "gather": {"local_size": [256], "loads": by_device(software=[8], desktop=[2])},
        },
    },
    full=[
        {"n": [2**16], "variant": {"gather": SHORT, "lookback": {**LOOKBACK, **SHORT}}},
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": EVERY},
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": {"lookback": TUNED}},
        {"n": [2**26, 2**28], "variant": {"lookback": {**TUNED, "local_size": [1024], "loads": [8]}}},
        {"n": [2**24], "variant": {name: {**axes, "local_size": LOCAL_SIZES} for name, axes in EVERY.items()}},
        {"n": [2**20], "dtype": ["u32", "i32", "f32"], "variant": EVERY},
    ],
    tunable=["loads", "order"],
    describe={
        "shared": "several passes, with a scan in shared memory",
        "subgroup": "several passes, with subgroup scans",
        "lookback": "one pass, in which each tile reads the sums of those before it",
        "gather": "one pass for short arrays, in which each tile polls all those before it at once",
    },
    gives_up=scan.gives_up,
)
def test_scan(gpu_benchmark, gpu_input):
    """The inclusive prefix sum of an array, in several passes or in one."""
    gpu_benchmark(scan.kernel, gpu_input)
