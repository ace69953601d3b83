from uvkbench import sweep
from uvkbench.kernels import unaligned

BEYOND_CACHE = 2**25
OFFSETS = {"vector": [0, 4, 8, 12], "realign": [1, 4], "words": [0, 1, 4], "bytes": [1]}


def invocations(device):
    return [256 if device.is_software else 2**13 if device.is_mobile else 2**18]


def shared(*steps):
    return {"shared": {"invocations": invocations, "steps": steps}}


def at(offsets):
    return {variant: {"offset": values} for variant, values in offsets.items()}


@sweep(
    dtype=["f32"],
    op=list(unaligned.OPS),
    local_size=[256],
    quick=[
        {"n": [2**18], "memory": {"buffer": {}}, "op": ["load"], "variant": at({"vector": [4], "words": [0, 1, 4]})},
        {"n": [2**12], "memory": shared(128), "variant": at({"words": [1]})},
    ],
    full=[
        {"n": [2**20, BEYOND_CACHE], "memory": {"buffer": {}}, "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(512), "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(1024), "variant": at({"vector": [0]})},
    ],
)
def test_unaligned(gpu_benchmark, gpu_input, memory, op, offset, variant, local_size, invocations, steps):
    """The cost of 16-byte loads and stores that are out of line, in storage buffers and in shared memory."""
    gpu_benchmark(unaligned.kernel(gpu_input, memory, op, offset, variant, local_size, invocations, steps))
