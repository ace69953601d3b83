"""The device `emulator:N`: requests are answered in this process, by the SPIR-V interpreter and no driver."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from uvkbench.device.transport import RequestFailed
from uvkbench.emulator.backend import Emulator
from uvkbench.emulator.capabilities import describe
from uvkbench.emulator.settings import Order, Settings
from uvkbench.model.errors import UsageError

_SELECTOR = re.compile(r":(\d{1,9})(?:/(\d{1,9}))?((?::\w+(?:=\d{1,18})?)*)")
_FORMS = "emulator:N, or emulator:N/M to report N lanes and run M, then :forward, :reverse or :steps=LIMIT if wanted"


@dataclass(frozen=True)
class EmulatorHost:
    settings: Settings
    name: str = ""

    @classmethod
    def parse(cls, rest: str) -> tuple[Self, str]:
        """From what follows `emulator` in a selector."""
        unknown = UsageError(f"unknown device {'emulator' + rest!r}: write {_FORMS}")
        if not (match := _SELECTOR.fullmatch(rest.strip())):
            raise unknown
        settings = Settings(int(match[1]), int(match[2] or match[1]))
        for option in match[3].split(":")[1:]:
            if option.startswith("steps="):
                settings = replace(settings, step_limit=int(option.removeprefix("steps=")))
            elif option in list(Order):
                settings = replace(settings, order=Order(option))
            else:
                raise unknown
        return cls(settings), ""

    @property
    def machine(self) -> Hashable:
        return None

    def connect(self, environment: Mapping[str, str]) -> "EmulatorTransport":
        return EmulatorTransport(Emulator(self.settings))


class EmulatorTransport:
    """A request raises the emulator's own Fault or Unsupported. The step limit stands in for its timeout."""

    pid = None

    def __init__(self, emulator: Emulator) -> None:
        self.alive = True
        self._emulator = emulator

    def request(self, timeout: float, name: str, *arguments: Any) -> Any:
        if name == "start":
            return [asdict(describe(self._emulator.settings))]
        if name == "open" and arguments[0] == "kompute":
            raise RequestFailed("Unsupported", "the emulator is no Vulkan driver")
        if name == "submit":
            _, plans, timestamps = arguments
            return [self._emulator.submit(plan, timestamps) for plan in plans]
        if name in ("open", "keep_busy"):
            return None
        # All others but `close` name a back end first, and the emulator is only one.
        return getattr(self._emulator, name)(*arguments[1:])

    def kill(self) -> None:
        self.alive = False
        self._emulator.close()
