from uvkbench import by_device, sweep
from uvkbench.kernels import quantized_matvec
from uvkbench.kernels.quantized_matvec import BLOCK_BYTES, LAYERED_SHAPES

SMALL = {"n": [256], "k": [2048], "layers": [1], "quant": ["q4_0"], "local_size": [64], "tile": [2], "loads": [2]}
TILINGS = (
    {},
    {"variant": ["dot"]},
    {"variant": ["shared", "dot"], "tile": [16], "loads": [8]},
    {"variant": ["dot"], "local_size": [64, 128], "tile": [4]},
)


def shape(n, k, layers):
    return {"n": by_device(software=n // 64, desktop=n), "k": [k], "layers": by_device(mobile=1, desktop=layers)}


@sweep(
    quant=list(BLOCK_BYTES),
    variant=["shared", "subgroup"],
    local_size=[128],
    tile=[8],
    loads=[4],
    teams=[1],
    quick=[SMALL, {**SMALL, "variant": ["fused"], "teams": [2]}],
    full=[
        *({**shape(*sizes), **tiling} for sizes in LAYERED_SHAPES for tiling in TILINGS),
        # A 0.5B model's feed-forward matrices, whose rows have 28 blocks.
        {**shape(4864, 896, 96), "variant": ["shared", "dot"], "local_size": [112], "teams": [1, 4]},
        {**shape(4096, 4096, 1), "cache": ["cold"], "variant": quantized_matvec.VARIANTS},
    ],
    tunable=["tile", "loads", "teams"],
    describe={
        "shared": "a row is summed through shared memory",
        "subgroup": "a row is summed by shuffles between neighbouring lanes",
        "dot": "as shared, with the vector as whole numbers and the four-byte dot product",
        "fused": "as shared, but in one dispatch: each workgroup reorders the vector for itself",
    },
)
def test_quantized_matvec(gpu_benchmark, quant, n, k, layers):
    """A matrix in ggml's q4_0 or q8_0 blocks times a vector, at the shapes of language models."""
    gpu_benchmark(quantized_matvec.kernel, *quantized_matvec.operands(n, k, quant, layers))
