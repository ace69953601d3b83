"""A vector times a transposed matrix, `matrix @ vector`: i8 summed in i32, or f16 summed in f32."""

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Dispatch,
    Expected,
    Kernel,
    Output,
    Unsupported,
    ceil_div,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.product import require_sizes

DTYPES = ("i8", "f16")
VARIANTS = ("shared", "subgroup", "dot")

_CHUNK_BYTES = 16
# A chunk takes four registers, and no device has room for more chunks than this.
_MAX_CHUNKS_IN_FLIGHT = 64
_REFERENCE_CHUNK = 1 << 18


@family(prefers=Portable(without_subgroups="shared"))
def kernel(
    vector: npt.ArrayLike,
    matrix: npt.ArrayLike,
    variant: str = "subgroup",
    local_size: int = 128,
    tile: int = 2,
    loads: int = 2,
    n: int | None = None,
    k: int | None = None,
) -> Kernel:
    """Multiply `matrix` (n × k) by `vector`. If `n` or `k` is given, it must agree with the matrix.

    A workgroup takes `tile` rows, and an invocation has `loads` 16-byte chunks of each in flight.
    """
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size, tile=tile, loads=loads)
    factors, rows = checked_input(vector, DTYPES), checked_input(matrix, DTYPES, dimensions=(2,))
    if factors.dtype != rows.dtype:
        raise ValueError(f"the vector holds {factors.dtype} and the matrix {rows.dtype}; they must agree")
    if len(factors) != rows.shape[1]:
        raise ValueError(f"the vector has {len(factors):,} elements, and a row of the matrix {rows.shape[1]:,}")
    require_sizes(n=(n, len(rows)), k=(k, len(factors)))
    if variant == "dot" and rows.dtype != np.int8:
        raise Unsupported("the dot-product instruction takes only i8: use variant=subgroup for f16")
    if tile * loads > _MAX_CHUNKS_IN_FLIGHT:
        raise Unsupported(f"tile × loads is over the limit of {_MAX_CHUNKS_IN_FLIGHT} chunks per invocation")

    def ragged() -> list[Kernel]:
        # One chunk short of two rounds of loads, and as aligned as the timed rows, so that the pipeline is the same.
        missing_bytes = -factors.nbytes % _CHUNK_BYTES
        length = (_CHUNK_BYTES * (2 * local_size * loads - 1) - missing_bytes) // rows.itemsize
        arrays = random_array(length, rows.dtype, seed=2), random_array((2 * tile + 1, length), rows.dtype, seed=3)
        return [_launch(*arrays, variant, local_size, tile, loads)]

    timed = _launch(factors, rows, variant, local_size, tile, loads)
    timed.edge_cases = ragged
    timed.problem = {"dtype": dtype_name(rows.dtype), "n": len(rows), "k": len(factors)}
    return timed


def _launch(vector: Array, matrix: Array, variant: str, local_size: int, tile: int, loads: int) -> Kernel:
    n, chunks = len(matrix), ceil_div(vector.nbytes, _CHUNK_BYTES)
    # The additions that one product can pass through: an invocation's own, then the workgroup's in any order.
    additions = min(len(vector), ceil_div(chunks, local_size) * _CHUNK_BYTES // vector.itemsize + local_size)

    def reference() -> Expected:
        sums, magnitudes = _reference(vector, matrix)
        return Expected(sums, additions * float(np.finfo(np.float32).eps) * magnitudes)

    products = Output(n, "i32" if matrix.dtype == np.int8 else "f32", reference=reference)
    dispatch = Dispatch(
        "vmt/shared.comp" if variant == "shared" else "vmt/subgroup.comp",
        [vector, matrix, products],
        groups=spread(ceil_div(n, tile)),
        local_size=local_size,
        constants={"TILE": tile, "LOADS": loads, "ALIGNED": vector.nbytes % _CHUNK_BYTES == 0},
        push=[n, vector.nbytes],
        defines={f"ELEMENT_{dtype_name(matrix.dtype)}": 1, **({"DOT_PRODUCT": 1} if variant == "dot" else {})},
        loop_iterations=ceil_div(chunks, local_size * loads) + tile * (local_size // 4 + 4),
    )
    moved = matrix.nbytes + vector.nbytes + products.nbytes
    return Kernel(dispatch, bytes_moved=moved, operations=2 * matrix.size)


@per_problem
@np.errstate(invalid="ignore")
def _reference(vector: Array, matrix: Array) -> tuple[Array, Array]:
    """Each row's sum, and what its rounding errors scale with. Double precision holds every sum of bytes exactly."""
    factors = vector.astype(np.float64)
    sums, magnitudes = np.empty(len(matrix)), np.zeros(len(matrix))
    step = max(1, _REFERENCE_CHUNK // len(vector))
    for start in range(0, len(matrix), step):
        rows = matrix[start : start + step].astype(np.float64)
        sums[start : start + step] = rows @ factors
        if matrix.dtype == np.float16:
            magnitudes[start : start + step] = np.abs(rows) @ np.abs(factors)
    return (sums.astype(np.int64).astype(np.int32) if matrix.dtype == np.int8 else sums), magnitudes
