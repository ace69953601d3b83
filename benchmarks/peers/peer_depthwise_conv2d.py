"""torch.nn.functional.conv2d with one group per channel."""

from torch_convolution import convolution_peer

PEERS = [
    convolution_peer("depthwise_conv2d", "f32", 258, (3, 3, 128), stride=1),
    convolution_peer("depthwise_conv2d", "f32", 258, (3, 3, 128), stride=2),
    convolution_peer("depthwise_conv2d", "f16", 258, (3, 3, 128), stride=1),
]
