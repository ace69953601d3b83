"""CUB's DeviceReduce::ArgMax and torch.argmax."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card
from shapes import Problem

from uvkbench import random_array


def cub(n: int) -> Launch:
    x = random_array(n)
    value, index = torch.empty(1, device="cuda"), torch.empty(1, dtype=torch.int64, device="cuda")
    launch = cub_call("cub_argmax", "argmax_f32", on_card(x), value, index, n=n)
    np.testing.assert_equal(index.item(), x.argmax())
    return launch


def pytorch(rows: int, n: int, dtype: str) -> Launch:
    x = random_array((rows, n), dtype)
    launch = partial(torch.argmax, on_card(x), dim=-1)
    np.testing.assert_array_equal(launch().cpu(), x.argmax(axis=-1))
    return launch


def peer_for(dtype: str, rows: int, n: int, by_cub: bool = True) -> Peer:
    """CUB is the faster on one array of f32."""
    problem: Problem = {"dtype": dtype, "rows": rows, "n": n}
    if by_cub and (dtype, rows) == ("f32", 1):
        return Peer("argmax", problem, "CUB ArgMax", partial(cub, n))
    return Peer("argmax", problem, "torch.argmax", partial(pytorch, rows, n, dtype))


PEERS = [
    *(peer_for("f32", 1, 2**k, by_cub) for k in (10, 12, 16, 20, 24, 26, 28) for by_cub in (True, False)),
    *(peer_for(dtype, rows, 151_936, by_cub=False) for dtype in ("f32", "f16") for rows in (1, 32, 256)),
]
