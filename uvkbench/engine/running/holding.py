"""Keeps the work of several kernels loaded on one device, so that they can take turns in any order."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from uvkbench.device.client import Device, per_worker
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running.loaded import Loaded
from uvkbench.model.errors import DeviceError

# Each loaded kernel takes a few of the 4,096 allocations that every device allows.
_MOST_LOADED = 128


def fits(device: Device, works: Collection[Work]) -> bool:
    """Whether these works can stay loaded together. The device's memory budget does not count the largest one."""
    together = sum(buffer.size for _, buffer in frozenset().union(*(work.copies for work in works)))
    largest = max((sum(buffer.size for buffer in work.buffers) for work in works), default=0)
    room = min(device.memory_budget, max(device.capabilities.memory_bytes - largest, 0) // 2)
    return len(works) <= _MOST_LOADED and together - largest <= room


class Holding:
    """The works that are loaded on one device. They share equal inputs, and outputs and scratch of equal size.

    To make room, the work unused for longest is unloaded. It is loaded again when it is next wanted.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        # Least recently used first.
        self._held: dict[tuple[Work, str], Loaded] = {}
        self._last: Loaded | None = None

    def use(self, work: Work, backend: str) -> Loaded:
        """Return the work, loaded and ready to run. Its scratch is filled anew if other work has run since it did."""
        loaded = self._held.pop((work, backend), None)
        if not loaded:
            while self._held and not fits(self._device, [work, *(held for held, _ in self._held)]):
                self.drop(*next(iter(self._held)))
            loaded = Loaded(self._device, work, backend)
        elif loaded is not self._last:
            loaded.reset_scratch()
        self._held[work, backend] = self._last = loaded
        return loaded

    def has(self, work: Work, backend: str) -> bool:
        return (work, backend) in self._held

    def is_last(self, work: Work, backend: str) -> bool:
        """Whether its buffers are as its own last run left them."""
        return self._last is not None and self._last is self._held.get((work, backend))

    def drop(self, work: Work, backend: str) -> None:
        if loaded := self._held.pop((work, backend), None):
            self._last = None
            loaded.close()


@per_worker
def holding(device: Device) -> Holding:
    return Holding(device)


@contextmanager
def held_briefly(device: Device, work: Work, backend: str) -> Iterator[Loaded]:
    """The work stays on the device only until the block ends."""
    try:
        yield holding(device).use(work, backend)
    finally:
        holding(device).drop(work, backend)


def unload(device: Device, work: Work | None, backend: str) -> None:
    """Free the work's pipelines once its outcome is known. If the driver fails here, the next request says so."""
    with suppress(DeviceError):
        if work:
            holding(device).drop(work, backend)
