"""torch.topk, which breaks ties as it likes."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, on_card

from uvkbench import random_array
from uvkbench.kernels import topk
from uvkbench.kernels.common.rows import MODEL_SHAPES


def pytorch(rows: int, n: int, k: int) -> Launch:
    x = random_array((rows, n))
    launch = partial(torch.topk, on_card(x), k)
    np.testing.assert_array_equal(launch().values.cpu(), np.take_along_axis(x, topk.reference(x, k), axis=1))
    return launch


def peer_for(dtype: str, rows: int, n: int, k: int) -> Peer:
    return Peer("topk", {"dtype": dtype, "rows": rows, "n": n, "k": k}, "torch.topk", partial(pytorch, rows, n, k))


PEERS = [*(peer_for("f32", *shape, 40) for shape in MODEL_SHAPES), peer_for("f32", *MODEL_SHAPES[0], 256)]
