"""CUB's DeviceRadixSort, which like ours leaves its input as it was."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card
from shapes import Problem, inputs

_SIGN = -(2**31)


def cub(problem: Problem) -> Launch:
    arrays = [on_card(array) for array in inputs("sort", problem)[0]]
    results = [torch.empty_like(array) for array in arrays]
    tensors = [tensor for pair in zip(arrays, results, strict=True) for tensor in pair]
    launch = cub_call("cub_sort", f"sort_{problem['payload']}_u32", *tensors, n=problem["n"])
    # PyTorch holds the words as signed.
    order = torch.argsort(arrays[0] ^ _SIGN, stable=True)
    for array, result in zip(arrays, results, strict=True):
        np.testing.assert_(torch.equal(result, array[order]), "CUB's order is wrong")
    return launch


def peer_for(dtype: str, payload: str, n: int, distinct: int | None = None) -> Peer:
    problem: Problem = {"dtype": dtype, "payload": payload, "n": n, **({"distinct": distinct} if distinct else {})}
    return Peer("sort", problem, "CUB RadixSort", partial(cub, problem))


PEERS = [peer_for("u32", payload, 2**k) for k in (20, 24, 26, 28) for payload in ("keys", "pairs")]
