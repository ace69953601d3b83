"""What the direct back end needs beside the Vulkan library: a clock, and the memory that it maps.

Here they are this process's own. With a phone they are the agent's, and `current` is replaced.
"""

import importlib
import time
from typing import Any


class Library:
    def now(self) -> Any:
        """A reading of the clock, in its turn among the Vulkan calls. Only `seconds` can use it."""
        return time.perf_counter()

    def seconds(self, start: Any, end: Any) -> float:
        """After this, the calls made so far have had their effects and raised their failures."""
        return float(end - start)

    def while_running(self) -> None:
        """Comes between each submit and the wait for it."""

    def write(self, mapped: Any, data: memoryview) -> None:
        self.read(mapped, len(data))[:] = data

    def read(self, mapped: Any, size: int) -> memoryview:
        return memoryview(importlib.import_module("vulkan").ffi.buffer(mapped, size))


current = Library()
