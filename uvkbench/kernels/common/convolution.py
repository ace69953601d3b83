"""What conv2d and depthwise_conv2d share: the problem, its reference and error bound, and the launch."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from uvkbench import (
    Array,
    Dispatch,
    Expected,
    IllegalAxis,
    Kernel,
    Output,
    Unsupported,
    checked_input,
    dtype_name,
    per_problem,
    random_array,
    require_choice,
    require_positive,
    to_dtype,
)
from uvkbench.kernels.common.float_sums import finite_magnitudes, product_sums
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.product import signs

DTYPES = ("f32", "f16")

Stride = int | Sequence[int]

_REFERENCE_CHUNK = 1 << 20
# The least magnitude that rounds to an infinity.
_F16_OVERFLOW = 65520.0


def operands(shape: Sequence[int], filter_shape: Sequence[int], dtype: str) -> tuple[Array, Array]:
    """Return random NHWC images and filters.

    A window that does not fit is `Unsupported` and not an error, since a sweep may cross sizes that have no output.
    """
    if filter_shape[0] > shape[1] or filter_shape[1] > shape[2]:
        raise Unsupported("the window is larger than the image")
    return random_array(shape, dtype), random_array(filter_shape, dtype, seed=1)


@dataclass(frozen=True)
class Convolution:
    """`x` is [N]HWC. `filters` is HWIO, or HWO when each output channel reads one input channel."""

    x: Array
    filters: Array
    stride: tuple[int, int]
    accumulator: str
    # Whether no sum of these operands is rounded.
    exact: bool = False

    @classmethod
    def checked(cls, x: npt.ArrayLike, filters: Array, stride: Stride, accumulator: str) -> "Convolution":
        images = checked_input(x, DTYPES, dimensions=(3, 4))
        if images.dtype != filters.dtype:
            raise ValueError(f"the input holds {images.dtype} and the filters {filters.dtype}; they must agree")
        require_choice("accumulator", accumulator, DTYPES)
        if accumulator == "f16" and images.dtype != np.float16:
            raise Unsupported("only f16 is summed in f16: use dtype=f16, or accumulator=f32")
        steps = tuple(stride) if isinstance(stride, tuple | list) else (stride, stride)
        if len(steps) != 2:
            raise ValueError(f"stride is one number or two, not {stride!r}")
        for step in steps:
            require_positive(stride=step)
        height, width = images.shape[-3:-1]
        if filters.shape[0] > height or filters.shape[1] > width:
            raise IllegalAxis(
                "a window of {}×{} does not fit in {}×{} pixels".format(*filters.shape[:2], height, width)
            )
        # A longer stride gives the same single output, and may not fit in a shader's constant.
        return cls(images, filters, (int(min(steps[0], height)), int(min(steps[1], width))), accumulator)

    @property
    def images(self) -> int:
        return math.prod(self.x.shape[:-3])

    @property
    def window(self) -> tuple[int, int]:
        return self.filters.shape[0], self.filters.shape[1]

    @property
    def channels(self) -> int:
        return int(self.x.shape[-1])

    @property
    def out_channels(self) -> int:
        return int(self.filters.shape[-1])

    @property
    def out_size(self) -> tuple[int, int]:
        sides = zip(self.x.shape[-3:-1], self.window, self.stride, strict=True)
        height, width = ((side - window) // stride + 1 for side, window, stride in sides)
        return height, width

    @property
    def pixels(self) -> int:
        """The number of output pixels in all the images together."""
        return self.images * math.prod(self.out_size)

    @property
    def image_sizes(self) -> list[int]:
        """The number of images and the sides of the input and output, as the shaders' push constants take them."""
        return [self.images, *self.x.shape[-3:-1], *self.out_size]

    @property
    def terms(self) -> int:
        """The number of products that are summed for each output."""
        return self.filters.size // self.out_channels

    def reference(self, roundings: float | None = None) -> Expected:
        """Return the expected outputs and their error bounds.

        By default an output may be off by what a plain loop over its own products could round away. A method that mixes
        neighbouring outputs passes `roundings`, and may be off by that many roundings of the largest possible sum.
        """
        if self.exact:
            return Expected(_convolved(self.x, self.filters, self.stride))
        if self.accumulator == "f16":
            # In half precision the worst case would pass anything, so errors are taken to add up as a random walk.
            roundings = math.sqrt(self.terms)
        return _bounded(self.x, self.filters, self.stride, self.accumulator, roundings)

    def ragged(self, tile_height: int, tile_width: int) -> "Convolution":
        """Random filters of the same shape on two small images, whose outputs end part of the way into a tile."""
        sides = zip((tile_height + 1, 2 * tile_width + 1), self.window, self.stride, strict=True)
        # A long stride leaves fewer outputs, and the images small.
        height, width = ((outputs - 1) * min(stride, 8) + window for outputs, window, stride in sides)
        x = random_array((2, height, width, self.channels), self.x.dtype, seed=2)
        filters = random_array(self.filters.shape, self.x.dtype, seed=1)
        small = replace(self, x=x, filters=filters)
        return small if self.accumulator == "f32" else small.of_signs()

    def of_signs(self) -> "Convolution":
        """The same problem on ±1, whose sums are exact. The bound for f16 or long sums could hide a lost product."""
        return replace(self, x=signs(self.x), filters=signs(self.filters), exact=True)

    def launch(
        self,
        shader: str,
        groups: int,
        local_size: int,
        constants: Mapping[str, int],
        trips: int,
        roundings: float | None = None,
    ) -> Kernel:
        output = self.output(roundings)
        sizes = (self.channels, self.out_channels, *self.window, *self.stride)
        names = ("CHANNELS", "OUT_CHANNELS", "WINDOW_Y", "WINDOW_X", "STRIDE_Y", "STRIDE_X")
        dispatch = Dispatch(
            shader,
            [self.x, self.filters, output],
            groups=spread(groups),
            local_size=local_size,
            constants={**dict(zip(names, sizes, strict=True)), **constants},
            push=self.image_sizes,
            defines={f"ELEMENT_{dtype_name(self.x.dtype)}": 1, f"SUM_{self.accumulator}": 1},
            loop_iterations=trips,
        )
        return self.kernel([dispatch], output)

    def output(self, roundings: float | None = None) -> Output:
        shape, rtol = (*self.x.shape[:-3], *self.out_size, self.out_channels), float(np.finfo(self.x.dtype).eps)
        return Output(shape, self.x.dtype, reference=lambda: self.reference(roundings), rtol=rtol)

    def kernel(self, steps: Sequence[Dispatch], output: Output) -> Kernel:
        return Kernel(
            *steps,
            bytes_moved=self._pixels_read() * self.channels * self.x.itemsize + self.filters.nbytes + output.nbytes,
            operations=2 * self.terms * self.pixels * self.out_channels,
            problem={
                "dtype": dtype_name(self.x.dtype),
                "batch": self.images,
                **dict(zip(("height", "width", "channels"), self.x.shape[-3:], strict=True)),
                "out_channels": self.out_channels,
                "window": self.window[0] if len(set(self.window)) == 1 else "{}x{}".format(*self.window),
            },
        )

    def _pixels_read(self) -> int:
        """Count the input pixels that some window covers. A stride can step over pixels, or stop short of the edge."""
        sides = zip(self.out_size, self.window, self.stride, strict=True)
        return self.images * math.prod((count - 1) * min(stride, window) + window for count, window, stride in sides)


@per_problem
def _bounded(x: Array, filters: Array, stride: tuple[int, int], accumulator: str, roundings: float | None) -> Expected:
    stored, terms = np.finfo(x.dtype), filters.size // filters.shape[-1]
    # A device may flush subnormal operands and results to zero.
    sums = product_sums(functools.partial(_convolved, stride=stride), x, filters, flushed_below=float(stored.tiny))
    eps = float(np.finfo(to_dtype(accumulator)).eps)
    rounding = (terms + 1) * eps * sums.magnitudes if roundings is None else roundings * eps * _largest_sum(x, filters)
    rounding += float(stored.tiny)
    expected = sums.expected(rounding, terms, accumulator)
    if x.itemsize == 2 and sums.magnitudes.max() + np.max(expected.error) >= _F16_OVERFLOW:
        return _on_either_side_of_overflow(sums.values, np.asarray(expected.error))
    return expected


def _on_either_side_of_overflow(values: Array, error: Array) -> Expected:
    """Move each sum that is within its error of overflowing f16 onto that limit, where both outcomes pass the check."""
    shortfall = _F16_OVERFLOW - np.abs(values)
    near = (shortfall > 0) & (shortfall <= error)
    return Expected(np.where(near, np.copysign(_F16_OVERFLOW, values), values), error + np.where(near, shortfall, 0))


def _convolved(x: Array, filters: Array, stride: tuple[int, int]) -> Array:
    """Convolve in f64, a few rows at a time."""
    weights = filters.astype(np.float64)
    images = x.reshape(-1, *x.shape[-3:])
    windows = sliding_window_view(images, filters.shape[:2], axis=(1, 2))[:, :: stride[0], :: stride[1]]
    # Image, row, column, window row, window column, channel.
    windows = np.moveaxis(windows, 3, -1)
    values = np.empty((*windows.shape[:3], filters.shape[-1]))
    rows = max(1, _REFERENCE_CHUNK // max(windows[0, 0].size, values[0, 0].size))
    for image in range(len(images)):
        for row in range(0, values.shape[1], rows):
            part = windows[image, row : row + rows].astype(np.float64, order="C")
            if filters.ndim == 4:
                values[image, row : row + rows] = np.tensordot(part, weights, axes=3)
            else:
                sums = np.einsum("yxijc,ijcm->yxcm", part, weights.reshape(*part.shape[2:], -1))
                values[image, row : row + rows] = sums.reshape(*part.shape[:2], -1)
    return values


def _largest_sum(x: Array, filters: Array) -> float:
    magnitudes = finite_magnitudes(filters).reshape(-1, filters.shape[-1])
    return float(finite_magnitudes(x).max()) * float(magnitudes.sum(axis=0, dtype=np.float64).max())
