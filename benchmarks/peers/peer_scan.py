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


PEERS = [Peer("scan", {"dtype": "u32", "n": 2**k}, "CUB InclusiveSum", partial(cub, 2**k)) for k in (20, 24, 26, 28)]
