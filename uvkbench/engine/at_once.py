"""Untimed work on several devices at the same time."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext

from uvkbench.device.client import Device


def at_once(work: Mapping[Device, Callable[[], None]]) -> dict[Device, Future[None]]:
    """Returns when all of it has ended, with each device's outcome.

    Only the workers run in parallel. Here one thread runs at a time, and gives way only while it waits for its
    device, so no cache has to be safe for threads.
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

    def perform(device: Device) -> None:
        with turn:
            device.while_waiting = giving_way
            try:
                work[device]()
            finally:
                device.while_waiting = nullcontext

    with ThreadPoolExecutor(max(len(work), 1)) as threads:
        try:
            outcomes = {device: threads.submit(perform, device) for device in work}
            wait(outcomes.values())
        except KeyboardInterrupt:
            stopped.set()
            for device in work:
                device.kill()
            raise
    return outcomes
