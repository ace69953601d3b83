"""The chain of shaders/subgroup_ops/chain.glsl in NumPy, for any mapping of invocations to lanes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uvkbench import Array, per_problem, to_dtype
from uvkbench.kernels.common.chains import MULTIPLIER

_COMBINE: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
# Each function takes the lanes that run, and returns the lane that each of them fetches from.
_SOURCES: dict[str, Callable[[Array], Array]] = {
    "broadcast": lambda lane: np.full_like(lane, 2),
    "broadcast_first": lambda lane: np.full_like(lane, lane[0]),
    "shuffle": lambda lane: (3 * lane + 1) % len(lane),
    "shuffle_xor": lambda lane: lane ^ 2,
    "shuffle_up": lambda lane: lane - 1,
    "shuffle_down": lambda lane: lane + 1,
    "quad_broadcast": lambda lane: lane & ~3 | 2,
    "quad_horizontal": lambda lane: lane ^ 1,
    "quad_vertical": lambda lane: lane ^ 2,
    "quad_diagonal": lambda lane: lane ^ 3,
    "none": lambda lane: lane,
}

ARITHMETIC = tuple(_COMBINE)
BITWISE = ("and", "or", "xor")
BALLOTS = ("ballot_count", "ballot_rank", "ballot_lsb", "ballot_msb", "all", "any")
MOVES = tuple(_SOURCES)
# In the order of the shader's constants.
OPS = (*ARITHMETIC, *BALLOTS, *MOVES)
FORMS = ("reduce", "inclusive", "exclusive", "clustered")

MAX_LANES = 128
_CLUSTER = 4
_ALL_BITS = 0xFFFFFFFF


class Operation(NamedTuple):
    op: str
    form: str
    dtype: str

    @property
    def operand_bits(self) -> tuple[int, int]:
        """The bits that vary and those always set, such that 128 operands combine without rounding in any order.

        Floats are added from [1, 2) with 7 bits of the mantissa spare, and multiplied as ±1, or ±0.5 too in f32.
        """
        by_op = {
            "i32": {"mul": (_ALL_BITS, 1), "other": (_ALL_BITS, 0)},
            "f32": {
                "add": (0x007FFF80, 0x3F800000),
                "mul": (0x80800000, 0x3F000000),
                "other": (0x807FFFFF, 0x3F800000),
            },
            "f16": {"add": (0x0380, 0x3C00), "mul": (0x8000, 0x3C00), "other": (0x83FF, 0x3C00)},
        }[self.dtype]
        return by_op.get(self.op, by_op["other"])


# A step takes the states of subgroups that run the same lanes, one subgroup per row, and returns each lane's result.
Step = Callable[[Array], Array]


@per_problem
def final_states(operation: Operation, seeds: Array, leaders: Array, lanes: Array, steps: int) -> Array:
    """Each invocation's state after the chain, in a workgroup where those with one leader form a subgroup."""
    in_lane_order = np.argsort(lanes)
    by_layout: dict[tuple[int, ...], list[Array]] = {}
    for leader in np.unique(leaders):
        members = in_lane_order[leaders[in_lane_order] == leader]
        by_layout.setdefault(tuple(lanes[members].tolist()), []).append(members)
    final = np.empty_like(seeds)
    for layout, subgroups in by_layout.items():
        step, invocations = _step(operation, np.array(layout)), np.array(subgroups)
        states = seeds[invocations]
        for _ in range(steps):
            states = states * MULTIPLIER + step(states)
        final[invocations] = states
    return final


def _step(operation: Operation, lane: Array) -> Step:
    if operation.op in BALLOTS:
        return _ballot(operation.op, lane)
    element = to_dtype(operation.dtype)
    unsigned = np.dtype(f"u{element.itemsize}")
    varying, always_set = map(np.uint32, operation.operand_bits)
    apply = _move(operation.op, lane) if operation.op in MOVES else _arithmetic(operation, lane)

    def step(states: Array) -> Array:
        if operation.op in ("and", "or"):
            one_bit = np.uint32(1) << (states >> 27)
            words = ~one_bit if operation.op == "and" else one_bit
        else:
            words = (states.view(np.int32) >> 7).view(np.uint32) & varying | always_set
        return apply(words.astype(unsigned, copy=False).view(element)).view(unsigned)

    return step


def _arithmetic(operation: Operation, lane: Array) -> Step:
    combine, element = _COMBINE[operation.op], to_dtype(operation.dtype)
    if operation.form == "reduce":
        return lambda values: combine.reduce(values, axis=1, dtype=element, keepdims=True)
    if operation.form == "clustered":
        _, starts, cluster = np.unique(lane // _CLUSTER, return_index=True, return_inverse=True)
        return lambda values: combine.reduceat(values, starts, axis=1, dtype=element).take(cluster, axis=1)
    # In an exclusive scan the first lane keeps its own value.
    last_included = np.maximum(np.arange(len(lane)) - (operation.form == "exclusive"), 0)
    return lambda values: combine.accumulate(values, axis=1, dtype=element).take(last_included, axis=1)


def _move(op: str, lane: Array) -> Step:
    source = _SOURCES[op](lane)
    ranks = np.searchsorted(lane, np.where(np.isin(source, lane), source, lane))
    return lambda values: values.take(ranks, axis=1)


def _ballot(op: str, lane: Array) -> Step:
    thresholds = np.full(len(lane), _ALL_BITS // (len(lane) + 1), np.uint32)
    if op in ("ballot_lsb", "ballot_msb"):
        thresholds[-1 if op == "ballot_lsb" else 0] = _ALL_BITS
    tallies: dict[str, Step] = {
        "ballot_count": lambda yes: yes.sum(axis=1, keepdims=True),
        "ballot_rank": lambda yes: yes.cumsum(axis=1) - yes,
        "ballot_lsb": lambda yes: lane[yes.argmax(axis=1, keepdims=True)],
        "ballot_msb": lambda yes: lane[::-1][yes[:, ::-1].argmax(axis=1, keepdims=True)],
        "all": lambda yes: np.logical_and.reduce(~yes, axis=1, keepdims=True),
        "any": lambda yes: np.logical_or.reduce(yes, axis=1, keepdims=True),
    }
    return lambda states: tallies[op](states <= thresholds).astype(np.uint32)
