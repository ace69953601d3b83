"""The passes that rewrite a product's operands in the order in which the matrix units hold them."""

from uvkbench import Array, Dispatch, Scratch, ceil_div
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.product_tiling import Tiling

# What a workgroup of pack.comp takes.
_ROWS, _ROW_BYTES = 64, 128
_LOCAL_SIZE = 128


def packing(tiling: Tiling, defines: list[str], a: Array, b: Array, n: int, transposed: bool) -> list[Dispatch]:
    """A dispatch for a and one for b, which may overlap. The last buffer of each is the packed operand."""
    shared = {name: tiling.constants[name] for name in ("SHAPE_M", "SHAPE_N", "SHAPE_K", "LANES", "MAX_VECTORS")}
    depth = ceil_div(a.shape[1], tiling.tile_k) * tiling.tile_k
    slices = depth // shared["SHAPE_K"]

    def dispatch(operand: Array, length: int, tile: int, is_right: bool) -> Dispatch:
        length = ceil_div(length, tile) * tile
        side = "N" if is_right else "M"
        matrices, panel = (extent // shared[f"SHAPE_{side}"] for extent in (length, tiling.constants[f"BLOCK_{side}"]))
        k_across = transposed or not is_right
        rows, columns = (length, depth) if k_across else (depth, length)
        across = ceil_div(columns * operand.itemsize, _ROW_BYTES)
        # The product reads one slice past the end.
        packed = Scratch((slices * matrices + panel, shared["MAX_VECTORS"], shared["LANES"], 4))
        return Dispatch(
            "matmul/pack.comp",
            [operand, packed],
            groups=spread(ceil_div(rows, _ROWS) * across),
            local_size=_LOCAL_SIZE,
            constants={**shared, "K_ACROSS": k_across, "PANEL": panel},
            push=[len(operand), operand[0].nbytes // 16, slices, matrices, across],
            defines=dict.fromkeys([*defines, "RIGHT"] if is_right else defines, 1),
            barrier=not is_right,
            vulkan=tiling.vulkan,
        )

    return [dispatch(a, len(a), tiling.tile_m, False), dispatch(b, n, tiling.tile_n, True)]
