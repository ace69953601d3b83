"""The worker's side of `worker/protocol.py`, where the driver is behind an agent."""

import subprocess
from collections.abc import Callable

from uvkbench.device.agent.library import FarLibrary
from uvkbench.device.android.adb import Ended, Shell
from uvkbench.device.worker import library, service
from uvkbench.device.worker.backend import Stamps, Ticks
from uvkbench.model.job import Launch


class _Process:
    """An agent on this machine, with which the forwarding is checked on a driver that the worker can also load."""

    def __init__(self, path: str) -> None:
        self._process = subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def receive(self, size: int) -> bytes:
        assert self._process.stdout
        if len(data := self._process.stdout.read(size)) < size:
            raise Ended(f"status {self._process.wait()}")
        return data


class Service(service.Service):
    def attach(self, serial: str | None, command: str, clock_file: str | None) -> None:
        """Comes before `start`. Runs the agent by that shell command on the phone, or else by that path here."""
        self._clock_file, self._clock = clock_file, b""
        library.current = self._far = FarLibrary(_Process(command) if serial is None else Shell(serial, command))

    def open(self, backend: str, index: int, timeout: float) -> None:
        if backend == "kompute":
            raise NotImplementedError("it would have to be installed on the phone")
        super().open(backend, index, timeout)
        self._far.flush()

    def submit(self, backend: str, plans: list[list[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        """All the plans travel in one frame."""
        self._far.watched = (self._clock_file, self._note_clock) if self._clock_file else None
        return super().submit(backend, plans, timestamps)

    def gpu_clock(self) -> bytes:
        """What the clock's file held while the first plan of the last `submit` ran."""
        return self._clock

    def inspect_ahead(self, backend: str, launches: list[Launch], warming: bool) -> None:
        """The agent makes one call at a time."""

    def has_other_users(self, index: int) -> bool:
        return False

    def close(self) -> None:
        super().close()
        self._far.flush()

    def _note_clock(self, contents: memoryview) -> None:
        self._clock = bytes(contents).rstrip(b"\0")

    def _repeat(self, step: Callable[[], None] | None, seconds: float) -> None:
        """The agent does that by itself, so the cable leaves no gaps."""
        self._far.repeat(step, seconds)

    def _load_drivers(self, environment: dict[str, str]) -> None:
        # Mesa's shader cache ignores lavapipe's vector width.
        uncached = {"MESA_SHADER_CACHE_DISABLE": "true"} if "LP_NATIVE_VECTOR_WIDTH" in environment else {}
        self._far.load(environment | uncached)
