from uvkbench import sweep
from uvkbench.kernels import unaligned

QUICK, SMALL, LARGE = 2**19, 2**21, 2**24
OFFSETS = {"vector": [0, 4, 8, 12], "realign": [0, 1], "words": [1, 2, 3], "bytes": [1]}


def invocations(device):
    return [256 if device.is_software else 2**13 if device.is_mobile else 2**18]


def shared(*steps):
    return {"shared": {"invocations": invocations, "steps": steps}}


def at(offsets):
    return {variant: {"offset": values} for variant, values in offsets.items()}


def suits(n, asked, gpu_capabilities):
    """A device gets one of the full preset's two buffer sizes."""
    slow = gpu_capabilities.is_software or gpu_capabilities.is_mobile
    return "n" in asked or n != (LARGE if slow else SMALL)


@sweep(
    dtype=["f32"],
    op=list(unaligned.OPS),
    local_size=[256],
    quick=[
        {"n": [QUICK], "memory": {"buffer": {}}, "op": ["load"], "variant": at({"vector": [0, 4], "words": [1]})},
        {"n": [2**12], "memory": shared(128), "op": ["load"], "variant": at({"words": [0, 1]})},
    ],
    full=[
        {"n": [SMALL, LARGE], "memory": {"buffer": {}}, "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(512), "variant": at(OFFSETS)},
        {"n": [2**12], "memory": shared(1024), "variant": at({"realign": [0]})},
        {"n": [2**12], "memory": shared(512), "op": ["load"], "local_size": [32], "variant": at({"realign": [0]})},
    ],
    where=suits,
)
def test_unaligned(gpu_benchmark, gpu_input, memory, op, offset, variant, local_size, invocations, steps):
    """The cost of 16-byte loads and stores that are out of line, in storage buffers and in shared memory."""
    gpu_benchmark(unaligned.kernel(gpu_input, memory, op, offset, variant, local_size, invocations, steps))
