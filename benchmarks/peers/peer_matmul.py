"""cuBLAS through torch.mm and torch._int_mm."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, on_card

from uvkbench.kernels import matmul
from uvkbench.model.arrays import Array

SIDE = 4096
CUBE = {"m": SIDE, "n": SIDE, "k": SIDE}
# Enough of the result to show a wrong layout or a lower precision.
_CHECKED_ROWS = 64


def cublas(a: Array, b: Array, transposed: bool = False) -> Launch:
    # Partial sums of f16 stay in f32, as ours do. The result is f16, half the bytes of ours.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    multiply = torch._int_mm if a.dtype == np.int8 else torch.mm
    left, right = on_card(a), on_card(b).T if transposed else on_card(b)
    result = multiply(left, right)
    expected = a[:_CHECKED_ROWS].astype(np.float64) @ (b.T if transposed else b).astype(np.float64)
    rtol, atol = {"int8": (0, 0), "float16": (2**-10, 2e-3), "float32": (0, 2e-3)}[a.dtype.name]
    np.testing.assert_allclose(result[:_CHECKED_ROWS].cpu(), expected, rtol, atol)
    return partial(multiply, left, right, out=result)


def _peer(dtype: str) -> Peer:
    return Peer("matmul", {"dtype": dtype, **CUBE}, "cuBLAS", lambda: cublas(*matmul.operands(SIDE, SIDE, SIDE, dtype)))


PEERS = [_peer(dtype) for dtype in ("f32", "f16", "i8")]
