"""CUDA's libraries do not read ggml's blocks. CUB's Sum over as many bytes shows how fast they can be read at all."""

from functools import partial

from peer import Peer
from peer_reduce import cub

from uvkbench.kernels.quantized_matvec import BLOCK, BLOCK_BYTES, LAYERED_SHAPES

PEERS = [
    Peer(
        "quantized_matvec",
        {"quant": quant, "n": n, "k": k, "layers": layers},
        "CUB Sum of as many bytes",
        partial(cub, layers * n * k // BLOCK * size // 4),
    )
    for quant, size in BLOCK_BYTES.items()
    for n, k, layers in LAYERED_SHAPES
]
