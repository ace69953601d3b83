"""Repeat filler work (the load) between requests, so that a GPU keeps its clock while the host compiles or checks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# Transfers come a few at a time, and each would have to wait for a load that began after the one before.
_GRACE_SECONDS = 0.001


class IdleLoad:
    def __init__(self) -> None:
        self.load: Callable[[], object] | None = None
        # The load stops by itself this long after the last request, so that an idle host leaves an idle GPU.
        self.seconds = 0.0
        self._start = self._expiry = 0.0
        self._wanted = threading.Event()
        self._queue = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    @contextmanager
    def paused(self, for_transfer: bool = False) -> Iterator[None]:
        self._wanted.clear()
        with self._queue:
            yield
            if self.load:
                self._start = time.perf_counter() + (_GRACE_SECONDS if for_transfer else 0)
                self._expiry = self._start + self.seconds
                self._wanted.set()

    def _run(self) -> None:
        # A failing device is reported by the next request, which meets the same failure.
        with suppress(Exception):
            while self._wanted.wait():
                if time.perf_counter() < self._start:
                    time.sleep(_GRACE_SECONDS / 2)
                    continue
                with self._queue:
                    if self._wanted.is_set() and self.load and time.perf_counter() < self._expiry:
                        self.load()
                    else:
                        self._wanted.clear()
