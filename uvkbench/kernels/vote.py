"""Workgroup-wide AND, OR and COUNT: a barrier that returns the vote to every invocation."""

import numpy as np
import numpy.typing as npt

from uvkbench import (
    DTYPES,
    Array,
    Dispatch,
    Kernel,
    Output,
    ceil_div,
    checked_input,
    family,
    per_problem,
    random_array,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.chains import latency_steps
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import spread

# In the order of the shader's constants.
OPS = ("and", "or", "count")
VARIANTS = ("ballot", "atomic", "tree")

_PREDICATE_TYPES = ("bool", *(name for name in DTYPES if not name.startswith("f")))
# In this many steps, each of the three counters of wg_vote.glsl is used, cleared and used again.
_EDGE_STEPS = 7


@family(prefers=Portable())
def kernel(
    predicates: npt.ArrayLike, op: str = "count", variant: str = "ballot", local_size: int = 256, steps: int = 1
) -> Kernel:
    """Take a vote in each run of `local_size` predicates, which is one workgroup. The last run may be shorter.

    Any integer but zero is true. With `steps` over 1, the result is a hash of that many dependent votes.
    """
    require_choice("op", op, OPS)
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size, steps=steps)
    local_size, steps = int(local_size), int(steps)
    timed = _launch(_words(checked_input(predicates, _PREDICATE_TYPES)), op, variant, local_size, steps)
    timed.edge_cases = lambda: [_launch(_planted(local_size), op, variant, local_size, _EDGE_STEPS)]
    return timed


def _launch(words: Array, op: str, variant: str, local_size: int, steps: int) -> Kernel:
    n = len(words)
    groups = ceil_div(n, local_size)
    digests = Output(n, "u32", reference=lambda: _reference(words, op, local_size, steps))
    dispatch = Dispatch(
        f"vote/{variant}.comp",
        [words, digests],
        groups=spread(groups),
        local_size=local_size,
        constants={"OP": OPS.index(op)},
        push=[n, steps],
        loop_iterations=steps * (2 + local_size.bit_length() if variant == "tree" else 1),
    )
    return Kernel(
        dispatch,
        operations=n * steps,
        dependent_steps=latency_steps(n, steps),
        result=lambda read: read(digests).astype(bool if steps == 1 and op != "count" else np.int64),
    )


@per_problem
def _words(predicates: Array) -> Array:
    return np.not_equal(predicates, 0).astype(np.uint32)


@per_problem
def _reference(words: Array, op: str, local_size: int, steps: int) -> Array:
    starts = np.arange(0, len(words), local_size)
    voters = np.diff(starts, append=len(words))
    ayes = np.add.reduceat(words, starts)
    # A step votes on the predicates or, after an odd digest, on their opposites.
    counts = np.stack([ayes, voters - ayes])
    plain, opposite = {"and": counts == voters, "or": counts > 0, "count": counts}[op].astype(np.uint32)
    digests = np.zeros(len(starts), np.uint32)
    for step in range(steps):
        digests = digests * np.uint32(33) + np.uint32(step) + np.where(digests & 1, opposite, plain)
    return np.repeat(digests, voters)


@per_problem
def _planted(local_size: int) -> Array:
    """Unanimous workgroups and lone voters, which random predicates never give, then a partial workgroup."""
    lone_voters = [0, local_size // 3, local_size // 2, local_size - 1]
    rows = np.zeros((len(lone_voters) + 2, local_size), bool)
    rows[np.arange(len(lone_voters)), lone_voters] = True
    rows[-1] = random_array(local_size) > 0
    partial = np.ones(ceil_div(local_size, 2), bool)
    return np.concatenate([rows.ravel(), ~rows.ravel(), partial]).astype(np.uint32)
