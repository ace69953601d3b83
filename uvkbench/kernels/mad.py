"""Peak multiply-add rates, of the ordinary arithmetic units and of the matrix units.

Each stream runs several chains of dependent multiply-adds. All values are whole numbers that floats can hold, so the
results are exact. Even steps add one term and odd steps another, and each pair moves a chain by an amount called
`drift`. The last step of an iteration takes back all but one drift. So chains stay small even in f16, and yet every
step and every iteration changes the result.
"""

import numpy as np

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    Kernel,
    MatrixShape,
    Output,
    Unsupported,
    ceil_div,
    family,
    per_problem,
    random_array,
    require_choice,
    require_positive,
    to_dtype,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.matrix_units import VULKAN, choose_shape, shape_constants, subgroups_in

# The types of each operation, with what they are summed in: the default first.
OPS: dict[str, dict[str, tuple[str, ...]]] = {
    "fma": {"f32": ("f32",), "f16": ("f16",), "f64": ("f64",), "i32": ("i32",)},
    "dot": {"i8": ("i32",)},
    "matrix": {"f16": ("f32", "f16"), "i8": ("i32",)},
}

_QUADS, _STEPS = 4, 32
_MATRIX_CHAINS, _MATRIX_STEPS = 4, 8
# Streams this far apart have the same inputs. A prime, so that no workgroup size hides a misplaced result.
_PERIOD = 61
_MAX_ITERATIONS = 4096
# f16 holds every whole number up to 2048, and a chain starts within 100 of zero.
_MAX_F16_ITERATIONS = 1900
_MAX_STREAMS = 2**26


@family(prefers=Portable())
def kernel(
    op: str = "fma",
    dtype: str | None = None,
    accumulator: str | None = None,
    shape: str | None = None,
    streams: int = 1024,
    iterations: int = 4,
    local_size: int = 256,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
) -> Kernel:
    """A stream is an invocation, or for `matrix` a subgroup. Only `matrix` has a `shape`, and needs `capabilities`."""
    require_choice("op", op, OPS)
    require_positive(streams=streams, iterations=iterations, local_size=local_size)
    dtype = dtype or next(iter(OPS[op]))
    require_choice(f"dtype for {op}", dtype, OPS[op])
    accumulator = accumulator or OPS[op][dtype][0]
    require_choice(f"accumulator for {dtype}", accumulator, OPS[op][dtype])
    if iterations > (limit := _MAX_F16_ITERATIONS if accumulator == "f16" else _MAX_ITERATIONS):
        raise Unsupported(f"{accumulator} sums are checked for at most {limit:,} iterations: raise streams instead")
    if streams > _MAX_STREAMS:
        raise Unsupported(f"there can be at most {_MAX_STREAMS:,} streams")
    if op != "matrix":
        return _arithmetic(dtype, streams, iterations, local_size)
    if capabilities is None:
        raise ValueError("the op matrix needs the device's capabilities")
    chosen = choose_shape(capabilities, dtype, accumulator, shape)
    return _matrix(chosen, streams, iterations, local_size, subgroups_in(capabilities, local_size, subgroup_size))


def _terms(even: Array, drift: Array, steps: int, sign: int) -> tuple[Array, Array, Array]:
    """For even steps, odd steps and the last step, where each step multiplies the chain by `sign`."""
    odd = drift - sign * even
    return even, odd, odd - (steps // 2 - 1) * drift


def _arithmetic(dtype: str, streams: int, iterations: int, local_size: int) -> Kernel:
    sums = Output(streams, "i32", reference=lambda: _expected_sums(dtype, streams, iterations))
    dispatch = Dispatch(
        "mad/arithmetic.comp",
        [_seeds(dtype), sums],
        groups=spread(ceil_div(streams, local_size)),
        local_size=local_size,
        constants={"STEPS": _STEPS},
        push=[*np.full(8, _factor(dtype), to_dtype(dtype)).view(np.uint32)[:2], streams, _PERIOD, iterations],
        defines={f"ELEMENT_{dtype}": 1},
        loop_iterations=iterations,
    )
    multiply_adds = streams * iterations * _STEPS * 4 * _QUADS * (4 if dtype == "i8" else 1)
    return Kernel(dispatch, operations=2 * multiply_adds, peak_of="arithmetic")


def _factor(dtype: str) -> int:
    return 1664525 if dtype == "i32" else -1


@per_problem
def _seeds(dtype: str) -> Array:
    """For each stream of a period, the chains' first values and then a quad of terms. Integers take any value."""
    seeds = random_array((_PERIOD, _QUADS + 1, 4), "i32")
    if dtype.startswith("i"):
        return seeds
    small = seeds >> 26 | 1
    small[:, -1, :3] = np.transpose(_terms(small[:, -1, 0], np.sign(small[:, -1, 3]), _STEPS, _factor(dtype)))
    return small


@per_problem
def _expected_sums(dtype: str, streams: int, iterations: int) -> Array:
    """Follows the shader step by step, for one period of streams."""
    seeds = _seeds(dtype)
    chains, terms = seeds[:, :-1].copy(), seeds[:, -1]
    halves = chains[:, :2], chains[:, 2:]
    for step in [*range(_STEPS)] * iterations:
        term = terms[:, 2 if step == _STEPS - 1 else step % 2, None, None]
        if dtype == "i8":
            term_bytes = term.copy().view(np.int8).astype(np.int32).reshape(-1, 4, 1)
            for own, partner in (halves, halves[::-1]):
                own += (partner.view(np.int8).reshape(_PERIOD, -1, 4) @ term_bytes).reshape(own.shape)
        else:
            chains = chains * _factor(dtype) + term
    return np.resize(chains.sum(axis=(1, 2), dtype=np.int32), streams)


def _matrix(shape: MatrixShape, streams: int, iterations: int, local_size: int, subgroups: int) -> Kernel:
    result = "i32" if shape.accumulator == "i32" else "f32"
    totals = Output((streams, shape.m, shape.n), result, reference=lambda: _expected_totals(shape, streams, iterations))
    dispatch = Dispatch(
        "mad/matrix.comp",
        [*_matrices(shape), totals],
        groups=spread(ceil_div(streams, subgroups)),
        local_size=local_size,
        constants={"STEPS": _MATRIX_STEPS, "CHAINS": _MATRIX_CHAINS, **shape_constants(shape)},
        push=[streams, _PERIOD, iterations, subgroups],
        defines={f"ELEMENT_{shape.dtype}": 1, f"SUM_{shape.accumulator}": 1},
        loop_iterations=iterations,
        vulkan=VULKAN,
    )
    products = streams * iterations * _MATRIX_STEPS * _MATRIX_CHAINS
    return Kernel(dispatch, operations=2 * products * shape.m * shape.n * shape.k, peak_of="matrix")


@per_problem
def _matrices(shape: MatrixShape) -> tuple[Array, Array]:
    """A matrix of ±1 for each chain, and the three terms. The drift has a single 1 in each column."""
    left = random_array((_PERIOD, _MATRIX_CHAINS, shape.m, shape.k), "i8", seed=1) >> 7 | 1
    even = 2 * (random_array((shape.k, shape.n), "i8", seed=2) >> 7 | 1)
    drift = np.arange(shape.k)[:, None] == np.arange(shape.n) % shape.k
    right = np.array(_terms(even, drift.astype(np.int8), _MATRIX_STEPS, sign=1))
    return left.astype(to_dtype(shape.dtype)), right.astype(to_dtype(shape.dtype))


@per_problem
def _expected_totals(shape: MatrixShape, streams: int, iterations: int) -> Array:
    left, right = (matrices.astype(np.int32) for matrices in _matrices(shape))
    per_iteration = sum(right[2 if step == _MATRIX_STEPS - 1 else step % 2] for step in range(_MATRIX_STEPS))
    return np.resize(iterations * left.sum(axis=1, dtype=np.int32) @ per_iteration, (streams, shape.m, shape.n))
