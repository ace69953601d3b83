"""torch.nn.functional.rms_norm."""

from functools import partial

import torch
from peer import Launch, Peer, on_card

from uvkbench import random_array
from uvkbench.kernels import rms_norm
from uvkbench.kernels.common.rows import MODEL_SHAPES

_EPS = 1e-6


def pytorch(rows: int, n: int, dtype: str) -> Launch:
    x, weight = random_array((rows, n), dtype), random_array(n, dtype, seed=1)
    launch = partial(torch.nn.functional.rms_norm, on_card(x), (n,), on_card(weight), _EPS)
    rtol, atol = (1e-4, 0) if dtype == "f32" else (2**-9, 2**-23)
    torch.testing.assert_close(launch().float(), on_card(rms_norm.reference(x, weight, _EPS)), rtol=rtol, atol=atol)
    return launch


def peer_for(dtype: str, rows: int, n: int) -> Peer:
    return Peer("rms_norm", {"dtype": dtype, "rows": rows, "n": n}, "torch rms_norm", partial(pytorch, rows, n, dtype))


PEERS = [peer_for(dtype, rows, n) for dtype in rms_norm.DTYPES for rows, n in MODEL_SHAPES]
