"""The product of two matrices, `a @ b`, as f32 for floats and as i32 for integers."""

from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Kernel,
    Unsupported,
    dtype_name,
    family,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common import product, product_choice, product_tiling
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.product_launch import checked_splits

DTYPES = tuple(product.ACCUMULATORS)
VARIANTS = product_tiling.VARIANTS
_EXACT_F16_COUNT = 2048
# With a shorter k, or with i8, the axis `wave` costs more than it saves.
_LEAST_K_FOR_A_WAVE = 2048


def _fastest(
    capabilities: Capabilities, a: npt.ArrayLike, b: npt.ArrayLike, accumulator: str | None = None, **axes: Any
) -> list[dict[str, Any]]:
    (m, k), dtype = np.shape(a), dtype_name(np.asarray(a).dtype)
    sizes = (m, np.shape(b)[1], k)
    wants_wave = dtype == "f16" and k >= _LEAST_K_FOR_A_WAVE and "wave" not in axes
    return [
        choice.axes | ({"wave": choice.wave} if wants_wave and choice.variant == "packed" else {})
        for choice in product_choice.fastest(capabilities, dtype, accumulator or product.ACCUMULATORS[dtype][0], sizes)
    ]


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
    b_from: str | None = None,
    accumulator: str | None = None,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
    wave: int | None = None,
    teams: int | None = None,
    splits: int | None = None,
) -> Kernel:
    """Multiply `a` (m × k) by `b` (k × n). If `m`, `n` or `k` is given, it must agree with the arrays.

    `coopmat` and `packed` need `capabilities`. docs/benchmarks/matmul.md explains the other axes.
    """
    left, right = product.checked_operands(a, b, DTYPES, k_axis=0)
    product.require_sizes(m=(m, len(left)), n=(n, right.shape[1]), k=(k, len(right)))
    dtype = dtype_name(left.dtype)
    accumulator = product.checked_accumulator(dtype, accumulator)
    require_choice("b_from", b_from or "buffer", ("buffer", "texture"))
    tile = (tile_m, tile_n, tile_k)
    tiling = product_tiling.plan(
        variant, dtype, accumulator, local_size, tile, stages, capabilities, subgroup_size, teams
    )
    if b_from == "texture" and variant not in ("tiled", "dot"):
        raise Unsupported(f"the variant {variant} does not read textures: use b_from=buffer")
    if wave is not None:
        require_positive(wave=wave)
        require_at_most(MAX_GROUPS, wave=wave)
        if variant != "packed":
            raise Unsupported(f"the variant {variant} has no packing to overlap with a wave: leave out wave")
    splits = checked_splits(splits, tiling)
    return product.Product(tiling, accumulator, texture=b_from == "texture", wave=wave, splits=splits).kernel(
        left, right
    )


def operands(m: int, n: int, k: int, dtype: str, accumulator: str | None = None) -> tuple[Array, Array]:
    """Return random a and b. For sums in f16 they hold only ±1, since rounding would otherwise hide faults."""
    if accumulator == "f16" and k > _EXACT_F16_COUNT:
        raise Unsupported(f"f16 sums of more than {_EXACT_F16_COUNT:,} products cannot be checked")
    a, b = random_array((m, k), dtype, seed=1), random_array((k, n), dtype, seed=2)
    return (product.signs(a), product.signs(b)) if accumulator == "f16" else (a, b)
