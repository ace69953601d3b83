"""cuBLAS through torch._int_mm, with b transposed in place."""

from peer import Peer
from peer_matmul import CUBE, SIDE, cublas

from uvkbench.kernels import mmt

PEERS = [Peer("mmt", CUBE, "cuBLAS", lambda: cublas(*mmt.operands(SIDE, SIDE, SIDE), transposed=True))]
