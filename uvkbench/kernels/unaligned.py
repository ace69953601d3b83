"""16-byte loads and stores at every byte offset, in storage buffers and in shared memory, within Vulkan's rules."""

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
    Unsupported,
    ceil_div,
    family,
    per_problem,
    random_array,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import spread
from uvkbench.kernels.common.shared_tile import cyclic_sums, require_loop, tile_of
from uvkbench.kernels.common.words import any_array, to_words
from uvkbench.model.arrays import to_bytes

MEMORIES = ("buffer", "shared")
OPS = ("load", "store")
VARIANTS = ("vector", "realign", "words", "bytes")

_LOADED_SLOTS = 256
# The unrolled loops of one access, should a driver keep them as loops.
_TRIPS_PER_ACCESS = 17


@dataclass(frozen=True)
class _Access:
    op: str
    offset: int
    variant: str
    local_size: int

    @property
    def constants(self) -> dict[str, int]:
        return {"OFFSET": self.offset, "STORES": self.op == "store"}

    @property
    def defines(self) -> dict[str, int]:
        return {f"VARIANT_{self.variant}": 1, "ARRAY_OFFSET": self.offset if self.variant == "vector" else 0}


@family(prefers=Portable())
def kernel(
    x: npt.ArrayLike,
    memory: str = "buffer",
    op: str = "load",
    offset: int = 4,
    variant: str = "words",
    local_size: int = 256,
    invocations: int = 1024,
    steps: int = 16,
) -> Kernel:
    """`offset` is in bytes. `invocations` and `steps` size the loop over shared memory."""
    require_choice("memory", memory, MEMORIES)
    require_choice("op", op, OPS)
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size)
    if not isinstance(offset, int | np.integer) or not 0 <= offset < 16:
        raise IllegalAxis(f"offset must be a whole number from 0 to 15, not {offset!r}")
    array = any_array(x)
    if variant == "vector" and offset % 4:
        raise Unsupported(f"Vulkan aligns a vector of words to at least 4 bytes, so it cannot lie at offset {offset}")
    access = _Access(op, int(offset), variant, local_size)
    if memory == "buffer":
        timed = _in_buffer(array, access)
        timed.edge_cases = lambda: [_in_buffer(random_array(32 * local_size + 27, "u8"), access)]
    else:
        require_loop(invocations, steps)
        timed = _in_shared(array, access, invocations, steps)
        # After whole laps of the tile, the sums no longer show where each load was.
        timed.edge_cases = lambda: [_in_shared(random_array(4099, "u32"), access, 2 * local_size + 3, 6)]
    return timed


def _in_buffer(array: Array, access: _Access) -> Kernel:
    source = to_words(array, 16, margin=16)
    slots, offset = ceil_div(array.nbytes, 16), access.offset
    if access.op == "store":
        # One more store, of zeros, completes the last vector, and itself ends in a spare one.
        slots += 1
        start, size, returned = 16 - offset, 16 * (slots + 1), array.nbytes + offset
    else:
        start, size, returned = 16 + offset, 16 * slots, max(0, array.nbytes - offset)
    expected = Expected(to_bytes(source)[start : start + 16 * slots], prefix=True)
    target = Output(size, "u8", reference=lambda: expected)
    groups = ceil_div(slots, access.local_size)
    dispatch = Dispatch(
        "unaligned/buffer.comp",
        [source, target],
        groups=spread(groups),
        local_size=access.local_size,
        constants=access.constants,
        push=[slots],
        defines=access.defines,
        loop_iterations=2 * _TRIPS_PER_ACCESS,
    )
    return Kernel(dispatch, bytes_moved=2 * array.nbytes, result=lambda read: read(target)[:returned])


def _in_shared(array: Array, access: _Access, invocations: int, steps: int) -> Kernel:
    stores = access.op == "store"
    slots = 1 + (access.local_size if stores else _LOADED_SLOTS)
    tile = tile_of(to_words(array), 4 * slots)
    if stores:
        # The first invocation has no neighbour before it.
        tile = np.concatenate([np.zeros(4, np.uint32), tile[:-4]])
    reference = _left_by_stores if stores else _sums_of_loads
    results = Output((invocations, 4), "u32", reference=lambda: reference(tile, access.offset, invocations, steps))
    dispatch = Dispatch(
        "unaligned/shared.comp",
        [tile, results],
        groups=ceil_div(invocations, access.local_size),
        local_size=access.local_size,
        constants={**access.constants, "SLOTS": slots},
        push=[invocations, steps, 0],
        defines=access.defines,
        loop_iterations=(steps + ceil_div(slots, access.local_size) + 1) * _TRIPS_PER_ACCESS,
        # Shared blocks are SPIR-V 1.4.
        vulkan="1.2" if access.variant == "vector" else "1.1",
    )
    return Kernel(dispatch, bytes_moved=16 * invocations * steps, operations=invocations * steps)


def _vectors_from(tile: Array, start: int) -> Array:
    """One vector fewer than the tile has, from that byte on."""
    return to_bytes(tile)[start : start + tile.nbytes - 16].copy().view(np.uint32).reshape(-1, 4)


@per_problem
def _sums_of_loads(tile: Array, offset: int, invocations: int, steps: int) -> Array:
    return np.resize(cyclic_sums(_vectors_from(tile, offset), steps), (invocations, 4))


@per_problem
def _left_by_stores(seeds: Array, offset: int, invocations: int, steps: int) -> Array:
    return np.resize(_vectors_from(seeds * np.uint32(steps + 1), 16 - offset), (invocations, 4))
