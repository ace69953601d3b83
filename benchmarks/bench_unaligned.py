from uvkbench import by_device, sweep
from uvkbench.kernels import unaligned
from uvkbench.kernels.common.groups import PORTABLE_LOCAL_SIZES

INVOCATIONS = by_device(software=256, mobile=2**13, desktop=2**18)
OFFSETS = {"vector": [0, 4, 8, 12], "realign": [0, 1], "words": [1, 2, 3], "bytes": [1]}


def shared(*steps):
    return {"shared": {"invocations": INVOCATIONS, "steps": steps}}


def at(offsets):
    return {variant: {"offset": values} for variant, values in offsets.items()}


@sweep(
    dtype=["f32"],
    op=list(unaligned.OPS),
    local_size=PORTABLE_LOCAL_SIZES,
    quick=[
        {"n": [2**19], "memory": {"buffer": {}}, "op": ["load"], "variant": at({"vector": [0, 4], "words": [1]})},
        {"n": [2**12], "memory": shared(128), "op": ["load"], "variant": at({"words": [0, 1]})},
    ],
    full=[
        {"n": by_device(mobile=2**21, desktop=2**24), "memory": {"buffer": {}}, "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(512), "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(1024), "variant": at({"realign": [0]})},
        {"n": [2**12], "memory": shared(512), "op": ["load"], "local_size": [32], "variant": at({"realign": [0]})},
    ],
    describe={
        "vector": "one 16-byte access",
        "realign": "aligned 16-byte accesses, whose bytes are shifted into place",
        "words": "four 4-byte accesses, with shifts and a fifth load if the offset is no multiple of 4",
        "bytes": "sixteen single bytes",
    },
)
def test_unaligned(gpu_benchmark, gpu_input):
    """The cost of unaligned 16-byte loads and stores, in storage buffers and in shared memory."""
    gpu_benchmark(unaligned.kernel, gpu_input)
