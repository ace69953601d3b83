"""A matrix of i8 times the transpose of another, `a @ b.T`, as i32. Both operands run along k in memory."""

import numpy.typing as npt

from uvkbench import Array, Capabilities, Kernel, family, random_array
from uvkbench.kernels.common import preferences, product, product_tiling

VARIANTS = tuple(product_tiling.VARIANTS)


@family(prefers=preferences.for_mmt)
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
) -> Kernel:
    """a is m × k and b is n × k; sizes that are given must agree. `coopmat` and `packed` need `capabilities`."""
    left, right = product.checked_operands(a, b, ("i8",), k_axis=1)
    product.require_sizes(m=(m, len(left)), n=(n, len(right)), k=(k, left.shape[1]))
    tile = (tile_m, tile_n, tile_k)
    tiling = product_tiling.plan(variant, "i8", "i32", local_size, tile, stages, capabilities, subgroup_size)
    return product.Product(tiling, "i32", transposed=True).kernel(left, right)


def operands(m: int, n: int, k: int) -> tuple[Array, Array]:
    return random_array((m, k), "i8", seed=1), random_array((n, k), "i8", seed=2)
