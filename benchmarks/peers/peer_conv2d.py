"""torch.nn.functional.conv2d, which calls cuDNN. In f16 that runs on the matrix units."""

from typing import Any

from peer import Peer
from torch_convolution import convolution_peer


def peer_for(dtype: str, height: int, window: int, channels: int, out_channels: int, stride: int, **_: Any) -> Peer:
    """For one square image."""
    return convolution_peer("conv2d", dtype, height, (window, window, channels, out_channels), stride)


PEERS = [
    convolution_peer("conv2d", "f32", 258, (3, 3, 16, 256), stride=1),
    convolution_peer("conv2d", "f32", 258, (3, 3, 16, 256), stride=2),
    convolution_peer("conv2d", "f16", 258, (3, 3, 16, 256), stride=1),
]
