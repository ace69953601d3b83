"""The dispatch of a tiled product, and of the pass that joins its sums where they are split among workgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from uvkbench import (
    Dispatch,
    Output,
    Resource,
    Scratch,
    Unsupported,
    ceil_div,
    dtype_name,
    require_at_most,
    require_positive,
    to_dtype,
)
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.product_tiling import STAGED, Tiling

MAX_SPLITS = 64

# An upper bound on the trips of the loops that are not along k.
_OTHER_TRIPS = 64
_JOIN_LOCAL_SIZE = 64
_TERMS_PER_BAND_TILE, _TALLEST_BAND = 160, 16


def checked_splits(splits: int | None, tiling: Tiling) -> int:
    splits = 1 if splits is None else splits
    require_positive(splits=splits)
    require_at_most(MAX_SPLITS, splits=splits)
    if splits > 1 and tiling.shader not in STAGED:
        raise Unsupported(f"the variant {tiling.shader} does not split its sums: leave out splits")
    return splits


def split_sums(tiling: Tiling, k: int, most: int) -> tuple[int, int]:
    """How many splits there are, and the steps of `tile_k` terms in each. The last may have fewer, but has some."""
    steps = ceil_div(k, tiling.tile_k)
    split_steps = ceil_div(steps, most)
    return ceil_div(steps, split_steps), split_steps


def band_for(k: int) -> int:
    """Return the height, in tiles, of the bands that workgroups walk down before they move right.

    Workgroups that run together share more operands in a tall band, and write longer runs of results in a low one.
    """
    return min(ceil_div(k, _TERMS_PER_BAND_TILE), _TALLEST_BAND)


def product_steps(
    tiling: Tiling,
    operands: Sequence[Resource],
    result: Output,
    sizes: tuple[int, int, int],
    splits: int,
    defines: Sequence[str],
    constants: Mapping[str, int],
    push: Sequence[int],
) -> list[Dispatch]:
    """`sizes` are m, n and k. `push` follows the push constants for m, the band and the steps of a split."""
    m, n, k = sizes
    splits, split_steps = split_sums(tiling, k, splits)
    aligned = {"ALIGNED_ROWS": n % 4 == 0} if tiling.shader in ("coopmat", "packed") else {}
    stored = dtype_name(to_dtype(result.dtype))
    as_halves = {"STORE_f16": 1} if stored == "f16" else {}
    sides = {"TILE_M": tiling.tile_m, "TILE_N": tiling.tile_n, "TILE_K": tiling.tile_k}
    multiply = Dispatch(
        f"matmul/{tiling.shader}.comp",
        [*operands, result],
        groups=(*spread(ceil_div(m, tiling.tile_m) * ceil_div(n, tiling.tile_n)), splits),
        local_size=tiling.local_size,
        constants={**sides, **tiling.constants, **aligned, **constants},
        push=[m, band_for(k), split_steps, *push],
        defines=dict.fromkeys([*defines, *tiling.defines], 1),
        loop_iterations=split_steps * tiling.constants.get("TEAMS", 1) + _OTHER_TRIPS,
        vulkan=tiling.vulkan,
    )
    if splits == 1:
        return [replace(multiply, defines={**multiply.defines, **as_halves})]
    quads = ceil_div(m * n, 4)
    sums = Scratch((splits, quads, 4))
    join = Dispatch(
        "matmul/join.comp",
        [sums, result],
        groups=spread(ceil_div(quads, _JOIN_LOCAL_SIZE)),
        local_size=_JOIN_LOCAL_SIZE,
        constants={"SPLITS": splits},
        push=[m * n],
        defines={"SUM_i32": 1} if stored == "i32" else as_halves,
    )
    return [replace(multiply, buffers=[*operands, sums]), join]
