"""A matrix times the transpose of another, `a @ b.T`, as f32 or for i8 as i32. Both run along k in memory."""

from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Array, Capabilities, Kernel, dtype_name, family, random_array
from uvkbench.kernels.common import product, product_choice, product_tiling
from uvkbench.kernels.common.product_launch import checked_splits

DTYPES = ("f32", "f16", "i8")
VARIANTS = product_tiling.VARIANTS


def _fastest(capabilities: Capabilities, a: npt.ArrayLike, b: npt.ArrayLike, **_: Any) -> list[dict[str, Any]]:
    (m, k), dtype = np.shape(a), dtype_name(np.asarray(a).dtype)
    sizes = (m, np.shape(b)[0], k)
    choices = product_choice.fastest(capabilities, dtype, product.ACCUMULATORS[dtype][0], sizes, transposed=True)
    return [choice.axes for choice in choices]


@family(prefers=_fastest)
def kernel(
    a: npt.ArrayLike,
    b: npt.ArrayLike,
    variant: str = "tiled",
    local_size: int = 256,
    tile_m: int = 64,
    tile_n: int = 64,
    tile_k: int | None = None,
    stages: int = 1,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
    teams: int | None = None,
    splits: int | None = None,
) -> Kernel:
    """Multiply `a` (m × k) by the transpose of `b` (n × k). If `m`, `n` or `k` is given, it must agree with the arrays.

    `coopmat` and `packed` need `capabilities`. docs/benchmarks/matmul.md explains the other axes.
    """
    left, right = product.checked_operands(a, b, DTYPES, k_axis=1)
    product.require_sizes(m=(m, len(left)), n=(n, len(right)), k=(k, left.shape[1]))
    tile = (tile_m, tile_n, tile_k)
    dtype = dtype_name(left.dtype)
    accumulator = product.checked_accumulator(dtype, None)
    tiling = product_tiling.plan(
        variant, dtype, accumulator, local_size, tile, stages, capabilities, subgroup_size, teams
    )
    return product.Product(tiling, accumulator, transposed=True, splits=checked_splits(splits, tiling)).kernel(
        left, right
    )


def operands(m: int, n: int, k: int, dtype: str = "i8") -> tuple[Array, Array]:
    return random_array((m, k), dtype, seed=1), random_array((n, k), dtype, seed=2)
