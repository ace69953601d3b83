"""CUB's DeviceScan::InclusiveSum."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

from uvkbench import random_array


def cub(n: int) -> Launch:
    x = on_card(random_array(n, "u32"))
    sums = torch.empty_like(x)
    launch = cub_call("cub_scan", "inclusive_sum_u32", x, sums, n=n)
    steps = torch.diff(sums, prepend=torch.zeros_like(x[:1]))
    np.testing.assert_(torch.equal(steps, x), "CUB's running sums are wrong")
    return launch


def peer_for(dtype: str, n: int) -> Peer:
    return Peer("scan", {"dtype": dtype, "n": n}, "CUB InclusiveSum", partial(cub, n))


PEERS = [peer_for("u32", 2**k) for k in (20, 24, 26, 28)]
