"""A matrix product's operands, launch and reference, for `matmul` and `mmt`."""

import math
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from uvkbench import (
    MAX_ARRAY_BYTES,
    Array,
    Expected,
    Kernel,
    Output,
    Texture,
    Unsupported,
    checked_input,
    dtype_name,
    per_problem,
    random_array,
    require_choice,
    to_dtype,
)
from uvkbench.kernels.common.float_sums import finite_magnitudes, product_sums
from uvkbench.kernels.common.product_launch import product_steps
from uvkbench.kernels.common.product_packing import packed_steps
from uvkbench.kernels.common.product_tiling import Tiling
from uvkbench.model.array_identity import distinct

# What each type can be summed in, the default first.
ACCUMULATORS = {"f32": ("f32",), "f16": ("f32", "f16"), "i32": ("i32",), "i8": ("i32",)}

_ROW_ALIGNMENT = 16
# The most terms of 32 bits that a double can sum exactly.
_EXACT_TERMS = 2**20
# A `wave` of this size leaves two of an edge case's six tiles over.
_EDGE_CASE_WAVE = 4
# This many splits take two each of an edge case's six steps along k.
_EDGE_CASE_SPLITS = 3


def checked_operands(a: npt.ArrayLike, b: npt.ArrayLike, dtypes: tuple[str, ...], k_axis: int) -> tuple[Array, Array]:
    """`k_axis` is the axis of b that is summed over."""
    left, right = (checked_input(operand, dtypes, dimensions=(2,)) for operand in (a, b))
    if left.dtype != right.dtype:
        raise ValueError(f"a holds {left.dtype} and b holds {right.dtype}; they must hold the same type")
    if left.shape[1] != right.shape[k_axis]:
        raise ValueError(
            f"a has {left.shape[1]} columns, but b has {right.shape[k_axis]} {('rows', 'columns')[k_axis]}"
        )
    return left, right


def checked_accumulator(dtype: str, accumulator: str | None) -> str:
    if accumulator is None:
        return ACCUMULATORS[dtype][0]
    require_choice("accumulator", accumulator, ("f32", "f16", "i32"))
    if accumulator not in ACCUMULATORS[dtype]:
        raise Unsupported(f"{dtype} is summed in {' or '.join(ACCUMULATORS[dtype])}, not {accumulator}")
    return accumulator


def require_sizes(**sizes: tuple[int | None, int]) -> None:
    """Check each (given, actual) pair of sizes, so that a result's axes may be passed back to `evaluate`."""
    for name, (given, found) in sizes.items():
        if given not in (None, found):
            raise ValueError(f"{name} is {given!r}, but that of the arrays is {found}")


@per_problem
def signs(values: Array) -> Array:
    """Replace each value by ±1. Floats sum those exactly, so the loss of any one term shows."""
    return np.copysign(np.ones_like(values), values)


@dataclass(frozen=True)
class Product:
    """a @ b, or a @ b.T if `transposed`."""

    tiling: Tiling
    accumulator: str
    transposed: bool = False
    texture: bool = False
    wave: int | None = None
    splits: int = 1

    def kernel(self, a: Array, b: Array) -> Kernel:
        timed = self._launch(a, b)
        timed.edge_cases = lambda: [self._edge_case(dtype_name(a.dtype), margin) for margin in (3, 4)]
        return timed

    def _edge_case(self, dtype: str, margin: int) -> Kernel:
        """A small product with an exact answer, and whole and partial tiles on every axis. `margin` sets n modulo 4."""
        tiling = self.tiling
        m, n, k = tiling.tile_m + 5, 2 * tiling.tile_n + margin, 5 * tiling.tile_k + 3
        a, b = random_array((m, k), dtype, seed=1), random_array((n, k) if self.transposed else (k, n), dtype, seed=2)
        small = replace(self, wave=self.wave and _EDGE_CASE_WAVE, splits=min(self.splits, _EDGE_CASE_SPLITS))
        return small._launch(a, b) if self.accumulator == "i32" else small._launch(signs(a), signs(b))

    def _launch(self, a: Array, b: Array) -> Kernel:
        tiling, dtype = self.tiling, dtype_name(a.dtype)
        (m, k), n = a.shape, b.shape[0 if self.transposed else 1]
        if 4 * m * n > MAX_ARRAY_BYTES:
            raise Unsupported(f"a result of {m:,} × {n:,} is over Vulkan's 4 GiB per buffer")
        c = Output(
            (m, n),
            "i32" if self.accumulator == "i32" else "f32",
            reference=lambda: reference(a, b, self.transposed, self.accumulator),
        )
        left, right = _aligned(a, both_axes=False), _aligned(b, both_axes=not self.transposed)
        steps = product_steps(
            tiling,
            [left, self._texture(right) if self.texture else right],
            c,
            (m, n, left.shape[1]),
            self.splits,
            [f"ELEMENT_{dtype}", f"SUM_{self.accumulator}", *["B_TEXTURE"] * self.texture],
            {"B_TRANSPOSED": self.transposed},
            [n, left.shape[1], right.shape[1]],
        )
        if tiling.shader == "packed":
            steps = packed_steps(steps[0], tiling, left, right, n, self.transposed, self.wave)
        return Kernel(
            *steps,
            bytes_moved=a.nbytes + b.nbytes + c.nbytes,
            operations=2 * m * n * k,
            problem={"dtype": dtype, "m": m, "n": n, "k": k},
        )

    def _texture(self, b: Array) -> Texture:
        """A texel holds the bits of one load: four elements, or 16 bytes for the dot product."""
        channels = 4 if "DOT" in self.tiling.defines else b.itemsize
        return Texture(b.view(np.uint32).reshape(len(b), -1, channels))


def _aligned(matrix: Array, both_axes: bool) -> Array:
    rows, columns = (-side % (_ROW_ALIGNMENT // matrix.itemsize) for side in matrix.shape)
    return distinct(_padded(matrix, rows * both_axes, columns)) if rows * both_axes or columns else matrix


@per_problem
def _padded(matrix: Array, rows: int, columns: int) -> Array:
    return np.pad(matrix, ((0, rows), (0, columns)))


@per_problem
def reference(a: Array, b: Array, transposed: bool, accumulator: str) -> Expected:
    """Return the product and its error bound. Integers go through f64, since NumPy's integer product takes minutes."""
    b = b.T if transposed else b
    if accumulator == "i32":
        return Expected(_wrapped_product(a, b))
    # Subnormal f16 are normal in f32, so they must count.
    sums = product_sums(_in_doubles, a, b, flushed_below=float(np.finfo(np.float32).tiny) if a.itemsize == 4 else 0)
    k, rounding = len(b), float(np.finfo(to_dtype(accumulator)).eps) / 2
    with np.errstate(invalid="ignore"):
        if sums.magnitudes.max() <= 1 / rounding and all(np.array_equal(side, side.round()) for side in (a, b)):
            return Expected(sums.values)
    # Rounding errors usually add up as a random walk, which gives 8·√k·u·Σ|a·b| for the unit roundoff u. But they can
    # all have one sign while a sum is near its result or holds an outlier. That gives 2·k·u·held, where `held` is the
    # larger of the result and the largest term that its row and column could make.
    largest_term = np.outer(finite_magnitudes(a).max(axis=1).astype(np.float64), finite_magnitudes(b).max(axis=0))
    held = np.minimum(np.fmax(np.abs(sums.values), largest_term), sums.magnitudes)
    return sums.expected(rounding * np.maximum(8 * math.sqrt(k) * sums.magnitudes, 2 * k * held), k, accumulator)


def _in_doubles(a: Array, b: Array) -> Array:
    return np.asarray(a.astype(np.float64) @ b.astype(np.float64))


def _wrapped_product(a: Array, b: Array) -> Array:
    """The integer product modulo 2**32, from 16-bit halves where the elements are wider than a byte."""

    def exact(left: Array, right: Array) -> Array:
        return _in_doubles(left, right).astype(np.int64).astype(np.int32)

    if a.itemsize == 1:
        return exact(a, b)
    total = np.zeros((len(a), b.shape[1]), np.int32)
    for first in range(0, len(b), _EXACT_TERMS):
        left, right = a[:, first : first + _EXACT_TERMS], b[first : first + _EXACT_TERMS]
        low_left, low_right = left & 0xFFFF, right & 0xFFFF
        total += exact(low_left, low_right) + ((exact(low_left, right >> 16) + exact(left >> 16, low_right)) << 16)
    return total
