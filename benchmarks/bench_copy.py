from uvkbench import powers_of_two, sweep
from uvkbench.kernels import copy

BEYOND_CACHE = 2**26
# What phones and software drivers get in its place.
STAND_IN = 2**21
LARGE = [STAND_IN, BEYOND_CACHE]
SIZES = [2**16, *powers_of_two(20, 26, 2)]
ALL_GROUPS = 2**20


def shader(local_size=(256,), width=(16,), loads=(1,)):
    return {"shader": {"local_size": local_size, "width": width, "loads": loads, "groups": [ALL_GROUPS]}}


def invocations(device):
    return [256 if device.is_software else 2**14 if device.is_mobile else 2**19]


def shared(width=(4,), stride=(1,), steps=(128,), local_size=(256,)):
    loop = {"stride": stride, "invocations": invocations, "steps": steps}
    return {"shared": {"variant": "shader", "local_size": local_size, "width": width, **loop}}


def chase(*steps):
    return {"chase": {"variant": "shader", "local_size": 1, "steps": steps}}


def streams(*ops, **variants):
    return {op: {"variant": variants} for op in ops}


COMMAND = {"command": {}}
READER = shader(loads=[4])


def suits(n, asked, gpu_capabilities):
    if "n" in asked:
        return True
    if gpu_capabilities.is_software or gpu_capabilities.is_mobile:
        return n <= 2**22
    return n != STAND_IN


@sweep(
    dtype=["f32"],
    quick=[
        {"n": LARGE, "op": streams("copy", **shader(), **COMMAND)},
        {"n": [2**20], "op": {**streams("read", **READER), **shared(steps=[32]), **chase(2**15)}},
    ],
    full=[
        {"n": SIZES, "op": {**streams("copy", "write", **shader(), **COMMAND), **streams("read", **READER)}},
        {"n": LARGE, "op": streams("copy", "read", "write", **shader(width=[4, 8, 16], loads=[1, 4]))},
        {"n": LARGE, "op": streams("copy", **shader(local_size=[32, 128, 1024]))},
        {"n": [2**28], "op": {**streams("copy", **shader()), **streams("read", **shader([256, 1024], loads=[4]))}},
        {"n": [2**20], "dtype": ["f16", "i32", "u32", "u8"], "op": streams("copy", **shader())},
        {"n": [2**16, 2**24], "op": streams("to_device", "to_host", **shader(), **COMMAND)},
        {"n": [2**12], "op": shared(stride=[1, 2, 4, 8, 32, 33])},
        {"n": [2**12], "op": shared(width=[8, 16], stride=[1, 2])},
        {"n": [2**12], "op": shared(local_size=[32, 64, 1024])},
        {"n": [2**12], "op": shared(steps=[256])},
        {"n": [2**12, 2**14, 2**16, 2**20, 2**22, 2**23, BEYOND_CACHE], "op": chase(60_000)},
        {"n": [2**12], "op": chase(30_000)},
    ],
    tunable=["width", "loads", "groups"],
    where=suits,
)
def test_copy(
    gpu_benchmark,
    gpu_input,
    gpu_capabilities,
    op,
    variant,
    local_size,
    width,
    loads,
    groups,
    stride,
    invocations,
    steps,
):
    """Bandwidth of device, host and shared memory, and the latency of a load by working set."""
    # A software driver would run several chasers one after the other.
    max_chasers = 1 if gpu_capabilities.is_software else copy.MAX_CHASERS
    launch = (variant, local_size, width, loads, groups)
    gpu_benchmark(copy.kernel(gpu_input, op, *launch, stride, invocations, steps, max_chasers))
