"""What synchronisation costs: atomics and memory barriers by scope and order, barrier(), and the end of a dispatch."""

import functools

import numpy as np

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    IllegalAxis,
    Kernel,
    Output,
    Resource,
    Unsupported,
    ceil_div,
    family,
    per_problem,
    random_array,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.chains import MULTIPLIER, latency_steps
from uvkbench.kernels.fence.orders import ORDERS, SCOPES, SHARINGS, Ordering, message, tickets

OPS = ("atomic", "memory_barrier", "message", "barrier", "boundary")
VARIANTS = ("dependent", "independent")

# The limit is low because each dispatch has a pipeline and a buffer of its own.
_MAX_DISPATCHES = 256


def why_illegal(op: str, scope: str, order: str, sharing: str) -> str | None:
    """Return the reason why these axes cannot be combined, or None if they can."""
    if op == "message" and sharing == "none":
        return "a message needs a partner: sharing cannot be none"
    if op in ("atomic", "memory_barrier") and not Ordering(scope, order, sharing).covers_sharers:
        return f"scope {scope} is too narrow for a counter with sharing {sharing}"
    return None


def gives_up(op: str, variant: str) -> str | None:
    """Name the guarantee that this configuration lacks, or return None. Such cases are ranked apart."""
    return "ordering between dispatches" if (op, variant) == ("boundary", "independent") else None


@family(gives_up=gives_up)
def kernel(
    *,
    op: str = "atomic",
    scope: str = "queue_family",
    order: str = "acquire_release",
    sharing: str = "all",
    variant: str = "dependent",
    n: int = 512,
    local_size: int = 128,
    steps: int = 16,
    capabilities: Capabilities | None = None,
) -> Kernel:
    """`n` invocations, rounded up to whole workgroups, each take `steps` steps. In `boundary` a step is a dispatch.

    `scope`, `order` and `sharing` apply to atomic, memory_barrier and message, and `variant` to boundary.
    """
    require_choice("op", op, OPS)
    require_choice("scope", scope, SCOPES)
    require_choice("order", order, ORDERS)
    require_choice("sharing", sharing, SHARINGS)
    require_choice("variant", variant, VARIANTS)
    require_positive(n=n, local_size=local_size, steps=steps)
    if reason := why_illegal(op, scope, order, sharing):
        raise IllegalAxis(reason)
    if op in ("atomic", "message") and order != "relaxed" and capabilities and capabilities.runs_on_metal:
        raise Unsupported(f"all of Metal's atomics are relaxed, so the order {order} means nothing there")
    groups, ordering = ceil_div(n, local_size), Ordering(scope, order, sharing)
    if op == "boundary":
        return _boundary(variant == "dependent", n, local_size, steps)
    if op == "barrier":
        return _barrier(groups, local_size, steps)
    if op == "message":
        # With sharing=all a partner is in another workgroup, so there must be at least two.
        return message(ordering, max(groups, 2 if sharing == "all" else 1), local_size, steps)
    return tickets(ordering, op == "memory_barrier", groups, local_size, steps)


def _barrier(groups: int, local_size: int, steps: int) -> Kernel:
    seeds, shape = random_array(local_size, "u32"), (groups, local_size)
    states = Output(shape, "u32", reference=lambda: np.broadcast_to(_exchanged(seeds, steps), shape))
    dispatch = Dispatch(
        "fence/barrier.comp", [seeds, states], groups=groups, local_size=local_size, push=[steps], loop_iterations=steps
    )
    n = groups * local_size
    return Kernel(dispatch, operations=n * steps, dependent_steps=latency_steps(n, steps))


@per_problem
def _exchanged(states: Array, steps: int) -> Array:
    partner = (np.arange(len(states)) + len(states) // 2 + 1) % len(states)
    for _ in range(steps):
        states = states * MULTIPLIER + (states[partner] >> 7)
    return states


def _boundary(dependent: bool, n: int, local_size: int, steps: int) -> Kernel:
    """Each dispatch reads what the one before wrote, behind a barrier, or else all read the input, with none."""
    if steps > _MAX_DISPATCHES:
        raise Unsupported(f"a chain of {steps:,} dispatches is over the limit of {_MAX_DISPATCHES}")
    start = random_array(n, "u32")
    source: Resource = start
    dispatches = []
    for step in range(steps):
        target = Output(n, "u32", reference=functools.partial(_passed_on, start, step + 1 if dependent else 1))
        # The first dispatch has no barrier. That also keeps the chain off Kompute, which orders dispatches by host
        # copies.
        waits = dependent and step > 0
        groups = ceil_div(n, local_size)
        dispatches.append(
            Dispatch(
                "fence/boundary.comp", [source, target], groups=groups, local_size=local_size, push=[n], barrier=waits
            )
        )
        source = target if dependent else start
    return Kernel(*dispatches, bytes_moved=2 * start.nbytes * steps, dependent_steps=steps)


def _passed_on(start: Array, links: int) -> Array:
    return (start[::-1] if links % 2 else start) + np.uint32(links)
