"""torch.softmax."""

from functools import partial

import torch
from peer import Launch, Peer, on_card

from uvkbench import random_array
from uvkbench.kernels import softmax
from uvkbench.kernels.common.rows import MODEL_SHAPES


def pytorch(rows: int, n: int, dtype: str) -> Launch:
    x = random_array((rows, n), dtype)
    launch = partial(torch.softmax, on_card(x), dim=-1)
    rtol, atol = (1e-4, 0) if dtype == "f32" else (2**-10, 2**-24)
    torch.testing.assert_close(launch().float(), on_card(softmax.reference(x)), rtol=rtol, atol=atol)
    return launch


def peer_for(dtype: str, rows: int, n: int) -> Peer:
    return Peer("softmax", {"dtype": dtype, "rows": rows, "n": n}, "torch.softmax", partial(pytorch, rows, n, dtype))


PEERS = [peer_for(dtype, rows, n) for dtype in softmax.DTYPES for rows, n in MODEL_SHAPES]
