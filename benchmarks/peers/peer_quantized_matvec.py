"""CUDA's libraries do not read ggml's blocks. CUB's Sum over as many bytes shows how fast they can be read at all."""

from functools import partial

from peer import Peer
from peer_reduce import cub
from shapes import Problem

from uvkbench.kernels.quantized_matvec import BLOCK, BLOCK_BYTES, LAYERED_SHAPES


def peer_for(quant: str, n: int, k: int, layers: int) -> Peer:
    problem: Problem = {"quant": quant, "n": n, "k": k, "layers": layers}
    words = layers * n * k // BLOCK * BLOCK_BYTES[quant] // 4
    return Peer("quantized_matvec", problem, "CUB Sum of as many bytes", partial(cub, words))


PEERS = [peer_for(quant, *shape) for quant in BLOCK_BYTES for shape in LAYERED_SHAPES]
