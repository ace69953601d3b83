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


def peer_for(dtype: str, data: str, n: int) -> Peer:
    return Peer("histogram", {"dtype": dtype, "data": data, "n": n}, "CUB HistogramEven", partial(cub, n, data))


PEERS = [peer_for("u8", data, 2**k) for data in ("uniform", "one_bin") for k in (20, 24, 26, 28)]
