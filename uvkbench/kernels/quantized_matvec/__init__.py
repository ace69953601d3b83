"""A matrix in ggml's `q4_0` or `q8_0` blocks times a vector of f32."""

import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Dispatch,
    Expected,
    IllegalAxis,
    Kernel,
    Output,
    Scratch,
    Unsupported,
    ceil_div,
    checked_input,
    family,
    per_problem,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.float_sums import ProductSums, finite_magnitudes
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.parts import in_parts
from uvkbench.kernels.common.rows import by_rows
from uvkbench.kernels.common.words import to_words
from uvkbench.kernels.quantized_matvec.launch import BLOCK as BLOCK, launch_for, most_teams

VARIANTS = ("shared", "subgroup", "dot", "fused")
BLOCK_BYTES = {"q4_0": 18, "q8_0": 34}
# A 7B model's attention, feed-forward and output matrices as n and k, each with enough layers to outgrow any cache.
LAYERED_SHAPES = ((4096, 4096, 24), (11_008, 4096, 8), (4096, 11_008, 8), (32_000, 4096, 3))

_DEFINES = {"shared": [], "subgroup": ["SUBGROUPS"], "dot": ["DOT"], "fused": []}
_LARGEST_WEIGHT = 128
_MAX_TILE = 128
_MAX_LOADS = 8
# As in layout.glsl: how many blocks have their factors interleaved, and the bytes that one load (a grain) brings.
_INTERLEAVED = 32
_GRAINS = {"q4_0": 4, "q8_0": 8}
# The elements that a workgroup of factors.comp takes.
_PREPARED = 256
_BLOCKS_AT_ONCE = 1 << 17
_F32 = np.finfo(np.float32)
# The roundings of the products and scales. `dot` also rounds its vector by as much as 32 additions would, but adds
# exactly within a block (by_dots.glsl).
_OTHER_ROUNDINGS = 4
_TWO_TO_23 = int(np.float32(2**23).view(np.uint32))


@family(prefers=launch_for)
def kernel(
    vector: npt.ArrayLike,
    blocks: npt.ArrayLike,
    variant: str = "shared",
    local_size: int = 128,
    tile: int = 8,
    loads: int = 4,
    teams: int | None = None,
) -> Kernel:
    """Multiply the quantised matrix `blocks` by `vector`.

    `blocks` is u8, with a row of the matrix along its last axis, whose length tells the format. A workgroup is divided
    into `teams` equal teams. By default there are as many as leave each team an invocation for every block of a row. A
    team takes `tile` rows, rounded up to a multiple of `loads`, and an invocation has `loads` blocks in flight.
    """
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size, tile=tile, loads=loads)
    require_at_most(_MAX_TILE, tile=tile)
    require_at_most(_MAX_LOADS, loads=loads)
    factors, matrix = checked_input(vector, ["f32"]), checked_input(blocks, ["u8"], dimensions=(2, 3))
    quant = format_of(factors.size, matrix.shape[-1])
    teams = most_teams(local_size, factors.size // BLOCK) if teams is None else teams
    require_positive(teams=teams)
    if local_size % teams:
        raise IllegalAxis(f"teams must divide local_size, and {teams} does not divide {local_size}")
    loads = min(tile, loads)
    tile = loads * ceil_div(tile, loads)
    plan = _Plan(quant, variant, local_size, tile, loads, teams)
    timed = plan.launch(factors, matrix)
    timed.problem = {"quant": quant, "n": matrix.shape[-2], "k": factors.size, "layers": math.prod(matrix.shape[:-2])}
    # The edge cases need a short second round, and their rows start at the same bytes of a grain as the timed rows.
    k = BLOCK * (4 * (local_size // teams // 4 + 1) + factors.size // BLOCK % 4)
    n = math.lcm(_period(k, quant), teams) * tile + 3
    timed.edge_cases = lambda: [plan.launch(*make(n, k, quant), exact=True) for make in (_whole_operands, _outlier)]
    return timed


def format_of(k: int, row_bytes: int) -> str:
    if k % BLOCK:
        raise ValueError(f"the vector has {k:,} elements, which is not a whole number of blocks of {BLOCK}")
    sizes = {k // BLOCK * size: quant for quant, size in BLOCK_BYTES.items()}
    if row_bytes not in sizes:
        expected = " or ".join(f"{size:,} in {quant}" for size, quant in sizes.items())
        raise ValueError(f"a row has {row_bytes:,} bytes, but {k:,} weights take {expected}")
    return sizes[row_bytes]


def _period(k: int, quant: str) -> int:
    """How many rows make a whole number of the grains that are loaded."""
    return _GRAINS[quant] // math.gcd(k // BLOCK * BLOCK_BYTES[quant], _GRAINS[quant])


@dataclass(frozen=True)
class _Plan:
    quant: str
    variant: str
    local_size: int
    tile: int
    loads: int
    teams: int

    def launch(self, vector: Array, matrix: Array, exact: bool = False) -> Kernel:
        n, blocks, size = matrix.size // matrix.shape[-1], vector.size // BLOCK, self.local_size
        team, period = size // self.teams, _period(vector.size, self.quant)
        rounds, row_step = ceil_div(blocks, team), math.lcm(period, self.teams)

        def expected() -> Expected:
            values, magnitudes, weights = np.moveaxis(reference(vector, matrix), -1, 0)
            additions = BLOCK + 8 * rounds + self.loads + ceil_div(team, self.loads) + _OTHER_ROUNDINGS
            # A device may flush a subnormal element to zero, or a block's sum before it is scaled.
            sums = ProductSums(values, magnitudes, flushed=float(_F32.tiny) * weights)
            bounded = sums.expected(additions * float(_F32.eps) * magnitudes, vector.size, "f32")
            return Expected(values) if exact else bounded

        products = Output(matrix.shape[:-1], reference=expected)
        defines = dict.fromkeys([f"QUANT_{self.quant}", *_DEFINES[self.variant]], 1)
        # Blocks start at other bytes of a grain in each of the first rows, and so need their factors in another order.
        factors = Scratch((ceil_div(period * blocks, _INTERLEAVED), _INTERLEAVED, BLOCK))
        prepare = Dispatch(
            "quantized_matvec/factors.comp",
            [vector, factors],
            groups=spread(ceil_div(period * vector.size, _PREPARED)),
            push=[period, blocks],
            defines=defines,
        )
        is_fused = self.variant == "fused"
        multiply = Dispatch(
            "quantized_matvec/blocks.comp",
            [vector if is_fused else factors, to_words(matrix, 8), products, vector],
            groups=spread(row_step // self.teams * ceil_div(n, row_step * self.tile)),
            local_size=size,
            constants={
                "TILE": self.tile,
                "LOADS": self.loads,
                "PERIOD": period,
                "TEAMS": self.teams,
                "ROW_STEP": row_step,
                "FUSED": is_fused,
            },
            push=[n, blocks, _TWO_TO_23],
            defines=defines,
            loop_iterations=rounds * (80 + 80 * self.tile) + 4 * team * ceil_div(self.tile, team) + 4 * self.tile,
            usual_iterations=rounds * self.tile,
        )
        moved = matrix.nbytes + vector.nbytes + products.nbytes
        steps = [multiply] if is_fused else [prepare, multiply]
        return Kernel(*steps, bytes_moved=moved, operations=2 * n * vector.size)


def unpack(blocks: Array, quant: str) -> tuple[Array, Array]:
    """The scale of each block, and its 32 whole numbers. A weight is their product."""
    split = blocks.reshape(*blocks.shape[:-1], -1, BLOCK_BYTES[quant])
    scales, fields = split[..., :2].copy().view("<f2")[..., 0], split[..., 2:]
    if quant == "q8_0":
        return scales, fields.view(np.int8)
    return scales, np.concatenate([fields & 15, fields >> 4], axis=-1).view(np.int8) - np.int8(8)


@per_problem
def reference(vector: Array, matrix: Array) -> Array:
    """For each row, return its product, the sum of its finite terms' magnitudes, and a bound on Σ|weight|."""
    quant = format_of(vector.size, matrix.shape[-1])
    factors = vector.astype(np.float64).reshape(-1, BLOCK)
    sizes = finite_magnitudes(factors)

    @np.errstate(invalid="ignore")
    def products(rows: Array) -> Array:
        halves, numbers = unpack(rows, quant)
        scales, weights = halves.astype(np.float64), numbers.astype(np.float64)
        if np.isfinite(scales).all():
            values = (np.einsum("rbi,bi->rb", weights, factors) * scales).sum(axis=1)
        else:
            # An infinite scale cannot be taken out of its block's sum: it makes NaN of a zero.
            values = np.einsum("rbi,bi->r", weights * scales[..., None], factors)
        scales = finite_magnitudes(scales)
        magnitudes = (np.einsum("rbi,bi->rb", np.abs(weights, out=weights), sizes) * scales).sum(axis=1)
        return np.stack([values, magnitudes, scales.sum(axis=1) * BLOCK * _LARGEST_WEIGHT], axis=1)

    return by_rows(products, matrix, np.float64).reshape(*matrix.shape[:-1], 3)


@per_problem
def operands(n: int, k: int, quant: str, layers: int = 1) -> tuple[Array, Array]:
    """A random vector, and `layers` matrices of n × k random weights with scales of either sign."""
    if k % BLOCK:
        raise Unsupported(f"k must be a multiple of {BLOCK}")
    drawn = random_array((layers * n * k // BLOCK, BLOCK_BYTES[quant]), "u8", seed=2)
    blocks = np.empty_like(drawn)

    def fill(part: slice) -> None:
        blocks[part] = drawn[part]
        # From 2^-7 to 2^-3.
        blocks[part, 1] = drawn[part, 1] & 0x8F | 0x20

    in_parts(fill, len(blocks), _BLOCKS_AT_ONCE)
    return random_array(k, seed=1), blocks.reshape((layers, n, -1) if layers > 1 else (n, -1))


@per_problem
def _whole_operands(n: int, k: int, quant: str) -> tuple[Array, Array]:
    """Small whole numbers, whose sums are exact in any order."""
    blocks = random_array((n, k // BLOCK, BLOCK_BYTES[quant]), "u8", seed=3).copy()
    blocks[..., :2] = np.array([1, -1, 2], "<f2")[blocks[..., :1] % 3].view(np.uint8)
    return (random_array(k, "i8") // 32).astype(np.float32), blocks.reshape(n, -1)


@per_problem
def _outlier(n: int, k: int, quant: str) -> tuple[Array, Array]:
    """Small whole numbers, and a huge first element that meets a zero weight or a zero scale in every row."""
    vector, blocks = (array.copy() for array in _whole_operands(n, k, quant))
    vector[0] = 2.0**127
    blocks[::2, 2] = 0x58 if quant == "q4_0" else 0
    blocks[1::2, :2] = 0
    return vector, blocks
