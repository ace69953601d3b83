"""Runs untimed work on several software drivers at the same time.

This pays because such a driver spends most of a short case compiling, on one core.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from uvkbench.device.client import Device

T = TypeVar("T")


def at_once(tasks: Mapping[Device, Callable[[], T]]) -> list[T]:
    """Run each device's task in a thread of its own, and return their results in order.

    A thread gives way only while it waits for its device's worker process. So only the workers run in parallel, and no
    cache in this process has to be safe for threads.
    """
    turn, stopped = threading.Lock(), threading.Event()

    @contextmanager
    def giving_way() -> Iterator[None]:
        if stopped.is_set():
            raise KeyboardInterrupt
        turn.release()
        try:
            yield
        finally:
            turn.acquire()

    def perform(device: Device) -> T:
        with turn:
            device.while_waiting, device.sharers = giving_way, len(tasks)
            try:
                return tasks[device]()
            finally:
                device.while_waiting, device.sharers = nullcontext, 1

    with ThreadPoolExecutor(len(tasks)) as threads:
        try:
            return list(threads.map(perform, tasks))
        except KeyboardInterrupt:
            stopped.set()
            for device in tasks:
                device.kill()
            raise
