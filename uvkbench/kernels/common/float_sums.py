"""How float sums are checked: a float64 reference with a bound that holds for any data, and exact inputs."""

import math

import numpy as np

from uvkbench import Array, Expected, Unsupported, ceil_div, per_problem, random_array
from uvkbench.kernels.common.parts import in_parts

_F32 = np.finfo(np.float32)
_LARGEST_EXACT_COUNT = 2**24
_CHUNK = 1 << 18


def expected_sum(array: Array, depth: int) -> Expected:
    """For a sum in which no element passes through more than `depth` additions."""
    total, magnitude = _totals(array)
    return _bounded(np.array([total]), np.array([magnitude]), np.array([array.size]), depth)


def expected_running_sums(array: Array, depth: int) -> Expected:
    """Likewise for every prefix. The depth is rounded up to a power of two, so that a sweep shares its bounds."""
    return _bounded_running_sums(array, 1 << (depth - 1).bit_length())


@per_problem
def sparse_ones(n: int) -> Array:
    """Ones at a fixed spacing back from the last element, few enough for every order of addition to be exact.

    The bound grows with the array until it would hide a lost workgroup. On this input, one lost 1 shows.
    """
    array = np.zeros(n, np.float32)
    array[:: -(ceil_div(n, _LARGEST_EXACT_COUNT) | 1)] = 1
    return array


@per_problem
def whole_floats(n: int) -> Array:
    """From -8 to 7: sums of a few tiles are exact, and unlike ones they show an element that is out of place."""
    return (random_array(n, "i8") // 16).astype(np.float32)


def _bounded(sums: Array, magnitudes: Array, counts: Array, depth: int) -> Expected:
    # Vulkan lets an addition round towards zero, which costs a whole epsilon, and flush denormals.
    growth = math.expm1(min(depth, int(counts[-1])) * float(_F32.eps))
    error = growth * magnitudes + 2 * float(_F32.tiny) * counts
    if magnitudes[-1] + error[-1] > float(_F32.max):
        raise Unsupported("some orders of addition would overflow on this input, so there is no one answer to check")
    return Expected(sums, error)


def _finite_magnitudes(array: Array) -> Array:
    magnitudes: Array = np.abs(array)
    magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


@per_problem
def _totals(array: Array) -> tuple[float, float]:
    @np.errstate(invalid="ignore")
    def totals(part: slice) -> tuple[float, float]:
        return float(array[part].sum(dtype=np.float64)), float(_finite_magnitudes(array[part]).sum(dtype=np.float64))

    sums, magnitudes = zip(*in_parts(totals, array.size, _CHUNK), strict=True)
    return sum(sums), sum(magnitudes)


@per_problem
def _running_totals(array: Array) -> tuple[Array, Array]:
    with np.errstate(invalid="ignore"):
        return np.cumsum(array, dtype=np.float64), np.cumsum(_finite_magnitudes(array), dtype=np.float64)


@per_problem
def _bounded_running_sums(array: Array, depth: int) -> Expected:
    return _bounded(*_running_totals(array), np.arange(1, array.size + 1), depth)
