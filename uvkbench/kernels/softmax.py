"""The softmax of an array, or of each of its rows."""

import numpy as np
import numpy.typing as npt

from uvkbench import Array, Kernel, Output, checked_input, dtype_name, family, per_problem, random_array
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.row_launch import for_scaled_rows
from uvkbench.kernels.common.rows import by_rows
from uvkbench.kernels.common.scaled_rows import DTYPES, ScaledRows

__all__ = ["DTYPES", "kernel", "reference"]

# Vulkan allows exp(x) an error of 3 + 2|x| units in the last place, and it underflows beyond 88. A result is a
# quotient of two, each of a rounded difference.
_EXP_ROUNDINGS = 2 * (3 + 3 * 88)
# Each merge of two summaries takes an exp, a product and a sum.
_ROUNDINGS_PER_ADDITION = 5


@family(prefers=Portable(for_scaled_rows, without_subgroups="shared"))
def kernel(
    x: npt.ArrayLike,
    variant: str = "subgroup",
    local_size: int = 128,
    loads: int = 8,
    team_size: int = 32,
    groups: int = 128,
) -> Kernel:
    """Compute the softmax of each row of `x`.

    An invocation holds up to `loads` 16-byte vectors, and `team` gives each row `team_size` invocations. Rows that one
    workgroup cannot hold are shared out so that there are about `groups` workgroups, or more.
    """
    plan = ScaledRows("softmax/rows.comp", variant, local_size, loads, team_size, groups)
    array = checked_input(x, DTYPES, dimensions=(1, 2))
    timed = _launch(array, plan)
    timed.edge_cases = lambda: [_launch(_planted(n, dtype_name(array.dtype)), plan) for n in plan.edge_lengths(array)]
    return timed


def _launch(array: Array, plan: ScaledRows) -> Kernel:
    single, stored = np.finfo(np.float32), np.finfo(array.dtype)
    rtol = (_EXP_ROUNDINGS + _ROUNDINGS_PER_ADDITION * plan.depth(array)) * float(single.eps) + float(stored.eps)
    atol = max(2 * float(single.smallest_normal), float(stored.smallest_subnormal))
    shares = Output(array.shape, array.dtype, reference=lambda: reference(array), rtol=rtol, atol=atol)
    return plan.kernel(array, [], shares)


@per_problem
def reference(array: Array) -> Array:
    @np.errstate(invalid="ignore")
    def softmax(rows: Array) -> Array:
        powers = np.exp(rows.astype(np.float64) - rows.max(axis=1, keepdims=True))
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))

    return by_rows(softmax, array, np.float32).reshape(array.shape)


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Rows in which one element at an end carries the sum, rows that overflow a plain exp, and masked ones."""
    rows = random_array((21, n), dtype).copy()
    for row in range(8):
        rows[row, -1] = rows[8 + row, 0] = 12
    rows[16] += 500
    rows[17] -= 500
    rows[18, n // 2] = 200
    rows[19, :-1] = rows[20, 1::2] = -np.inf
    return rows
