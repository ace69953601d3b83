"""`weight * x / sqrt(mean(x²) + eps)` over an array, or over each of its rows."""

import math
import numbers

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    IllegalAxis,
    Kernel,
    Output,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.row_launch import for_scaled_rows
from uvkbench.kernels.common.rows import by_rows
from uvkbench.kernels.common.scaled_rows import DTYPES, ScaledRows

__all__ = ["DTYPES", "kernel", "reference"]

_F32 = np.finfo(np.float32)
# The roundings outside the sum: those of the mean, the root and two products.
_OTHER_ROUNDINGS = 8
# A row with a smaller mean square is measured in a small unit, which keeps its subnormals (rms_norm/extremes.glsl).
_LEAST_MEAN = 2.0**-106


@family(prefers=Portable(for_scaled_rows, without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    weight: npt.ArrayLike,
    eps: float = 1e-6,
    variant: str = "subgroup",
    local_size: int = 128,
    loads: int = 8,
    team_size: int = 32,
    groups: int = 128,
) -> Kernel:
    """Normalise each row of `x`, and multiply it by `weight`.

    An invocation holds up to `loads` 16-byte vectors, and `team` gives each row `team_size` invocations. Rows that one
    workgroup cannot hold are shared out so that there are about `groups` workgroups, or more.
    """
    array, weights = checked_input(x, DTYPES, dimensions=(1, 2)), checked_input(weight, DTYPES)
    plan = ScaledRows(
        "rms_norm/rows.comp", variant, local_size, loads, team_size, groups, mends=array.dtype == np.float32
    )
    if weights.dtype != array.dtype:
        raise ValueError(f"x holds {array.dtype} and the weight {weights.dtype}; they must agree")
    if weights.size != array.shape[-1]:
        raise ValueError(f"a row has {array.shape[-1]:,} elements, and the weight {weights.size:,}")
    if not isinstance(eps, numbers.Real) or not 0 <= eps <= float(_F32.max):
        raise IllegalAxis(f"eps must be a finite number from 0 up, not {eps!r}")
    dtype = dtype_name(array.dtype)
    timed = _launch(array, weights, float(eps), plan)
    lengths = plan.edge_lengths(array)
    # With an ordinary eps the rows of tiny values would all come out as zeros, so f32 also gets a negligible one.
    edges = [(n, 1e-3) for n in lengths] + [(lengths[0], 1e-50)] * (dtype == "f32")
    timed.edge_cases = lambda: [
        _launch(_planted(n, dtype), random_array(n, dtype, seed=1), edge_eps, plan) for n, edge_eps in edges
    ]
    return timed


def _launch(array: Array, weights: Array, eps: float, plan: ScaledRows) -> Kernel:
    stored = np.finfo(array.dtype)
    # The root halves the error of the sum.
    rtol = (plan.depth(array) / 2 + _OTHER_ROUNDINGS) * float(_F32.eps) + float(stored.eps)
    atol = float(stored.smallest_normal) + _flushed(weights, eps)
    normed = Output(array.shape, array.dtype, reference=lambda: reference(array, weights, eps), rtol=rtol, atol=atol)
    # However small eps is, a row of zeros gives zeros. For f32 the shader needs only its root to be normal.
    least_eps = float(_F32.tiny) ** (2 if array.dtype == np.float32 else 1)
    return plan.kernel(array, [weights], normed, eps and max(eps, least_eps))


def _flushed(weights: Array, eps: float) -> float:
    """What a result may lose where a device takes a subnormal element, quotient or weight for zero."""
    largest_weight = float(np.abs(weights).max(initial=0, where=np.isfinite(weights)))
    largest_scale = 1 / math.sqrt(max(eps, _LEAST_MEAN))
    return float(_F32.tiny) * (largest_weight * max(largest_scale, 1) + math.sqrt(weights.size))


@per_problem
def reference(array: Array, weights: Array, eps: float) -> Array:
    @np.errstate(all="ignore")
    def normed(rows: Array) -> Array:
        values = rows.astype(np.float64)
        squares = np.square(values).sum(axis=1, keepdims=True)
        return np.asarray(values / np.sqrt(squares / len(weights) + eps) * weights, np.float32)

    return by_rows(normed, array, np.float32).reshape(array.shape)


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Rows in which one element at an end carries the sum, two that need eps, and three with squares out of range."""
    rows = random_array((22, n), dtype).copy()
    for row in range(8):
        rows[row, -1] = rows[8 + row, 0] = 100
    rows[16] *= 1000
    rows[17] = np.copysign(0.01, rows[17])
    rows[18] = 0
    if dtype == "f32":
        rows[19] *= 1e20
        rows[20] *= 1e-24
        rows[21, n // 2] = 1e30
    return rows
