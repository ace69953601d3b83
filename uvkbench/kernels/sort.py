"""A stable radix sort of 32-bit keys, alone or with a value for each, in the order of `numpy.sort`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    IllegalAxis,
    Kernel,
    Output,
    Resource,
    Scratch,
    ceil_div,
    checked_input,
    dtype_name,
    family,
    per_problem,
    random_array,
    require_at_most,
    require_choice,
    to_dtype,
)
from uvkbench.kernels.common.lookback import SPINS, Lookback, usual_order
from uvkbench.kernels.common.ordering import in_stable_order
from uvkbench.kernels.common.tiles import DTYPES, Tiling

VARIANTS = ("shared", "ballot")
ROUNDS = (1, 2, 4)

_DIGITS = 256
_PASSES = 4
# Enough workgroups for the first count to fill a large GPU.
_MAX_COUNTERS = 512
# The ticket counter with its padding, before the statuses of shaders/sort/lookback.glsl.
_TICKET_WORDS = 32
_MAX_LOADS = 8
_MAX_AHEAD = 4096
# The invocations of a team in `shared`, and the lanes that `ballot` plans for on an unknown device.
_TEAM = 32
_MAX_SLOTS = 32


@family
def kernel(
    keys: npt.ArrayLike,
    values: npt.ArrayLike | None = None,
    variant: str = "ballot",
    local_size: int = 256,
    loads: int = 8,
    rounds: int = 2,
    ahead: int = 0,
    order: str | None = None,
    capabilities: Capabilities | None = None,
    subgroup_size: int | None = None,
) -> Kernel:
    """The result is the sorted keys, or with `values` those in the keys' order.

    An invocation holds `4 * loads` keys, and a workgroup's keys pass through shared memory in `rounds` parts.
    With `ahead`, it also brings the keys of the tile that far on into the cache. `order` is as for `scan`.
    """
    require_choice("variant", variant, VARIANTS)
    tiling = Tiling(local_size, loads)
    require_at_most(_MAX_LOADS, loads=loads)
    require_choice("rounds", rounds, ROUNDS)
    if ahead not in range(_MAX_AHEAD + 1):
        raise IllegalAxis(f"ahead must be from 0 to {_MAX_AHEAD:,}, not {ahead!r}")
    array = checked_input(keys, DTYPES)
    payload = None if values is None else checked_input(values, DTYPES)
    if payload is not None and payload.size != array.size:
        raise ValueError(f"there are {array.size:,} keys and {payload.size:,} values")
    slots = ceil_div(local_size, _TEAM)
    if variant == "ballot":
        lanes = subgroup_size or (capabilities.subgroup_size if capabilities else _TEAM)
        # Narrow subgroups get a slot each, as far as that takes no more shared memory than the tile does.
        slots = min(ceil_div(local_size, lanes), max(slots, tiling.elements // _DIGITS), _MAX_SLOTS)
        if capabilities:
            slots = min(slots, capabilities.max_shared_bytes // (4 * _DIGITS) - 3)
    plan = _Plan(tiling, variant == "ballot", slots, rounds, ahead, Lookback(order or usual_order(capabilities)))
    timed = plan.launch(array, payload)
    timed.problem = {
        "dtype": dtype_name(array.dtype),
        "n": array.size,
        "payload": "keys" if values is None else "pairs",
    }
    # Five tiles, of which every other one stalls.
    n, stalling = tiling.ragged_lengths[0], replace(plan, lookback=plan.lookback.stalling())
    timed.edge_cases = lambda: [
        stalling.launch(_planted(n, dtype_name(array.dtype)), None if payload is None else random_array(n, "u32", 1), 3)
    ]
    return timed


@dataclass(frozen=True)
class _Plan:
    tiling: Tiling
    by_ballot: bool
    slots: int
    rounds: int
    ahead: int
    lookback: Lookback

    def launch(self, keys: Array, values: Array | None, most_counters: int = _MAX_COUNTERS) -> Kernel:
        n, tiles = keys.size, self.tiling.tiles(keys.size)
        arrays = [keys] if values is None else [keys, values]

        def output(array: Array) -> Output:
            # As words, so that the order of the two zeros and of NaNs is checked too.
            return Output(n, "u32", reference=lambda: reference(keys, array).view(np.uint32))

        results = [output(array) for array in arrays]
        rooms: list[Sequence[Resource]] = [[Scratch(n) for _ in arrays], results]
        totals, starts = Scratch((_PASSES, _DIGITS)), Scratch((_PASSES, _DIGITS))
        board = Scratch(_TICKET_WORDS + 2 * tiles * _DIGITS)
        element = f"ELEMENT_{dtype_name(keys.dtype)}"
        local_size, held = self.tiling.local_size, 4 * self.tiling.loads
        digits_each = ceil_div(_DIGITS, local_size)
        stage_words = max(self.tiling.elements // self.rounds, self.slots * _DIGITS * (1 if self.by_ballot else 2))
        counters = min(tiles, most_counters)
        count = Dispatch(
            "sort/totals.comp",
            [keys, totals],
            groups=counters,
            local_size=local_size,
            constants={"KEYS": held},
            push=[n],
            defines={element: 1},
            loop_iterations=ceil_div(tiles, counters) * (7 * held + 1) + 2 * _PASSES * digits_each,
        )
        steps = [count, Dispatch("sort/starts.comp", [totals, starts], groups=_PASSES)]
        # A tile that is known to stall is not worth a long wait.
        spins = 1 if self.lookback.stall_every else SPINS
        # Counts the loops that should be unrolled, since a driver need not do so.
        usual = held * (20 + local_size // 4) + 4 * self.slots * digits_each + 10 * spins
        recounts = self.lookback.most_passed(tiles) * (held + 24 * digits_each)
        sources: list[Resource] = list(arrays)
        for number, targets in enumerate(rooms * 2):
            scatter = Dispatch(
                "sort/scatter.comp",
                [sources[0], board, starts, targets[0], *sources[1:], *targets[1:]],
                groups=self.tiling.groups(n),
                local_size=local_size,
                constants={
                    "KEYS": held,
                    "SLOTS": self.slots,
                    "ROUNDS": self.rounds,
                    "STAGE_WORDS": stage_words,
                    "AHEAD": self.ahead,
                    "TICKETS": self.lookback.by_ticket,
                },
                push=[n, number, spins, self.lookback.stall_every],
                defines=dict.fromkeys([element, *["SUBGROUPS"] * self.by_ballot, *["VALUES"] * len(arrays[1:])], 1),
                loop_iterations=usual + recounts,
                usual_iterations=usual,
            )
            steps.append(scatter)
            sources = list(targets)
        return Kernel(
            *steps,
            bytes_moved=2 * sum(array.nbytes for array in arrays),
            operations=n,
            result=lambda read: read(results[-1]).view(arrays[-1].dtype),
        )


@per_problem
def reference(keys: Array, array: Array) -> Array:
    """`array` in the stable order of `keys`."""
    return in_stable_order(keys, array)


@per_problem
def _planted(n: int, dtype: str) -> Array:
    """Random keys, many ties, a run of one key, and the words on each side of each type's limits."""
    words = random_array(n, "u32").copy()
    words[: n // 3] &= 0x81018001
    words[n // 3 : n // 2] = words[n // 2]
    limits = 0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0, 0x7F800000, 0x7F800001, 0xFF800000, 0x80000001, 1
    words[-18:] = limits * 2
    return words.view(to_dtype(dtype))
