"""`weight * x / sqrt(mean(x²) + eps)` over an array, or over each of its rows."""

import numbers

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    IllegalAxis,
    Kernel,
    Output,
    Unsupported,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
)
from uvkbench.kernels.common.rows import by_rows
from uvkbench.kernels.common.scaled_rows import DTYPES, VARIANTS, ScaledRows

__all__ = ["DTYPES", "VARIANTS", "kernel", "reference"]

_F32 = np.finfo(np.float32)
# The mean, the root and two products.
_OTHER_ROUNDINGS = 8


@family
def kernel(
    x: npt.ArrayLike,
    weight: npt.ArrayLike,
    eps: float = 1e-6,
    variant: str = "subgroup",
    local_size: int = 128,
    loads: int = 8,
) -> Kernel:
    """A row of up to `loads` 16-byte vectors per invocation takes one dispatch, and a longer one two."""
    plan = ScaledRows("rms_norm/rows.comp", variant, local_size, loads)
    array, weights = checked_input(x, DTYPES, dimensions=(1, 2)), checked_input(weight, DTYPES)
    if weights.dtype != array.dtype:
        raise ValueError(f"x holds {array.dtype} and the weight {weights.dtype}; they must agree")
    if weights.size != array.shape[-1]:
        raise ValueError(f"a row has {array.shape[-1]:,} elements, and the weight {weights.size:,}")
    if not isinstance(eps, numbers.Real) or not 0 <= eps <= float(_F32.max):
        raise IllegalAxis(f"eps must be a finite number from 0 up, not {eps!r}")
    dtype = dtype_name(array.dtype)
    timed = _launch(array, weights, float(eps), plan)
    timed.edge_cases = lambda: [
        _launch(_planted(n, dtype), random_array(n, dtype, seed=1), 1e-3, plan) for n in plan.edge_lengths(array)
    ]
    return timed


def _launch(array: Array, weights: Array, eps: float, plan: ScaledRows) -> Kernel:
    stored = np.finfo(array.dtype)
    # The root halves the error of the sum. A device may flush a subnormal result to zero.
    rtol = (plan.depth(array) / 2 + _OTHER_ROUNDINGS) * float(_F32.eps) + float(stored.eps)
    normed = Output(
        array.shape,
        array.dtype,
        reference=lambda: reference(array, weights, eps),
        rtol=rtol,
        atol=float(stored.smallest_normal),
    )
    return plan.kernel(array, [weights], normed, eps)


@per_problem
def reference(array: Array, weights: Array, eps: float) -> Array:
    @np.errstate(invalid="ignore", divide="ignore")
    def normed(rows: Array) -> Array:
        values = rows.astype(np.float64)
        squares = np.square(values).sum(axis=1, keepdims=True)
        if np.any(np.isfinite(squares) & (squares > _F32.max)):
            raise Unsupported("a row's sum of squares overflows f32")
        return np.asarray(values / np.sqrt(squares / len(weights) + eps) * weights)

    return by_rows(normed, array, np.float32).reshape(array.shape)


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Rows in which one element at an end carries the sum, one whose squares overflow f16, and two that need eps."""
    rows = random_array((19, n), dtype).copy()
    for row in range(8):
        rows[row, -1] = rows[8 + row, 0] = 100
    rows[16] *= 1000
    rows[17] = np.copysign(0.01, rows[17])
    rows[18] = 0
    return rows
