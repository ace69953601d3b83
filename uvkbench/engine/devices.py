"""The devices that a command has open."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from typing import Self

from uvkbench.device.client import DEFAULT_TIMEOUT, Device, open_first
from uvkbench.device.selection import Target


class Devices:
    """`first` is a device that another thread is getting ready, and the future that ends when it is ready."""

    def __init__(self, timeout: float | None, first: tuple[Device, Future[None]] | None = None) -> None:
        self._timeout = timeout or DEFAULT_TIMEOUT
        self._devices = {first[0].name: first[0]} if first else {}
        self._getting_ready = first[1] if first else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.keep_only(())

    def select(self, selectors: Sequence[str], complete: Callable[[Target], Target]) -> list[Target]:
        """Find the named devices. The first stays open, which saves it the start of a second worker."""
        device, targets = open_first(selectors, self._timeout, complete)
        self._devices[device.name] = device
        return targets

    def get(self, target: Target) -> Device:
        """A closed device starts a new worker when it is next used."""
        self._wait_until_ready()
        if target.name not in self._devices:
            self._devices[target.name] = Device(target, self._timeout)
        return self._devices[target.name]

    def keep_only(self, names: Collection[str]) -> None:
        """Close every other device, which would otherwise keep its GPU busy and its memory in use."""
        for name, device in self._devices.items():
            if name not in names:
                self._wait_until_ready()
                device.close()

    def _wait_until_ready(self) -> None:
        if self._getting_ready:
            self._getting_ready.result()
