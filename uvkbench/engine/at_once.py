"""Untimed work on several devices at the same time."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from uvkbench.device.client import Device
from uvkbench.model.errors import DeviceError

T = TypeVar("T")


def at_once(items: Mapping[Device, Sequence[T]], work: Callable[[T], None], most: int) -> dict[T, Exception | None]:
    """Do the work for each device's items in order, on `most` devices at a time. Returns what each item raised.

    A device that fails does no more, so its later items have no outcome.

    Only the workers run in parallel. Here one thread runs at a time, and gives way only while it waits for its
    device, so no cache has to be safe for threads.
    """
    turn, stopped = threading.Lock(), threading.Event()
    idle = {device: deque(queue) for device, queue in items.items() if queue}
    outcomes: dict[T, Exception | None] = {}

    @contextmanager
    def giving_way() -> Iterator[None]:
        if stopped.is_set():
            raise KeyboardInterrupt
        turn.release()
        try:
            yield
        finally:
            turn.acquire()

    def perform(device: Device, item: T) -> Exception | None:
        device.while_waiting = giving_way
        try:
            work(item)
        except Exception as error:
            return error
        finally:
            device.while_waiting = nullcontext
        return None

    def serve() -> None:
        with turn:
            while idle and not stopped.is_set():
                # The one that is furthest behind, so that none is left to finish alone.
                device = max(idle, key=lambda one: len(idle[one]))
                queue = idle.pop(device)
                item = queue.popleft()
                outcomes[item] = perform(device, item)
                if queue and not isinstance(outcomes[item], DeviceError):
                    idle[device] = queue

    with ThreadPoolExecutor(most) as threads:
        try:
            served, _ = wait([threads.submit(serve) for _ in range(most)])
        except KeyboardInterrupt:
            stopped.set()
            for device in items:
                device.kill()
            raise
    for thread in served:
        thread.result()
    return outcomes
