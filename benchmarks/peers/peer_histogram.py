"""CUB's DeviceHistogram::HistogramEven."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

from uvkbench import random_array
from uvkbench.kernels import histogram


def cub(n: int, data: str) -> Launch:
    x = random_array(n, "u8")
    on_device = on_card(histogram.one_bin(x) if data == "one_bin" else x)
    counts = torch.empty(histogram.BINS, dtype=torch.int32, device="cuda")
    launch = cub_call("cub_histogram", "histogram_u8", on_device, counts, n=n)
    np.testing.assert_array_equal(counts.cpu(), torch.bincount(on_device, minlength=histogram.BINS).cpu())
    return launch


PEERS = [
    Peer("histogram", {"dtype": "u8", "data": data, "n": 2**k}, "CUB HistogramEven", partial(cub, 2**k, data))
    for data in ("uniform", "one_bin")
    for k in (20, 24, 26, 28)
]
