"""What the shared-memory loops of `copy` and `unaligned` have in common, and the kernel of `copy`'s op `shared`."""

import numpy as np

from uvkbench import (
    Array,
    Dispatch,
    Kernel,
    Output,
    ceil_div,
    per_problem,
    random_array,
    require_at_most,
    require_positive,
)

MAX_INVOCATIONS = 2**24
MAX_STEPS = 2**24

_TILE_WORDS = 4096
_BYTES_PER_TRIP = 64


def require_loop(invocations: int, steps: int) -> None:
    require_positive(invocations=invocations, steps=steps)
    require_at_most(MAX_INVOCATIONS, invocations=invocations)
    require_at_most(MAX_STEPS, steps=steps)


def cyclic_sums(values: Array, count: int) -> Array:
    """For each row, the sum modulo 2^32 of `count` rows from there on, going round at the end."""
    laps, rest = divmod(count, len(values))
    running = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values, values]), axis=0, dtype=np.uint32)
    whole = np.uint32(laps) * values.sum(axis=0, dtype=np.uint32, keepdims=True)
    return np.asarray(whole + running[rest : rest + len(values)] - running[: len(values)])


def tile_of(words: Array, count: int) -> Array:
    """The first `count` words, repeated if there are fewer."""
    return words[:count] if words.size >= count else np.resize(words, count)


def strided_reads(words: Array, local_size: int, width: int, stride: int, invocations: int, steps: int) -> Kernel:
    require_positive(stride=stride)
    require_loop(invocations, steps)
    timed = _strided_reads(tile_of(words, _TILE_WORDS), local_size, width, stride, invocations, steps)
    # After whole laps of the tile every invocation has the same sum, whatever its stride.
    timed.edge_cases = lambda: [
        _strided_reads(random_array(_TILE_WORDS, "u32"), local_size, width, stride, 2 * local_size + 3, 5)
    ]
    return timed


def _strided_reads(tile: Array, local_size: int, width: int, stride: int, invocations: int, steps: int) -> Kernel:
    sums = Output(invocations, "u32", reference=lambda: _sums(tile, width, stride, invocations, steps))
    dispatch = Dispatch(
        "copy/shared.comp",
        [tile, sums],
        groups=ceil_div(invocations, local_size),
        local_size=local_size,
        push=[invocations, stride, steps],
        defines={"WIDTH": width},
        loop_iterations=ceil_div(_TILE_WORDS, local_size) + steps * (1 + _BYTES_PER_TRIP // width),
    )
    size = invocations * steps * _BYTES_PER_TRIP
    return Kernel(dispatch, bytes_moved=size, operations=size // 4)


@per_problem
def _sums(tile: Array, width: int, stride: int, invocations: int, steps: int) -> Array:
    elements = tile.reshape(-1, width // 4).sum(axis=1, dtype=np.uint32)
    starts = elements.size // 2
    read = np.arange(starts)[:, None] + np.arange(0, starts, starts * width // _BYTES_PER_TRIP)
    by_start = cyclic_sums(elements[read].sum(axis=1, dtype=np.uint32), steps)
    return np.asarray(by_start[np.arange(invocations) * stride % starts])
