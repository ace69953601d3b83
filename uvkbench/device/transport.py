"""How requests reach a worker. `worker/protocol.py` says what they are.

A new transport is a `Transport`, a `Host` that makes one, and a line in `selection.HOSTS`.
"""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Protocol

from uvkbench.model.errors import DeviceError


class RequestFailed(DeviceError):
    """The worker answered with an exception, of the class named `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}" if message else kind)
        self.kind, self.message = kind, message


class DeviceGone(DeviceError):
    """The link to the device has dropped, or a new worker cannot be started."""


class Condition(NamedTuple):
    """A phone's state. `thermal_status` is Android's: 0 when it is cool, and 1 to 6 as it throttles more and more."""

    thermal_status: int | None = None
    screen_off: bool = False

    @property
    def is_throttled(self) -> bool:
        """Android's first level is already throttling, though too light for a user to notice."""
        return bool(self.thermal_status)

    @property
    def figures(self) -> dict[str, float]:
        """The numbers that could be read, by the name of their column."""
        return {} if self.thermal_status is None else {"thermal_status": self.thermal_status}


class Transport(Protocol):
    @property
    def alive(self) -> bool: ...

    @property
    def pid(self) -> int | None:
        """The process on this machine that is the worker, or leads to it."""

    def request(self, timeout: float, name: str, *arguments: object) -> Any:
        """Raises RequestFailed if the worker raised an exception. After any other DeviceError, `alive` is false."""

    def kill(self) -> None:
        """End the worker at once. Harmless if it has ended."""


class Host(Protocol):
    """A machine or phone that has devices."""

    @property
    def name(self) -> str:
        """It is appended to the names of the host's devices, after an @. It is empty for this machine."""

    @property
    def machine(self) -> Hashable:
        """The devices of one machine are measured in turn, and those of different machines at once."""

    def connect(self, environment: Mapping[str, str]) -> Transport:
        """Start a worker. Raises UsageError or DeviceError if that cannot be done."""
