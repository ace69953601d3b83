"""The worker for a phone. It runs on this machine, and reaches the phone's agent through adb."""

from uvkbench.device.agent import service
from uvkbench.device.android.adb import Shell
from uvkbench.device.worker.backend import Stamps, Ticks


class Service(service.Service):
    def attach(self, serial: str, command: str, clock_file: str | None) -> None:
        """Start the agent with that shell command on the phone. This request comes before `start`."""
        self._clock_file, self._clock = clock_file, b""
        self._use_agent(Shell(serial, command))

    def submit(self, backend: str, plans: list[list[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        self._far.watched = (self._clock_file, self._note_clock) if self._clock_file else None
        return super().submit(backend, plans, timestamps)

    def gpu_clock(self) -> bytes:
        """What the phone's file for the GPU clock held while the first plan of the last `submit` ran."""
        return self._clock

    def _note_clock(self, contents: memoryview) -> None:
        self._clock = bytes(contents).rstrip(b"\0")
