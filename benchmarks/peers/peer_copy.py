"""cudaMemcpy from device to device, which is what `Tensor.copy_` calls for contiguous tensors of one type."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, on_card

from uvkbench import random_array


def memcpy(n: int) -> Launch:
    source = on_card(random_array(n))
    target = torch.zeros_like(source)
    launch = partial(target.copy_, source)
    np.testing.assert_equal(torch.equal(launch(), source), True)
    return launch


PEERS = [
    Peer("copy", {"op": "copy", "dtype": "f32", "n": 2**k}, "cudaMemcpy", partial(memcpy, 2**k))
    for k in (16, 20, 24, 26, 28)
]
