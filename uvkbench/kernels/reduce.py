"""The sum, minimum or maximum of an array, in the array's own type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    Expected,
    Fill,
    Kernel,
    Output,
    Resource,
    Scratch,
    Step,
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
from uvkbench.kernels.common.float_sums import expected_sum, sparse_ones, whole_floats
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.lookback import with_gathering
from uvkbench.kernels.common.tiles import DTYPES, FLOAT_SUM, MAX, MIN, SUM, Tiling

OPS = ("sum", "min", "max")
ONE_WORKGROUP = ("loop", "subgroup", "atomic")
WHOLE_GRID = ("global_atomic", "float_atomic", "grid", "gather")
VARIANTS = (*ONE_WORKGROUP, "tree", *WHOLE_GRID)
_ATOMIC = ("atomic", "global_atomic", "float_atomic")

# As in shaders/reduce/elements.glsl.
_TYPES = {"u32": 0, "i32": 1, "f32": 2}

# The elements that 128 invocations take with four loads each.
_SMALL_TILE = 2048
_SHORT_PER_CORE = 1 << 15


def gives_up(variant: str, op: str, dtype: str) -> str | None:
    """Atomics add in the order of arrival, which only a sum of floats can show."""
    return "repeatable rounding" if variant in _ATOMIC and (op, dtype) == ("sum", "f32") else None


def _launch_for(capabilities: Capabilities, x: npt.ArrayLike, **_: Any) -> dict[str, Any]:
    n, cores, most = np.size(x), capabilities.cores, capabilities.max_workgroup()
    if n > _SMALL_TILE and not capabilities.starts_groups_in_order:
        return {}
    # While the array is short, small and few workgroups finish soonest. The memory's full speed takes 2,048 invocations
    # on each core.
    if n <= _SHORT_PER_CORE * cores:
        size, each = min(128 if n <= _SMALL_TILE * cores else 256, most), 2
    else:
        size, each = min(512, most), 2048 // min(512, most)
    return {"variant": "gather", "local_size": size, "loads": 4, "groups": each * cores}


@family(gives_up=gives_up, prefers=Portable(_launch_for, without_subgroups="tree"))
def kernel(
    x: npt.ArrayLike,
    op: str = "sum",
    variant: str = "grid",
    local_size: int = 256,
    loads: int = 4,
    groups: int = 1024,
) -> Kernel:
    """Reduce `x` to its sum, minimum or maximum.

    `loop`, `subgroup` and `atomic` use one workgroup. In the others an invocation takes `4 * loads` elements of each
    tile. `tree` has a workgroup for each tile, and the rest have at most `groups`.
    """
    require_choice("op", op, OPS)
    require_choice("variant", variant, VARIANTS)
    tiling = Tiling(1 if variant == "loop" else local_size, 1 if variant in ONE_WORKGROUP else loads)
    groups = groups if variant in WHOLE_GRID else 1
    require_positive(groups=groups)
    array = checked_input(x, DTYPES)
    plan = _Plan(op, dtype_name(array.dtype), variant, tiling)
    if variant == "float_atomic" and plan.operation != FLOAT_SUM:
        raise Unsupported("float_atomic only sums f32: use variant=global_atomic for other types and ops")
    timed = plan.launch(array, groups)
    timed.edge_cases = lambda: plan.edge_cases(array.size, groups)
    return timed


@dataclass(frozen=True)
class _Plan:
    op: str
    dtype: str
    variant: str
    tiling: Tiling
    # If this is n, every nth workgroup of `gather` publishes nothing, as if it had stalled.
    stall_every: int = 0

    @property
    def operation(self) -> int:
        return {"sum": FLOAT_SUM if self.dtype == "f32" else SUM, "min": MIN, "max": MAX}[self.op]

    def launch(self, array: Array, groups: int, exact: bool = False) -> Kernel:
        n = array.size
        groups = min(groups, self.tiling.tiles(n), MAX_GROUPS)

        def reference() -> Array | Expected:
            if self.operation == FLOAT_SUM and not exact:
                return expected_sum(array, self._depth(n, groups))
            return _exact_reference(array, self.op)

        result = Output((), self.dtype, reference=reference)
        steps = self._steps(array, result, n, groups)
        return Kernel(*steps, bytes_moved=array.nbytes, operations=n, result=lambda read: read(result)[()])

    def edge_cases(self, n: int, groups: int) -> Iterator[Kernel]:
        """Three workgroups share five tiles, so that some go round twice. In `gather`, the first stalls."""
        stalling = replace(self, stall_every=2)
        short, long = lengths = self.tiling.ragged_lengths
        if self.operation == FLOAT_SUM:
            yield from (stalling.launch(whole_floats(length), min(groups, 3), exact=True) for length in lengths)
            yield self.launch(sparse_ones(n), groups, exact=True)
        elif self.op == "sum":
            yield from (stalling.launch(random_array(length, self.dtype), min(groups, 3)) for length in lengths)
        else:
            # The last three elements are read one by one, and the fourth from the end by a tile's last load.
            for length, place in (short, 0), (short, 3 * self.tiling.elements - 1), (short, -1), (long, -4):
                yield stalling.launch(_planted(length, self.dtype, self.op, place), min(groups, 3))

    def _steps(self, source: Resource, result: Output, n: int, groups: int) -> list[Step]:
        tiling = self.tiling
        if self.variant in ONE_WORKGROUP:
            return [self._dispatch([source, result], n, 1, ceil_div(n, tiling.local_size))]
        if self.variant == "tree":
            tiles = tiling.tiles(n)
            target = result if tiles == 1 else Scratch(tiles)
            first = self._dispatch([source, target], n, tiling.groups(n), 4 * tiling.loads)
            return [first] if tiles == 1 else [first, *self._steps(target, result, tiles, groups)]
        trips = ceil_div(tiling.tiles(n), groups) * (3 + 2 * tiling.loads)
        if self.variant == "grid":
            trips += 2 * ceil_div(groups, tiling.local_size)
            return [self._dispatch([source, result, Scratch(groups), Scratch(1)], n, groups, trips)]
        if self.variant == "gather":
            gather = self._dispatch([source, result, Scratch((groups, 2))], n, groups, trips)
            return [with_gathering(gather, groups, trips)]
        return [Fill(result, self._identity()), self._dispatch([source, result], n, groups, trips + groups)]

    def _dispatch(self, buffers: list[Resource], n: int, groups: int | tuple[int, int], trips: int) -> Dispatch:
        constants = {"OPERATION": self.operation, "TYPE": _TYPES[self.dtype]}
        if self.variant not in ONE_WORKGROUP:
            constants["LOADS"] = self.tiling.loads
        return Dispatch(
            f"reduce/{self.variant}.comp",
            buffers,
            groups=groups,
            local_size=self.tiling.local_size,
            constants=constants,
            push=[n, self.stall_every],
            loop_iterations=trips + self.tiling.local_size + 16,
        )

    def _identity(self) -> int:
        """The bits of the element that changes no result."""
        low, high = _extremes(self.dtype)
        return 0 if self.op == "sum" else int((high if self.op == "min" else low).view(np.uint32))

    def _depth(self, n: int, groups: int) -> int:
        """The most additions that an element passes through, whatever order a workgroup adds in."""
        tiling = self.tiling
        if self.variant in ONE_WORKGROUP:
            return ceil_div(n, tiling.local_size) + tiling.local_size
        if self.variant == "tree":
            return tiling.levels(n) * (4 * tiling.loads + tiling.local_size.bit_length())
        return ceil_div(tiling.tiles(n), groups) + tiling.loads + 6 + tiling.local_size + groups


def _extremes(dtype: str) -> Array:
    if dtype == "f32":
        return np.array([-np.inf, np.inf], np.float32)
    limits = np.iinfo(np.int32 if dtype == "i32" else np.uint32)
    return np.array([limits.min, limits.max], limits.dtype)


@per_problem
def _exact_reference(array: Array, op: str) -> Array:
    return np.asarray(array.sum(dtype=array.dtype) if op == "sum" else getattr(array, op)())


@per_problem
def _planted(n: int, dtype: str, op: str, place: int) -> Array:
    """The answer lies at `place`, where random data seldom puts it. For floats it is a NaN if `place` is 0."""
    array = random_array(n, dtype).copy()
    low, high = _extremes(dtype)
    array[place] = np.nan if dtype == "f32" and not place else low if op == "min" else high
    return array
