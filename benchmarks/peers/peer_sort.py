"""CUB's DeviceRadixSort, which like ours leaves its input as it was."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

from uvkbench import random_array

_SIGN = -(2**31)


def cub(n: int, payload: str) -> Launch:
    arrays = [on_card(random_array(n, "u32", seed)) for seed in range(1 if payload == "keys" else 2)]
    results = [torch.empty_like(array) for array in arrays]
    tensors = [tensor for pair in zip(arrays, results, strict=True) for tensor in pair]
    launch = cub_call("cub_sort", f"sort_{payload}_u32", *tensors, n=n)
    # PyTorch holds the words as signed.
    order = torch.argsort(arrays[0] ^ _SIGN, stable=True)
    for array, result in zip(arrays, results, strict=True):
        np.testing.assert_(torch.equal(result, array[order]), "CUB's order is wrong")
    return launch


PEERS = [
    Peer("sort", {"dtype": "u32", "payload": payload, "n": 2**k}, "CUB RadixSort", partial(cub, 2**k, payload))
    for k in (20, 24, 26, 28)
    for payload in ("keys", "pairs")
]
