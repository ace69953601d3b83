"""PyTorch's convolution at its best: cuDNN's fastest algorithm, in the faster of the two memory layouts."""

from functools import partial

import numpy as np
import torch
from peer import Launch, Peer, median_us, on_card

from uvkbench.kernels.common.convolution import Convolution, operands

# Wide enough for Winograd's and FFT's rounding, and too narrow for TF32's.
_TOLERANCES = {"f32": 5e-4, "f16": 3e-2}
# Beyond this many products in an output, the tolerances grow with the root of their number, as the outputs do.
_FEW_TERMS = 144


def _prepare(dtype: str, side: int, filter_shape: tuple[int, ...], stride: int) -> Launch:
    torch.backends.cudnn.benchmark = True
    channels = filter_shape[2]
    x, filters = operands((1, side, side, channels), filter_shape, dtype)
    problem = Convolution.checked(x, filters, stride, "f32")
    expected = np.asarray(problem.reference().values)
    tolerance = _TOLERANCES[dtype] * max(1, problem.terms / _FEW_TERMS) ** 0.5
    images = on_card(x).permute(0, 3, 1, 2)
    weights = on_card(filters.reshape(*filter_shape[:2], -1, filter_shape[-1])).permute(3, 2, 0, 1)
    launches = []
    for layout in (torch.channels_last, torch.contiguous_format):
        tensors = [tensor.clone(memory_format=layout) for tensor in (images, weights)]
        launch = partial(torch.nn.functional.conv2d, *tensors, stride=stride, groups=channels // weights.shape[1])
        difference = launch().permute(0, 2, 3, 1) - on_card(expected)
        np.testing.assert_array_less(difference.abs().max().item(), tolerance)
        launches.append(launch)
    return min(launches, key=median_us)


def convolution_peer(benchmark: str, dtype: str, side: int, filter_shape: tuple[int, ...], stride: int) -> Peer:
    """`filter_shape` is HWIO, or HWC for a depthwise convolution."""
    sizes = dict(zip(("window", "channels", "out_channels"), filter_shape[1:], strict=False))
    problem = {"batch": 1, "height": side, "width": side, **sizes, "stride": stride}
    prepare = partial(_prepare, dtype, side, filter_shape, stride)
    return Peer(benchmark, {"dtype": dtype, "accumulator": "f32", **problem}, "torch conv2d", prepare)
