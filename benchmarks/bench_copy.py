from uvkbench import by_device, powers_of_two, sweep
from uvkbench.kernels import copy

BEYOND_CACHE = 2**26
LARGE = by_device(mobile=2**21, desktop=BEYOND_CACHE)
ALL_GROUPS = 2**20


def shader(local_size=(256,), width=(16,), loads=(1,)):
    return {"shader": {"local_size": local_size, "width": width, "loads": loads, "groups": [ALL_GROUPS]}}


def sizes(*counts):
    """An axis of these sizes, of which phones and software drivers skip those over 2^22."""
    return by_device(mobile=[n for n in counts if n <= 2**22], desktop=counts)


def shared(width=(4,), stride=(1,), steps=(128,), local_size=(256,)):
    invocations = by_device(software=256, mobile=2**14, desktop=2**19)
    loop = {"stride": stride, "invocations": invocations, "steps": steps}
    return {"shared": {"variant": "shader", "local_size": local_size, "width": width, **loop}}


def chase(*steps):
    return {"chase": {"variant": "shader", "local_size": 1, "steps": steps}}


def streams(*ops, **variants):
    return {op: {"variant": variants} for op in ops}


COMMAND = {"command": {}}
READER = shader(loads=[4])


@sweep(
    dtype=["f32"],
    quick=[
        {"n": LARGE, "op": streams("copy", **shader(), **COMMAND)},
        {"n": [2**20], "op": {**streams("read", **READER), **shared(steps=[32]), **chase(2**15)}},
    ],
    full=[
        {
            "n": sizes(2**16, *powers_of_two(20, 26, 2)),
            "op": {**streams("copy", "write", **shader(), **COMMAND), **streams("read", **READER)},
        },
        {"n": LARGE, "op": streams("copy", "read", "write", **shader(width=[4, 8, 16], loads=[1, 4]))},
        {"n": LARGE, "op": streams("copy", **shader(local_size=[32, 128, 1024]))},
        {"n": sizes(2**28), "op": {**streams("copy", **shader()), **streams("read", **shader([256, 1024], loads=[4]))}},
        {"n": [2**20], "dtype": ["f16", "i32", "u32", "u8"], "op": streams("copy", **shader())},
        {"n": sizes(2**16, 2**24), "op": streams("to_device", "to_host", **shader(), **COMMAND)},
        {"n": [2**12], "op": shared(stride=[1, 2, 4, 8, 32, 33])},
        {"n": [2**12], "op": shared(width=[8, 16], stride=[1, 2])},
        {"n": [2**12], "op": shared(local_size=[32, 64, 1024])},
        {"n": [2**12], "op": shared(steps=[256])},
        {"n": sizes(2**12, 2**14, 2**16, 2**20, 2**22, 2**23, BEYOND_CACHE), "op": chase(60_000)},
        {"n": [2**12], "op": chase(30_000)},
    ],
    tunable=["width", "loads", "groups"],
    describe={
        "shader": "a compute shader",
        "command": "the driver's own copy or fill command",
    },
)
def test_copy(gpu_benchmark, gpu_input, gpu_capabilities):
    """The bandwidth of device, host and shared memory, and the latency of a load at each size of working set."""
    # A software driver would run several chasers one after the other.
    gpu_benchmark(copy.kernel, gpu_input, max_chasers=1 if gpu_capabilities.is_software else copy.MAX_CHASERS)
