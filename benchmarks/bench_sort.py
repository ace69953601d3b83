from uvkbench import by_device, random_array, sweep
from uvkbench.kernels import sort

TYPICAL = by_device(software=2**16, mobile=2**20, desktop=2**24)

SMALL = {"payload": ["keys"], "local_size": [64], "loads": [1], "rounds": [1]}
PREFETCHING = [
    {"variant": ["ballot"], "payload": ["keys"], "ahead": [256]},
    {"variant": ["ballot"], "payload": ["pairs"], "local_size": [512], "ahead": [128]},
]


def large(device):
    """Return sizes for discrete GPUs only. On an integrated one they would come near the driver's watchdog timeout."""
    return [2**26, 2**28] if device.device_type == "discrete" else []


@sweep(
    dtype=["u32"],
    payload=["keys", "pairs"],
    variant=["shared", "ballot"],
    local_size=[256],
    loads=[8],
    rounds=[2],
    ahead=[0],
    quick=[
        {**SMALL, "n": by_device(software=[2**12], desktop=[2**14])},
        {**SMALL, "n": [2**9], "variant": ["compare"]},
    ],
    full=[
        {"n": [2**12], "variant": sort.VARIANTS, "loads": [1], "rounds": [1]},
        {"n": by_device(software=[2**16], mobile=[2**16, 2**20], desktop=[2**20, 2**24])},
        {"n": large, "variant": ["ballot"]},
        *({"n": n, **grid} for n in (TYPICAL, large) for grid in PREFETCHING),
        {"n": TYPICAL, "variant": ["ballot"], "local_size": [128, 256, 512], "loads": [4]},
        {"n": TYPICAL, "variant": ["ballot"], "dtype": ["f32"], "payload": ["keys"]},
    ],
    tunable=["loads", "rounds", "ahead"],
    describe={
        "shared": "a radix sort that ranks keys by masks in shared memory",
        "ballot": "a radix sort that ranks keys by a ballot for each bit of the digit",
        "compare": "one dispatch for short arrays, which compares every key with every other",
    },
)
def test_sort(gpu_benchmark, gpu_input, n, payload):
    """A stable sort of 32-bit keys, alone or with a value for each."""
    gpu_benchmark(sort.kernel, gpu_input, random_array(n, "u32", seed=1) if payload == "pairs" else None)
