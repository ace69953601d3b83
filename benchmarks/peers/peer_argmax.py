"""CUB's DeviceReduce::ArgMax and torch.argmax."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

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


def _peer(name: str, rows: int, n: int, dtype: str = "f32") -> Peer:
    prepare = partial(cub, n) if name == "CUB ArgMax" else partial(pytorch, rows, n, dtype)
    return Peer("argmax", {"dtype": dtype, "rows": rows, "n": n}, name, prepare)


PEERS = [
    *(_peer(name, 1, 2**k) for k in (10, 12, 16, 20, 24, 26, 28) for name in ("CUB ArgMax", "torch.argmax")),
    *(_peer("torch.argmax", rows, 151_936, dtype) for dtype in ("f32", "f16") for rows in (1, 32, 256)),
]
