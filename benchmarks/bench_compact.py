from uvkbench import by_device, sweep
from uvkbench.kernels import compact

LOCAL_SIZES = [32, 128, 1024]
PASSES = {"local_size": [256], "loads": [8]}
LOOKBACK = {"local_size": [512], "loads": [8], "order": ["ticket"]}
TUNED_LOOKBACK = {**LOOKBACK, "order": ["launch"]}
PORTABLE = {"shared": {"local_size": [256]}, "scan": PASSES, "ballot": PASSES}
SHORT = {"local_size": [256], "loads": [1]}
SMALL = {"local_size": [16, 64], "loads": [1]}


@sweep(
    dtype=["f32"],
    quick={
        "n": [2**16],
        "variant": {
            "shared": {"local_size": [64]},
            "scan": SMALL,
            "ballot": SMALL,
            "lookback_ballot": {**LOOKBACK, **SMALL, "local_size": [64]},
            # The emulator runs one workgroup at a time, so each may recompute all earlier tiles. Large tiles are fewer.
            "gather": {"local_size": [256], "loads": by_device(software=[8], desktop=[2])},
        },
    },
    full=[
        {"n": [2**16], "variant": {"gather": SHORT, "lookback_ballot": {**LOOKBACK, **SHORT}}},
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": {**PORTABLE, "lookback_ballot": LOOKBACK}},
        {
            "n": [2**20, 2**24, 2**26, 2**28],
            "variant": {"lookback_scan": TUNED_LOOKBACK, "lookback_ballot": TUNED_LOOKBACK},
        },
        {"n": [2**20, 2**24, 2**26, 2**28], "variant": {"lookback_ballot": {**TUNED_LOOKBACK, "local_size": [256]}}},
        {"n": [2**24], "variant": {name: {**axes, "local_size": LOCAL_SIZES} for name, axes in PORTABLE.items()}},
        {"n": [2**20], "dtype": ["i32", "u32"], "variant": {"ballot": PASSES}},
    ],
    tunable=["loads", "order"],
    describe={
        "shared": "several passes, with a scan in shared memory",
        "scan": "several passes, with a subgroup scan for every four elements",
        "ballot": "several passes, with a ballot for each element",
        "lookback_scan": "one pass, with a subgroup scan for every four elements",
        "lookback_ballot": "one pass, with a ballot for each element",
        "gather": "one pass for short arrays, with a scan in shared memory",
    },
)
def test_compact(gpu_benchmark, gpu_input):
    """The elements of an array that are above zero, kept in order."""
    gpu_benchmark(compact.kernel, gpu_input)
