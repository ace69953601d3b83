"""cuBLAS through PyTorch, with b transposed in place."""

from peer import Peer
from peer_matmul import SIDE, cublas
from shapes import Problem

from uvkbench.kernels import mmt


def peer_for(dtype: str, m: int, n: int, k: int) -> Peer:
    problem: Problem = {"dtype": dtype, "m": m, "n": n, "k": k}
    return Peer("mmt", problem, "cuBLAS", lambda: cublas(*mmt.operands(m, n, k, dtype), transposed=True))


PEERS = [peer_for("i8", SIDE, SIDE, SIDE)]
