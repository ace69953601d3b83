"""torch.nn.functional.conv2d, which calls cuDNN. In f16 that runs on the matrix units."""

from torch_convolution import convolution_peer

PEERS = [
    convolution_peer("conv2d", "f32", 258, (3, 3, 16, 256), stride=1),
    convolution_peer("conv2d", "f32", 258, (3, 3, 16, 256), stride=2),
    convolution_peer("conv2d", "f16", 258, (3, 3, 16, 256), stride=1),
]
