"""cuBLAS through torch.mm and torch._int_mm."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, on_card
from shapes import Problem

from uvkbench.kernels import matmul
from uvkbench.model.arrays import Array

SIDE = 4096
# Enough of the result to show a wrong layout or a lower precision.
_CHECKED_ROWS = 64
# torch._int_mm takes no fewer rows.
_FEWEST_INTEGER_ROWS = 17


def cublas(a: Array, b: Array, transposed: bool = False) -> Launch:
    """Like ours, the operands are padded to 16 bytes first. Without that cuBLAS would take a slower way."""
    # Partial sums of f16 stay in f32, as ours do. The result is f16, half the bytes of ours.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    multiply, fewest_rows = (torch._int_mm, _FEWEST_INTEGER_ROWS) if a.dtype == np.int8 else (torch.mm, 1)
    per_vector = 16 // a.itemsize
    a = np.pad(a, [(0, max(0, fewest_rows - len(a))), (0, -a.shape[1] % per_vector)])
    b = np.pad(b, [(0, -side % per_vector) for side in b.shape])
    left, right = on_card(a), on_card(b).T if transposed else on_card(b)
    result = multiply(left, right)
    expected = a[:_CHECKED_ROWS].astype(np.float64) @ (b.T if transposed else b).astype(np.float64)
    rtol, atol = {"int8": (0, 0), "float16": (2**-10, 2e-3), "float32": (0, 2e-3)}[a.dtype.name]
    np.testing.assert_allclose(result[:_CHECKED_ROWS].cpu(), expected, rtol, atol * max(1, a.shape[1] / SIDE))
    return partial(multiply, left, right, out=result)


def peer_for(dtype: str, m: int, n: int, k: int) -> Peer:
    problem: Problem = {"dtype": dtype, "m": m, "n": n, "k": k}
    return Peer("matmul", problem, "cuBLAS", lambda: cublas(*matmul.operands(m, n, k, dtype)))


PEERS = [peer_for(dtype, SIDE, SIDE, SIDE) for dtype in ("f32", "f16", "i8")]
