"""Answers the requests of `protocol.py` inside the worker, by passing each to the back end that it names."""

import importlib
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from uvkbench.device.worker.backend import Backend, Stamps, Ticks
from uvkbench.device.worker.idle_load import IdleLoad
from uvkbench.device.worker.loader import import_vulkan
from uvkbench.device.worker.other_users import has_other_users
from uvkbench.device.worker.protocol import Requests, inspector_of
from uvkbench.model.job import ROBUST_BACKEND, Buffer, Job, Launch
from uvkbench.model.machine import cores

_MOST_COMPILERS = 16


def _separate_mesa_cache() -> None:
    """Mesa's shader cache ignores lavapipe's vector width, and would serve code built for another."""
    cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    root = os.environ.get("MESA_SHADER_CACHE_DIR") or Path(cache_home, "uvkbench")
    width = os.environ.get("LP_NATIVE_VECTOR_WIDTH", "native")
    os.environ["MESA_SHADER_CACHE_DIR"] = f"{root}{os.sep}mesa-{width}"
    try:
        Path(os.environ["MESA_SHADER_CACHE_DIR"]).mkdir(parents=True, exist_ok=True)
    except OSError:
        os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"


class Service(Requests):
    def __init__(self) -> None:
        self._backends: dict[str, Backend] = {}
        self._idle_load = IdleLoad()
        self._threads = ThreadPoolExecutor(min(cores(), _MOST_COMPILERS))
        self._warming: dict[tuple[str, Launch], Future[None]] = {}
        self._inspecting: dict[tuple[str, Launch, bool], Future[dict[str, Any]]] = {}

    def start(self, environment: dict[str, str]) -> list[dict[str, Any]]:
        self._load_drivers(environment)
        self._instance = importlib.import_module("uvkbench.device.worker.instance").Instance()
        return list(self._instance.descriptions)

    def open(self, backend: str, index: int, timeout: float) -> None:
        physical = self._instance.devices[index]
        if backend == "kompute":
            from uvkbench.device.worker.kompute import KomputeBackend

            self._backends[backend] = KomputeBackend(
                physical.loader_index, physical.name, physical.timestamps_hold_work_back, self._wait_for_load
            )
        else:
            from uvkbench.device.worker.direct import DirectBackend

            self._backends[backend] = DirectBackend(physical, timeout, backend == ROBUST_BACKEND, self._wait_for_load)

    def allocate(self, backend: str, buffer: Buffer) -> None:
        # An image gets its first layout by a submission.
        with self._idle_load.paused(for_transfer=True):
            self._backends[backend].allocate(buffer)

    def free(self, backend: str, buffer: Buffer) -> None:
        self._backends[backend].free(buffer)

    def write(self, backend: str, buffer: Buffer, offset: int, data: memoryview) -> None:
        with self._idle_load.paused(for_transfer=True):
            self._backends[backend].write(buffer, offset, memoryview(data))

    def fill(self, backend: str, buffer: Buffer, word: int) -> None:
        with self._idle_load.paused(for_transfer=True):
            self._backends[backend].fill(buffer, word)

    def read(self, backend: str, buffer: Buffer, offset: int, size: int) -> memoryview:
        with self._idle_load.paused(for_transfer=True):
            return self._backends[backend].read(buffer, offset, size)

    def prepare(self, backend: str, handle: int, job: Job) -> float:
        # Addresses go into their blocks by a submission. Otherwise the load goes on, since compiling takes long.
        submits = any(one.addresses for launch in job.launches for one in launch.descriptors)
        with self._idle_load.paused() if submits else nullcontext():
            return self._backends[backend].prepare(handle, job)

    def release(self, backend: str, handle: int) -> None:
        self._backends[backend].release(handle)

    def submit(self, backend: str, plans: list[list[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        with self._idle_load.paused():
            return self._backends[backend].submit(plans, timestamps)

    def inspect_ahead(self, backend: str, launches: list[Launch], warming: bool) -> None:
        for launch in launches:
            if warming:
                self._warming[backend, launch] = self._threads.submit(self._compiler(backend).warm, launch)
            self._inspecting[backend, launch, False] = self._threads.submit(self._inspect, backend, launch, False)
        # Time for them to reach the driver, since Kompute keeps the interpreter's lock while it compiles.
        wait(self._inspecting.values(), 0.002)

    def inspect(self, backend: str, launch: Launch, with_code: bool) -> dict[str, Any]:
        if warming := self._warming.pop((backend, launch), None):
            warming.result()
        started = self._inspecting.pop((backend, launch, with_code), None)
        return started.result() if started else self._inspect(backend, launch, with_code)

    def keep_busy(self, plan: list[int], seconds: float, gapless: bool) -> None:
        # Always on the direct back end: Kompute holds the interpreter's lock while it waits.
        direct: Any = self._backends.get("vulkan")
        with self._idle_load.paused():
            if direct and direct.load:
                self._repeat(None, 0)
                direct.end_load()
            if plan:
                self._repeat(direct.start_load(plan, 2 if gapless else 1).step, seconds)

    def has_other_users(self, index: int) -> bool:
        return has_other_users(self._instance.devices[index].uuid)

    def close(self) -> None:
        self.keep_busy([], 0, False)
        self._threads.shutdown()
        for backend in self._backends.values():
            backend.close()
        self._instance.close()

    def _repeat(self, step: Callable[[], None] | None, seconds: float) -> None:
        self._idle_load.load, self._idle_load.seconds = step, seconds

    def _wait_for_load(self) -> None:
        direct: Any = self._backends.get("vulkan")
        if direct and direct.load:
            direct.load.wait()

    def _inspect(self, backend: str, launch: Launch, with_code: bool) -> dict[str, Any]:
        return dict(self._compiler(backend).inspect(launch, backend == "kompute", with_code))

    def _compiler(self, backend: str) -> Any:
        return self._backends[inspector_of(backend)]

    def _load_drivers(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        _separate_mesa_cache()
        import_vulkan()
