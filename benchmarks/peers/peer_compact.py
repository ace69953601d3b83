"""CUB's DeviceSelect::If with half of the elements kept."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, cub_call, on_card

from uvkbench import random_array


def cub(n: int) -> Launch:
    x = on_card(random_array(n))
    kept, count = torch.empty_like(x), torch.empty(1, dtype=torch.int32, device="cuda")
    launch = cub_call("cub_compact", "select_f32", x, kept, count, n=n)
    np.testing.assert_(torch.equal(kept[: int(count.item())], x[x > 0]), "CUB kept the wrong elements")
    return launch


def peer_for(dtype: str, n: int) -> Peer:
    return Peer("compact", {"dtype": dtype, "n": n}, "CUB Select", partial(cub, n))


PEERS = [peer_for("f32", 2**k) for k in (20, 24, 26, 28)]
