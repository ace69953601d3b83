"""Choose a phone, start the agent on it, and tell a lost link from a crash when a request fails."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from uvkbench.device.agent.build import built_agent
from uvkbench.device.agent.transport import agent_worker
from uvkbench.device.android import adb, phone
from uvkbench.device.startup import warn_once
from uvkbench.device.transport import DeviceGone, RequestFailed
from uvkbench.model.errors import DeviceError, UsageError

_FIXED_PERFORMANCE = "+fixed-performance"
# After a request has failed, a phone that stays silent for this long counts as gone.
_SECOND_CHANCE_SECONDS = 4.0
_ADVICE = {
    "unauthorized": "has not allowed this computer: unlock it, and accept the question about USB debugging",
    "offline": "is offline: plug it in again, or run `adb reconnect offline`",
    "no permissions": "may not be opened by this user: add a udev rule for it, and join the group plugdev",
}


@dataclass(frozen=True)
class AdbHost:
    serial: str
    fixed_performance: bool = False

    @classmethod
    def parse(cls, text: str) -> tuple[Self, str]:
        """Parse what follows `adb://`. Only a serial that adb itself lists is ever used."""
        address, _, device = text.strip().partition("/")
        serial = address.removesuffix(_FIXED_PERFORMANCE)
        return cls(_ready_phone(serial), serial != address), device

    @property
    def name(self) -> str:
        """The mode is part of the name, since times with and without it cannot be compared."""
        return self.serial + (_FIXED_PERFORMANCE if self.fixed_performance else "")

    @property
    def machine(self) -> Hashable:
        return "adb", self.serial

    def connect(self, environment: Mapping[str, str]) -> "AdbTransport":
        _ready_phone(self.serial)
        try:
            return AdbTransport(self, environment)
        except (adb.LinkLost, adb.Ended) as error:
            raise UsageError(f"cannot use {self.serial}: {error}") from None


def _ready_phone(serial: str) -> str:
    try:
        states = adb.devices(phone.ANSWER_SECONDS)
    except adb.LinkLost as error:
        raise UsageError(str(error)) from None
    listing = ", ".join(
        f"adb://{name}" + (f" ({state})" if state != "device" else "") for name, state in states.items()
    )
    if not states:
        raise UsageError("adb sees no phone: plug one in, and turn on USB debugging in its developer options")
    if not serial and len(states) > 1:
        raise UsageError(f"adb sees several phones, so name one: {listing}")
    if (serial := serial or next(iter(states))) not in states:
        raise UsageError(f"adb sees no phone {serial!r}, only {listing}")
    if (state := states[serial]) != "device":
        advice = next((advice for start, advice in _ADVICE.items() if state.startswith(start)), None)
        raise UsageError(f"{serial} {advice or f'is not ready: adb gives its state as {state!r}'}")
    return serial


class AdbTransport:
    """Passes requests to a worker on this machine, which talks to the agent. It answers `condition` by itself."""

    def __init__(self, host: AdbHost, environment: Mapping[str, str]) -> None:
        self._host, self._serial = host, host.serial
        self._fixed_performance: adb.Shell | None = None
        self._facts = phone.facts(self._serial)
        self._agent = built_agent(self._facts.system).read_bytes()
        modules = [Path(__file__).with_name(name) for name in ("service.py", "adb.py")]
        self._worker = agent_worker(environment, f"{__package__}.service", modules)

    @property
    def alive(self) -> bool:
        return self._worker.alive

    @property
    def pid(self) -> int:
        return self._worker.pid

    def request(self, timeout: float, name: str, *arguments: object) -> Any:
        with self._failures_explained():
            if name == "start":
                return self._start(timeout, *arguments)
            if name == "condition":
                return phone.condition(self._serial)
            answer = self._worker.request(timeout, name, *arguments)
            return phone.parse_clock(answer) if name == "gpu_clock" else answer

    def kill(self) -> None:
        self._worker.kill()
        shell, self._fixed_performance = self._fixed_performance, None
        if shell:
            # Wait for it, or it could turn the mode off after the next worker has turned it on.
            with suppress(adb.LinkLost, adb.Ended):
                shell.finish()

    def _start(self, timeout: float, environment: object) -> list[dict[str, Any]]:
        if self._host.fixed_performance:
            self._fixed_performance = phone.hold_fixed_performance(self._serial)
        command = phone.push(self._serial, self._agent)
        self._worker.request(phone.ANSWER_SECONDS, "attach", self._serial, command, self._facts.clock_file)
        try:
            devices = self._worker.request(timeout, "start", environment)
        except RequestFailed as error:
            if error.kind != "NoVulkan" and not error.kind.startswith("VkError"):
                raise
            raise UsageError(f"{self._serial} has no Vulkan 1.1: {error.message or error.kind}") from None
        if not devices:
            raise UsageError(f"{self._serial} has no Vulkan 1.1: its GPU's driver offers 1.0 at most")
        condition = phone.condition(self._serial)
        if condition.screen_off:
            warn_once(f"the screen of {self._serial} is off, which slows its GPU: turn on Stay awake")
        shown = {"serial": self._serial, **self._facts.shown, **{k: f"{v:g}" for k, v in condition.figures.items()}}
        return [self._described(fields, tuple(shown.items())) for fields in devices]

    def _described(self, fields: dict[str, Any], shown: tuple[tuple[str, str], ...]) -> dict[str, Any]:
        """Replace the fields that the worker took from this machine with those of the phone."""
        if "left_out" in fields:
            return fields
        identity = hashlib.sha256(f"uvkbench {self._facts.serial} {fields['name']}".encode()).hexdigest()[:12]
        texts = {name: adb.printable(fields[name].encode()) for name in ("name", "driver")}
        if fields["device_type"] == "cpu":
            fields = fields | {"cores": 1, "cores_from": "assumed"}
        system = {"android": self._facts.is_android, "system": "linux"}
        return fields | texts | system | {"identity": identity, "phone": shown}

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        """Raise DeviceGone for a lost link, which is no fault of the current case, and DeviceError for a crash."""
        try:
            yield
        except (adb.LinkLost, adb.Ended) as error:
            raise self._gone(str(error)) from None
        except DeviceError as error:
            message = str(error)
            if isinstance(error, RequestFailed):
                if error.kind == "LinkLost":
                    raise self._gone(error.message) from None
                if error.kind != "Ended":
                    raise
                message = f"the agent on {self._serial} died ({error.message})"
            try:
                phone.answers(self._serial, _SECOND_CHANCE_SECONDS)
            except (adb.LinkLost, adb.Ended) as silence:
                raise self._gone(str(silence)) from None
            self.kill()
            raise DeviceError(message) from None

    def _gone(self, cause: str) -> DeviceGone:
        if self._fixed_performance:
            self._fixed_performance.close()
            self._fixed_performance = None
        self.kill()
        return DeviceGone(cause)
