"""What the direct back end needs besides Vulkan calls: a clock, and access to mapped memory.

`Library` uses this process's own. For a phone, `current` is replaced by one that uses the agent's.
"""

import importlib
import time
from typing import Any


class Library:
    def now(self) -> Any:
        """Read the clock, in order with the Vulkan calls. The reading is only for passing to `seconds`."""
        return time.perf_counter()

    def seconds(self, start: Any, end: Any) -> float:
        """The time between two readings. Once it returns, all earlier calls have run and raised their failures."""
        return float(end - start)

    def while_running(self) -> None:
        """Is called between each submit and the wait for it."""

    def write(self, mapped: Any, data: memoryview) -> None:
        self.read(mapped, len(data))[:] = data

    def read(self, mapped: Any, size: int) -> memoryview:
        return memoryview(importlib.import_module("vulkan").ffi.buffer(mapped, size))


current = Library()
