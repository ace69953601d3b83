"""Convolution by its definition, written independently of uvkbench's own reference."""

import numpy as np

from uvkbench import evaluate


def convolve(x, filters, stride):
    """The axes of `filters` are height, width, input channel and output channel."""
    stride_y, stride_x = np.broadcast_to(stride, 2)
    height, width = filters.shape[:2]
    tops, lefts = range(0, x.shape[-3] - height + 1, stride_y), range(0, x.shape[-2] - width + 1, stride_x)
    outputs = np.empty((*x.shape[:-3], len(tops), len(lefts), filters.shape[-1]))
    for row, top in enumerate(tops):
        for column, left in enumerate(lefts):
            window = x[..., top : top + height, left : left + width, :].astype(np.float64)
            outputs[..., row, column, :] = np.tensordot(window, filters.astype(np.float64), axes=3)
    return outputs


def whole_numbers(shape, dtype="float32", seed=0):
    """These are small enough for their convolutions to be exact, even in half precision."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def assert_exact(device, family, x, filters, dense_filters, stride=1, **axes):
    found = evaluate(device, family, x, filters, stride=stride, **axes)
    np.testing.assert_array_equal(found, convolve(x, dense_filters, stride).astype(x.dtype), strict=True)
