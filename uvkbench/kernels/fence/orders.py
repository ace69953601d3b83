"""Atomics, memory barriers and message passing at each scope and order of the Vulkan memory model."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from uvkbench import MAX_ARRAY_BYTES, Array, Dispatch, Kernel, Output, Reader, Scratch, Unsupported, per_problem
from uvkbench.kernels.common.chains import latency_steps

# From the narrowest to the widest.
SCOPES = {
    "subgroup": "gl_ScopeSubgroup",
    "workgroup": "gl_ScopeWorkgroup",
    "queue_family": "gl_ScopeQueueFamily",
    "device": "gl_ScopeDevice",
}
# Both in the order of the shaders' constants.
ORDERS = ("relaxed", "acquire", "release", "acquire_release")
SHARINGS = ("none", "subgroup", "workgroup", "all")

_MAX_TICKETS = 2**31


class Ordering(NamedTuple):
    """`sharing` says which invocations use the same memory."""

    scope: str
    order: str
    sharing: str

    @property
    def covers_sharers(self) -> bool:
        return list(SCOPES).index(self.scope) >= SHARINGS.index(self.sharing) - 1


def tickets(ordering: Ordering, as_barrier: bool, groups: int, local_size: int, steps: int) -> Kernel:
    n = groups * local_size
    if (n if ordering.sharing == "all" else local_size) * steps > _MAX_TICKETS:
        raise Unsupported(f"{steps:,} steps of {n:,} invocations are over the limit of 2^31 tickets per counter")
    counters = Output(n, "u32", initial=_zeros(n), check=functools.partial(_counter_fault, steps))
    notes = Output(n, "u32", reference=lambda: np.broadcast_to(steps - 1, n))
    reports = Output((groups, local_size, 2), "u32", check=functools.partial(_ticket_fault, ordering.sharing, steps))
    dispatch = Dispatch(
        "fence/tickets.comp",
        [counters, notes, reports],
        groups=groups,
        local_size=local_size,
        constants={
            "ORDER": ORDERS.index(ordering.order),
            "SHARING": SHARINGS.index(ordering.sharing),
            "AS_BARRIER": as_barrier,
        },
        push=[steps],
        defines={"SCOPE": SCOPES[ordering.scope]},
        loop_iterations=steps,
    )
    return Kernel(
        dispatch, operations=n * steps, dependent_steps=latency_steps(n, steps), result=lambda read: read(counters)
    )


def _counter_fault(steps: int, counters: Array) -> str | None:
    drawn, expected = int(counters.sum(dtype=np.uint64)), len(counters) * steps
    return None if drawn == expected else f"the counters gave out {drawn:,} tickets, expected {expected:,}"


def _ticket_fault(sharing: str, steps: int, reports: Array) -> str | None:
    """Check that the values (tickets) drawn from each counter are 0, 1, 2 ... with none missing and none twice."""
    groups, local_size, _ = reports.shape
    counter, sums = reports.reshape(-1, 2).T
    # Which invocations form a subgroup is the device's choice, but they are of one workgroup.
    block = {"none": 1, "subgroup": local_size, "workgroup": local_size, "all": groups * local_size}[sharing]
    offset = counter - np.arange(len(counter)) // block * block
    if np.any((offset < 0) | (offset >= (block if sharing == "subgroup" else 1))):
        return "an invocation did not report drawing from its counter"
    drawn = np.bincount(counter) * steps
    found = np.zeros(len(drawn), np.uint32)
    np.add.at(found, counter, sums)
    wrong = np.flatnonzero(found != (drawn * (drawn - 1) // 2).astype(np.uint32))
    return f"counter {wrong[0]} did not give out each of {drawn[wrong[0]]:,} tickets once" if wrong.size else None


def message(ordering: Ordering, groups: int, local_size: int, steps: int) -> Kernel:
    n = groups * local_size
    if 4 * n * steps > MAX_ARRAY_BYTES:
        raise Unsupported(f"{n * steps:,} messages are over Vulkan's 4 GiB per buffer")
    promised = ordering.order == "acquire_release" and ordering.covers_sharers
    messages = Output(n * steps, "u32", initial=_zeros(n * steps), reference=lambda: _messages(n * steps))
    flags = Output(n, "u32", initial=_zeros(n), reference=lambda: np.broadcast_to(steps, n))
    reports = Output((n, 2), "u32", check=functools.partial(_message_fault, promised))
    dispatch = Dispatch(
        "fence/message.comp",
        [messages, flags, Scratch((n, 2)), reports],
        groups=groups,
        local_size=local_size,
        constants={"ORDER": ORDERS.index(ordering.order)},
        push=[steps],
        defines={"SCOPE": SCOPES[ordering.scope], f"PARTNER_{ordering.sharing}": 1},
        loop_iterations=steps,
    )

    def counts(read: Reader) -> Mapping[str, int]:
        reads, stale = read(reports).sum(axis=0, dtype=np.uint64).tolist()
        return {"message_reads": reads, "stale_reads": stale}

    return Kernel(dispatch, operations=n * steps, dependent_steps=latency_steps(n, steps), metrics=counts)


def _message_fault(promised: bool, reports: Array) -> str | None:
    # A report that was never written still holds the output's fill pattern, which reads as a billion or more.
    if np.any(reports[:, 1] > np.minimum(reports[:, 0], 2**30)):
        return "an invocation reported more stale reads than it can have made"
    reads, stale = reports.sum(axis=0, dtype=np.uint64).tolist()
    return f"{stale:,} of {reads:,} reads were stale despite release and acquire" if promised and stale else None


@per_problem
def _zeros(count: int) -> Array:
    return np.zeros(count, np.uint32)


@per_problem
def _messages(count: int) -> Array:
    return np.arange(1, count + 1, dtype=np.uint32)
