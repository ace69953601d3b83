"""Answers the requests of `worker/protocol.py` by sending the Vulkan calls to an agent."""

import subprocess
from collections.abc import Callable

from uvkbench.device.agent.frames import Channel
from uvkbench.device.agent.library import FarLibrary
from uvkbench.device.worker import library, service
from uvkbench.model.job import Launch


class _Process:
    """An agent on this machine. It lets the same driver be timed both with and without an agent."""

    def __init__(self, path: str) -> None:
        self._process = subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def receive(self, size: int) -> bytes:
        assert self._process.stdout
        if len(data := self._process.stdout.read(size)) < size:
            raise ConnectionError(f"the agent ended with status {self._process.wait()}")
        return data


class Service(service.Service):
    def attach_locally(self, path: str) -> None:
        """Start the agent at that path on this machine. This request comes before `start`."""
        self._use_agent(_Process(path))

    def open(self, backend: str, index: int, timeout: float) -> None:
        if backend == "kompute":
            raise NotImplementedError("it would have to be installed on the phone")
        super().open(backend, index, timeout)
        self._far.flush()

    def inspect_ahead(self, backend: str, launches: list[Launch], warming: bool) -> None:
        """Does nothing, since the agent makes only one call at a time."""

    def has_other_users(self, index: int) -> bool:
        return False

    def close(self) -> None:
        super().close()
        self._far.flush()

    def _use_agent(self, channel: Channel) -> None:
        library.current = self._far = FarLibrary(channel)

    def _repeat(self, step: Callable[[], None] | None, seconds: float) -> None:
        """The agent repeats the load by itself, so the GPU is not idle while a request crosses the cable."""
        self._far.repeat(step, seconds)

    def _load_drivers(self, environment: dict[str, str]) -> None:
        # Mesa's shader cache ignores lavapipe's vector width.
        uncached = {"MESA_SHADER_CACHE_DISABLE": "true"} if "LP_NATIVE_VECTOR_WIDTH" in environment else {}
        self._far.load(environment | uncached)
