"""How float sums are checked: a float64 reference with a bound that holds for any data, and exact inputs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uvkbench import Array, Expected, Unsupported, ceil_div, per_problem, random_array, to_dtype
from uvkbench.kernels.common.parts import in_parts

_F32 = np.finfo(np.float32)
_LARGEST_EXACT_COUNT = 2**24
_CHUNK = 1 << 18


class ProductSums(NamedTuple):
    """Reference sums of products, in f64.

    For each of the `values`, `magnitudes` has the sum of the absolute values of its finite terms, and `flushed` has the
    most that it changes if a device flushes subnormal operands to zero.
    """

    values: Array
    magnitudes: Array
    flushed: Array | float

    def expected(self, rounding: Array | float, terms: int, accumulator: str) -> Expected:
        """A sum may be off by `rounding`, and each of its products and additions may be flushed if it is subnormal."""
        limits = np.finfo(to_dtype(accumulator))
        error = np.add(rounding, self.flushed)
        error += 2 * terms * float(limits.tiny)
        _require_no_overflow(self.values, self.magnitudes, error, float(limits.max))
        return Expected(self.values, error)


@np.errstate(invalid="ignore")
def product_sums(multiply: Callable[[Array, Array], Array], a: Array, b: Array, flushed_below: float) -> ProductSums:
    """`multiply` sums products of a's elements with b's in f64. Operands under `flushed_below` may count as zeros."""
    values, sizes = multiply(a, b), (finite_magnitudes(a), finite_magnitudes(b))
    magnitudes = multiply(*sizes)
    small_a, small_b = ((size > 0) & (size < flushed_below) for size in sizes)
    if not (small_a.any() or small_b.any()):
        return ProductSums(values, magnitudes, 0.0)
    infinite = np.isinf(values)
    if infinite.any() and (multiply(small_a, np.isinf(b)) + multiply(np.isinf(a), small_b))[infinite].any():
        raise Unsupported(
            "a subnormal operand meets an infinity, which gives NaN only on a device that flushes subnormals, "
            "so there is no one answer to check"
        )
    flushed = multiply(sizes[0] * ~small_a, sizes[1] * ~small_b)
    flushed -= magnitudes
    return ProductSums(values, magnitudes, np.abs(flushed, out=flushed))


def expected_sum(array: Array, depth: int) -> Expected:
    """Return the sum and its error bound, where no element passes through more than `depth` additions."""
    total, magnitude = _totals(array)
    return _bounded(np.array([total]), np.array([magnitude]), np.array([array.size]), depth)


def expected_running_sums(array: Array, depth: int) -> Expected:
    """Return every prefix sum and its error bound. `depth` is rounded up to a power of two, so cases share bounds."""
    return _bounded_running_sums(array, 1 << (depth - 1).bit_length())


@per_problem
def sparse_ones(n: int) -> Array:
    """Return zeros with ones at a fixed spacing, few enough for every order of addition to be exact.

    The error bound on random data grows with the array until it would hide a lost workgroup. On this input a single
    lost 1 shows.
    """
    array = np.zeros(n, np.float32)
    array[:: -(ceil_div(n, _LARGEST_EXACT_COUNT) | 1)] = 1
    return array


@per_problem
def whole_floats(n: int) -> Array:
    """Return whole numbers from -8 to 7. Their sums are exact, and unlike ones they show a misplaced element."""
    return (random_array(n, "i8") // 16).astype(np.float32)


def _bounded(sums: Array, magnitudes: Array, counts: Array, depth: int) -> Expected:
    # Vulkan lets an addition round towards zero, which costs a whole epsilon, and flush denormals.
    growth = math.expm1(min(depth, int(counts[-1])) * float(_F32.eps))
    error = growth * magnitudes + 2 * float(_F32.tiny) * counts
    _require_no_overflow(sums, magnitudes, error, float(_F32.max))
    return Expected(sums, error)


def _require_no_overflow(sums: Array, magnitudes: Array, error: Array | float, largest: float) -> None:
    if magnitudes.max() + np.max(error) <= largest:
        return
    # A partial sum goes furthest by taking all the terms of one sign first. A NaN stays one whatever overflows.
    furthest = (magnitudes + np.minimum(np.abs(sums), magnitudes)) / 2
    if (furthest + error > largest).any():
        raise Unsupported("some orders of addition would overflow on this input, so there is no one answer to check")


def finite_magnitudes(array: Array) -> Array:
    """Absolute values, with zeros for infinities and NaNs."""
    magnitudes: Array = np.abs(array)
    magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


@per_problem
def _totals(array: Array) -> tuple[float, float]:
    @np.errstate(invalid="ignore")
    def totals(part: slice) -> tuple[float, float]:
        return float(array[part].sum(dtype=np.float64)), float(finite_magnitudes(array[part]).sum(dtype=np.float64))

    sums, magnitudes = zip(*in_parts(totals, array.size, _CHUNK), strict=True)
    return sum(sums), sum(magnitudes)


@per_problem
def _running_totals(array: Array) -> tuple[Array, Array]:
    with np.errstate(invalid="ignore"):
        return np.cumsum(array, dtype=np.float64), np.cumsum(finite_magnitudes(array), dtype=np.float64)


@per_problem
def _bounded_running_sums(array: Array, depth: int) -> Expected:
    return _bounded(*_running_totals(array), np.arange(1, array.size + 1), depth)
