"""Large references are made in parts, which stay in the cache and go to several cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from uvkbench.model.machine import cores

T = TypeVar("T")

# Further threads would only wait for memory, or for the interpreter's lock.
_MOST_THREADS = 16


def in_parts(function: Callable[[slice], T], count: int, step: int) -> list[T]:
    """Call `function` on each slice of `step` items in `range(count)`, in threads, and return the results in order.

    `function` must call nothing that is decorated with `per_problem`.
    """
    parts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
    with ThreadPoolExecutor(min(cores(), _MOST_THREADS)) as pool:
        return list((pool.map if len(parts) > 1 else map)(function, parts))
