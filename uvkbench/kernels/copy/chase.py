"""Memory latency: dependent loads along one random cycle through every cache line of a working set."""

import numpy as np

from uvkbench import (
    Array,
    Dispatch,
    Kernel,
    Output,
    Unsupported,
    ceil_div,
    per_problem,
    require_at_most,
    require_positive,
)

# 128 bytes, the longest cache line of today's GPUs.
LINE_WORDS = 32
# A chaser is one invocation that follows the chain. This many run at once, and still leave the memory system idle.
MAX_CHASERS = 128
MAX_STEPS = 2**24


def kernel(words: int, steps: int, max_chasers: int) -> Kernel:
    """Every run visits every line. Where one chaser's steps are too few for that, several share the cycle."""
    require_positive(steps=steps, max_chasers=max_chasers)
    require_at_most(MAX_STEPS, steps=steps)
    lines = ceil_div(words, LINE_WORDS)
    chasers = ceil_div(lines, steps)
    if chasers > max_chasers:
        raise Unsupported(f"visiting {lines:,} cache lines needs at least {ceil_div(lines, max_chasers):,} steps")
    order, chain = _cycle(lines)
    ends = Output((chasers, 2), "u32", reference=lambda: _ends(lines, steps))
    buffers = (chain, order[::steps], ends)
    return Kernel(
        Dispatch("copy/chase.comp", buffers, groups=chasers, push=[steps], loop_iterations=steps),
        dependent_steps=steps,
        metrics=lambda read: {"chasers": chasers},
    )


@per_problem
def _cycle(lines: int) -> tuple[Array, Array]:
    """The first word of each line in the order of visiting, and the buffer in which each names the next."""
    order = np.random.default_rng(0).permutation(np.arange(lines, dtype=np.uint32) * np.uint32(LINE_WORDS))
    chain = np.zeros(lines * LINE_WORDS, np.uint32)
    chain[order] = np.roll(order, -1)
    return order, chain


@per_problem
def _ends(lines: int, steps: int) -> Array:
    order, _ = _cycle(lines)
    chasers = ceil_div(lines, steps)
    passed = np.resize(np.roll(order, -1), (chasers, steps))
    return np.stack([passed[:, -1], passed.sum(axis=1, dtype=np.uint32)], axis=1)
