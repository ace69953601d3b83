"""The variants `shared` and `ballot`: one count of the digits, then a pass for each byte of the keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from uvkbench import Capabilities, Dispatch, Kernel, Resource, Scratch, ceil_div
from uvkbench.kernels.common.lookback import SPINS, Lookback
from uvkbench.kernels.common.tiles import Tiling
from uvkbench.kernels.sort.outputs import Sorting

_DIGITS = 256
_PASSES = 4
# Enough workgroups for the first count to fill a large GPU.
_MAX_COUNTERS = 512
# The ticket counter with its padding, before the statuses of shaders/sort/lookback.glsl.
_TICKET_WORDS = 32
# The invocations of a team in `shared`, and the lanes that `ballot` plans for on an unknown device.
_TEAM = 32
_MAX_SLOTS = 32


def slots_for(tiling: Tiling, by_ballot: bool, device: Capabilities | None, subgroup_size: int | None) -> int:
    """How many sets of counters a workgroup ranks its keys against."""
    slots = ceil_div(tiling.local_size, _TEAM)
    if not by_ballot:
        return slots
    lanes = subgroup_size or (device.subgroup_size if device else _TEAM)
    # Narrow subgroups get a slot each, as far as that takes no more shared memory than the tile does.
    slots = min(ceil_div(tiling.local_size, lanes), max(slots, tiling.elements // _DIGITS), _MAX_SLOTS)
    return min(slots, device.max_shared_bytes // (4 * _DIGITS) - 3) if device else slots


@dataclass(frozen=True)
class Radix:
    tiling: Tiling
    by_ballot: bool
    slots: int
    rounds: int
    ahead: int
    lookback: Lookback

    def kernel(self, sorting: Sorting) -> Kernel:
        timed = self._launch(sorting, _MAX_COUNTERS)
        # Five tiles, of which every other one stalls.
        n, stalling = self.tiling.ragged_lengths[0], replace(self, lookback=self.lookback.stalling())
        timed.edge_cases = lambda: [stalling._launch(sorting.planted(n), 3)]
        return timed

    def _launch(self, sorting: Sorting, most_counters: int) -> Kernel:
        n, arrays, tiles = sorting.n, sorting.arrays, self.tiling.tiles(sorting.n)
        rooms: list[Sequence[Resource]] = [[Scratch(n) for _ in arrays], sorting.outputs]
        totals, starts = Scratch((_PASSES, _DIGITS)), Scratch((_PASSES, _DIGITS))
        board = Scratch(_TICKET_WORDS + 2 * tiles * _DIGITS)
        local_size, held = self.tiling.local_size, 4 * self.tiling.loads
        digits_each = ceil_div(_DIGITS, local_size)
        stage_words = max(self.tiling.elements // self.rounds, self.slots * _DIGITS * (1 if self.by_ballot else 2))
        counters = min(tiles, most_counters)
        count = Dispatch(
            "sort/totals.comp",
            [arrays[0], totals],
            groups=counters,
            local_size=local_size,
            constants={"KEYS": held},
            push=[n],
            defines={sorting.element: 1},
            loop_iterations=ceil_div(tiles, counters) * (7 * held + 1) + 2 * _PASSES * digits_each,
        )
        steps = [count, Dispatch("sort/starts.comp", [totals, starts], groups=_PASSES)]
        # A tile that is known to stall is not worth a long wait.
        spins = 1 if self.lookback.stall_every else SPINS
        # Counts the loops that should be unrolled, since a driver need not do so.
        usual = held * (20 + local_size // 4) + 4 * self.slots * digits_each + 10 * spins
        recounts = self.lookback.most_passed(tiles) * (held + 24 * digits_each)
        defines = [sorting.element, *["SUBGROUPS"] * self.by_ballot, *["VALUES"] * sorting.has_values]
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
                defines=dict.fromkeys(defines, 1),
                loop_iterations=usual + recounts,
                usual_iterations=usual,
            )
            steps.append(scatter)
            sources = list(targets)
        return sorting.kernel(*steps)
