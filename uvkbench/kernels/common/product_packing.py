"""The steps of a product whose operands are first rewritten in the order in which the matrix units hold them."""

from dataclasses import replace

from uvkbench import Array, Dispatch, Scratch, ceil_div
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.product_launch import band_for
from uvkbench.kernels.common.product_tiling import Tiling

# What a workgroup of pack.comp takes.
_ROWS, _ROW_BYTES = 64, 128
_LOCAL_SIZE = 128


def packed_steps(
    product: Dispatch, tiling: Tiling, a: Array, b: Array, n: int, transposed: bool, wave: int | None
) -> list[Dispatch]:
    """Turn `product`, a dispatch on unpacked operands, into the steps that pack the operands and then multiply them.

    `wave` is the number of workgroups that the GPU runs at once. The tiles that whole waves leave over go first. They
    do not fill the GPU, so the operands that only the other tiles need are packed at the same time.
    """
    k, band = a.shape[1], band_for(a.shape[1])
    down, across = ceil_div(len(a), tiling.tile_m), ceil_div(n, tiling.tile_n)
    early = down * across % wave if wave and down * across > wave else 0
    needed_down = min(down, band * ceil_div(early, band * across)) if early else down
    needed_across = min(across, ceil_div(early, min(band, down))) if early else across
    left, packs_a = _packing(product, tiling, a, k, True, "M", needed_down * tiling.tile_m, down * tiling.tile_m)
    right, packs_b = _packing(
        product, tiling, b, k, transposed, "N", needed_across * tiling.tile_n, across * tiling.tile_n
    )

    def multiply(first: int, count: int) -> Dispatch:
        buffers, push = [left, right, product.buffers[-1]], [len(a), band, n, k, first]
        return replace(product, buffers=buffers, groups=spread(count), push=push)

    beside = [multiply(0, early), *packs_a[1:], *packs_b[1:]] if early else []
    return [replace(packs_a[0], barrier=True), packs_b[0], *beside, multiply(early, down * across - early)]


def _packing(
    product: Dispatch, tiling: Tiling, operand: Array, k: int, k_across: bool, side: str, needed: int, length: int
) -> tuple[Scratch, list[Dispatch]]:
    """The packed operand, a dispatch that fills `needed` of its `length` along m or n, and one for any rest."""
    shared = {name: tiling.constants[name] for name in ("SHAPE_M", "SHAPE_N", "SHAPE_K", "LANES", "MAX_VECTORS")}
    slices = ceil_div(k, tiling.tile_k) * tiling.tile_k // shared["SHAPE_K"]
    matrices, panel = (extent // shared[f"SHAPE_{side}"] for extent in (length, tiling.constants[f"BLOCK_{side}"]))
    packed = Scratch((slices + 1, matrices, shared["MAX_VECTORS"], shared["LANES"], 4))
    columns = _ROW_BYTES // operand.itemsize
    along_k, along_side = (columns, _ROWS) if k_across else (_ROWS, columns)
    deep = ceil_div(slices * shared["SHAPE_K"], along_k)

    def dispatch(first: int, count: int) -> Dispatch:
        corner, across = ((first, 0), deep) if k_across else ((0, first), count)
        return Dispatch(
            "matmul/pack.comp",
            [operand, packed],
            groups=spread(count * deep),
            local_size=_LOCAL_SIZE,
            constants={**shared, "K_ACROSS": k_across, "PANEL": panel},
            push=[*corner, len(operand), operand[0].nbytes // 16, slices, matrices, across],
            defines={**product.defines, "RIGHT": 1} if side == "N" else product.defines,
            barrier=False,
            vulkan=tiling.vulkan,
        )

    split, end = (ceil_div(extent, along_side) for extent in (needed, length))
    return packed, [dispatch(first, count) for first, count in ((0, split), (split, end - split)) if count]
