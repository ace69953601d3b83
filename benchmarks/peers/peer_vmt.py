"""cuBLAS through PyTorch: its matrix-vector product for f16, and for i8, which has none, its thinnest product."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, median_us, on_card

from uvkbench import random_array


def pytorch(n: int, k: int, dtype: str) -> Launch:
    vector, matrix = on_card(random_array(k, dtype, seed=1)), on_card(random_array((n, k), dtype))
    expected = (matrix.double() @ vector.double()).cpu()
    if dtype == "f16":
        launch = partial(torch.mv, matrix, vector)
        np.testing.assert_allclose(launch().cpu(), expected, rtol=2e-3, atol=0.1)
        return launch
    # torch._int_mm takes a multiple of 8 columns on the right, or over 16 rows on the left.
    on_right = partial(torch._int_mm, matrix, vector.repeat(8, 1).T)
    on_left = partial(torch._int_mm, vector.repeat(32, 1), matrix.T)
    np.testing.assert_array_equal(on_right()[:, 0].cpu(), expected)
    np.testing.assert_array_equal(on_left()[0].cpu(), expected)
    return min(on_right, on_left, key=median_us)


PEERS = [
    Peer("vmt", {"dtype": dtype, "n": side, "k": side}, name, partial(pytorch, side, side, dtype))
    for dtype, name, sides in (("i8", "torch._int_mm", (4096, 16384)), ("f16", "torch.mv", (4096, 8192)))
    for side in sides
]
