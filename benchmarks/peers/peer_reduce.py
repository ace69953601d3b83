"""CUB's DeviceReduce::Sum."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

from uvkbench import random_array


def cub(n: int) -> Launch:
    x = random_array(n)
    total = torch.empty(1, device="cuda")
    launch = cub_call("cub_reduce", "sum_f32", on_card(x), total, n=n)
    # The sum of this data, and its rounding error, grow with the root of n.
    np.testing.assert_allclose(total.item(), x.sum(dtype=np.float64), rtol=0, atol=1e-5 * n**0.5)
    return launch


def peer_for(op: str, dtype: str, n: int) -> Peer:
    return Peer("reduce", {"op": op, "dtype": dtype, "n": n}, "CUB Sum", partial(cub, n))


PEERS = [peer_for("sum", "f32", 2**k) for k in (20, 24, 26, 28)]
