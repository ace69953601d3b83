"""An open device. It sends jobs and buffers to a worker process, and starts a new worker when that one fails."""

import functools
import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar, cast

from uvkbench.device.selection import Target, select
from uvkbench.device.startup import start_worker, stop_worker
from uvkbench.device.support import require_device_can_run, why_device_cannot_run, why_kompute_cannot_run
from uvkbench.device.transport import Condition, DeviceGone, RequestFailed, Transport
from uvkbench.device.worker.backend import Stamps, Ticks
from uvkbench.device.worker.protocol import inspector_of
from uvkbench.model.errors import DeviceError, UsageError
from uvkbench.model.job import CHUNK_BYTES, ROBUST_BACKEND, Buffer, Job, Launch

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_TIMEOUT = 30.0

# After these failures the device is still sound. Any other may have left work running, so the worker is replaced.
_HARMLESS = {"VkErrorOutOfDeviceMemory", "VkErrorOutOfHostMemory", "MemoryError"}


@dataclass(frozen=True)
class Prepared:
    """A job whose pipelines the driver has created. `seconds` is the time that this took."""

    handle: int
    backend: str
    job: Job
    seconds: float


class Submission(NamedTuple):
    seconds: float
    ticks: list[Ticks]


class Memo:
    """Remembers what functions returned, until the worker is replaced and the jobs that they prepared are gone."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, object] = {}

    def answer(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if (key := (function, args, *kwargs.items())) not in self._answers:
            self._answers[key] = function(*args, **kwargs)
        return cast(T, self._answers[key])

    def clear(self) -> None:
        self._answers.clear()


class Device:
    """An open GPU, software driver or emulator, which `measure`, `evaluate` and `ab` run kernels on.

    Get one from `open_device`, and do not construct it yourself. Use it in a `with` block, or call `close`.

    A driver runs in a worker process, so its crash cannot end your program: the call that met the crash fails, and the
    next call starts a new worker. Threads may share a device, and their calls then run one after another.

    - `name`: the device's name, as `uvkbench devices` prints it and as the `device` column of a result holds it.
    - `capabilities`: its `Capabilities`, which are its limits, features, subgroup sizes and number of cores.
    - `timeout`: the seconds that one request to the driver may take before the worker is stopped.

    These attributes and `close` are the public part. The other members serve uvkbench itself, and may change.
    """

    def __init__(self, target: Target, timeout: float = DEFAULT_TIMEOUT, link: Transport | None = None) -> None:
        self.target = target
        self.capabilities = target.capabilities
        self.name = target.name
        self.timeout = timeout
        self.memo = Memo()
        # The probes that failed on this driver, and why. A failure ends the worker, so this must outlast the worker.
        self.failed_diagnostics: dict[Hashable, str] = {}
        self.announces_failed_diagnostics = True
        # engine/at_once.py sets these: how many devices share the CPU, and a context to enter around each request.
        self.sharers = 1
        self.while_waiting: Callable[[], AbstractContextManager[None]] = nullcontext
        # Held through a whole `measure`, `evaluate` or `ab`, so that threads which share the device take turns.
        self.in_use = threading.RLock()
        self._transport = link
        self._handles = itertools.count()
        self._opened: set[str] = set()
        self._unusable: dict[str, str] = {}
        self._live: dict[int, Prepared] = {}
        self._busy_with: list[int] = []
        self._is_gapless = False
        # Least recently used first.
        self._resident: dict[tuple[str, Buffer], None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def worker_pid(self) -> int | None:
        return self._transport.pid if self._transport else None

    @property
    def is_emulated(self) -> bool:
        return self.capabilities.device_type == "emulator"

    @property
    def is_busy_without_gaps(self) -> bool:
        return self._is_gapless and bool(self._busy_with)

    @property
    def memory_budget(self) -> int:
        """The bytes that may stay on the device beyond what the current job needs."""
        small = self.capabilities.is_software or self.capabilities.is_mobile
        return min(self.capabilities.memory_bytes // 3, (256 << 20) if small else (4 << 30))

    def close(self) -> None:
        """Free everything on the device and end its worker process. Closing it twice is harmless.

        A closed device can still be used: the next call starts a new worker, and the device must then be closed again.
        """
        link, self._transport = self._transport, None
        for state in (self.memo, self._opened, self._live, self._resident, self._busy_with):
            state.clear()
        if link:
            stop_worker(link)

    def kill(self) -> None:
        """End the worker, and with it the request that another thread is waiting for."""
        if link := self._transport:
            link.kill()

    def backend_for(self, job: Job, backend: str) -> str:
        """The back end that really runs the job. On a driver, robust buffer access needs one of its own."""
        return ROBUST_BACKEND if job.is_robust and not self.is_emulated else backend

    def why_unsupported(self, job: Job, backend: str) -> str | None:
        """Why the job cannot run on that back end, or None if it can."""
        reason = why_device_cannot_run(job, self.capabilities)
        if backend == "kompute":
            reason = reason or why_kompute_cannot_run(job, self.capabilities) or self.why_backend_cannot_start(backend)
        if not reason and self.backend_for(job, backend) == ROBUST_BACKEND:
            problem = self.why_backend_cannot_start(ROBUST_BACKEND)
            return problem and f"with robust buffer access, {problem}"
        return reason

    def why_backend_cannot_start(self, backend: str) -> str | None:
        """Open the back end. Returns why that failed, or None if it is ready."""
        if backend not in self._opened and backend not in self._unusable:
            self._worker()
            try:
                # The wait for a fence times out before the request does, so a hung shader is reported as such.
                self._request("open", backend, self.target.index, 0.9 * self.timeout, harmless=True)
                self._opened.add(backend)
            except DeviceGone:
                raise
            except DeviceError as error:
                # Kompute aborts where it finds no driver, as with MoltenVK. The direct back end gets another try.
                if backend != "kompute":
                    return f"the direct back end cannot start: {error}"
                missing = isinstance(error, RequestFailed) and error.kind == "ModuleNotFoundError"
                self._unusable[backend] = f"Kompute cannot start: {'kp is not installed' if missing else error}"
        return self._unusable.get(backend)

    def prepare(self, job: Job, contents: Mapping[Buffer, memoryview], backend: str) -> Prepared:
        """Make the job's pipelines. Buffers in `contents` are uploaded unless they are on the device already."""
        require_device_can_run(job, self.capabilities)
        backend = self.backend_for(job, backend)
        if problem := self.why_backend_cannot_start(backend):
            raise DeviceError(problem)
        self._make_room(backend, job)
        for buffer in job.buffers:
            if (backend, buffer) not in self._resident:
                self._request("allocate", backend, buffer)
                if buffer in contents:
                    self.write(backend, buffer, contents[buffer])
            self._resident.pop((backend, buffer), None)
            self._resident[backend, buffer] = None
        handle = next(self._handles)
        self._live[handle] = Prepared(handle, backend, job, self._request("prepare", backend, handle, job))
        return self._live[handle]

    def release(self, prepared: Prepared) -> None:
        if self._live.pop(prepared.handle, None):
            self._request("release", prepared.backend, prepared.handle)

    def submit(self, plans: Sequence[Sequence[Prepared]], timestamps: Stamps = False) -> list[Submission]:
        """Each plan is one submission, whose jobs run one after another. All use one back end."""
        handles = [[prepared.handle for prepared in plan] for plan in plans]
        return [Submission(*answer) for answer in self._request("submit", plans[0][0].backend, handles, timestamps)]

    def inspect_ahead(self, launches: Sequence[Launch], backend: str, warming: bool = False) -> None:
        """Have the worker start on `inspect` for these, and serve other requests meanwhile."""
        if not self.why_backend_cannot_start(inspector_of(backend)):
            self._request("inspect_ahead", backend, list(launches), warming)

    def inspect(self, launch: Launch, backend: str, with_code: bool) -> dict[str, Any]:
        """What the driver's compiler made of the launch. The device needs the feature pipelineExecutableInfo."""
        if problem := self.why_backend_cannot_start(inspector_of(backend)):
            raise DeviceError(problem)
        return dict(self._request("inspect", backend, launch, with_code))

    def keep_busy(self, plan: Sequence[Prepared], seconds: float = 0, gapless: bool = False) -> None:
        """Have the worker repeat this plan of the direct back end after each request, for that long at most."""
        if (handles := [prepared.handle for prepared in plan]) != self._busy_with:
            self._request("keep_busy", handles, seconds, gapless)
            self._busy_with, self._is_gapless = handles, gapless

    def fill(self, backend: str, buffer: Buffer, word: int) -> None:
        self._request("fill", backend, buffer, word)

    def has_other_users(self) -> bool:
        """Whether the driver itself says that another process is working the GPU. Most drivers do not say."""
        return bool(self._request("has_other_users", self.target.index))

    def condition(self) -> Condition:
        """A phone's thermal status and whether its screen is off. It is empty unless the device is reached by adb."""
        return self._request("condition") if self.capabilities.phone else Condition()

    def gpu_clock_mhz(self) -> float | None:
        """The GPU's clock while the last `submit` ran, or None. Only a phone that is reached by adb reports it."""
        return self._request("gpu_clock") if self.capabilities.phone else None

    def forget(self, backend: str, buffers: Iterable[Buffer]) -> None:
        """Free those of the buffers that no prepared job uses, so that they are placed anew."""
        used = {(live.backend, buffer) for live in self._live.values() for buffer in live.job.buffers}
        for entry in ((backend, buffer) for buffer in buffers):
            if entry in self._resident and entry not in used:
                del self._resident[entry]
                self._request("free", *entry)

    def read(self, backend: str, buffer: Buffer, into: memoryview, start: int = 0) -> None:
        """Fill `into`, a view of bytes, from that offset in the buffer."""
        for offset in range(0, len(into), CHUNK_BYTES):
            size = min(CHUNK_BYTES, len(into) - offset)
            into[offset : offset + size] = self._request("read", backend, buffer, start + offset, size)

    def write(self, backend: str, buffer: Buffer, data: memoryview, start: int = 0) -> None:
        for offset in range(0, len(data), CHUNK_BYTES):
            chunk = data[offset : offset + CHUNK_BYTES]
            # All ones is a NaN in half precision, so a shader that reads the padding gives itself away.
            padded = memoryview(bytes(chunk) + b"\xff" * (-len(chunk) % 4)) if len(chunk) % 4 else chunk
            self._request("write", backend, buffer, start + offset, padded)

    def _make_room(self, backend: str, job: Job) -> None:
        """Free the least recently used buffers, until the job's buffers fit the budget and few others are left."""
        needed = {(backend, buffer) for buffer in job.buffers}
        needed |= {(live.backend, buffer) for live in self._live.values() for buffer in live.job.buffers}
        idle = [entry for entry in self._resident if entry not in needed]
        total = sum(buffer.size for _, buffer in [*needed, *idle])
        while idle and (total > self.memory_budget or len(idle) > 32):
            entry = idle.pop(0)
            del self._resident[entry]
            self._request("free", *entry)
            total -= entry[1].size

    def _worker(self) -> Transport:
        if not self._transport:
            try:
                self._transport, _ = start_worker(self.target.host, self.target.environment)
            except UsageError as error:
                raise DeviceGone(str(error)) from None
        return self._transport

    def _request(self, method: str, *arguments: object, harmless: bool = False) -> Any:
        link = self._worker()
        try:
            with self.while_waiting():
                return link.request(self.timeout * self.sharers, method, *arguments)
        except RequestFailed as error:
            if not harmless and not (method == "allocate" and error.kind in _HARMLESS):
                link.kill()
            raise
        finally:
            if not link.alive:
                self.close()


def per_worker(function: Callable[Concatenate[Device, P], T]) -> Callable[Concatenate[Device, P], T]:
    """Call the function once for each device and set of arguments, and again only after its worker was replaced."""

    @functools.wraps(function)
    def remembered(device: Device, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return device.memo.answer(function, device, *args, **kwargs)

    return remembered


def open_first(
    selectors: Sequence[str],
    timeout: float,
    complete: Callable[[Target], Target] = lambda target: target,
    environment: Mapping[str, str] | None = None,
) -> tuple[Device, list[Target]]:
    """Open the first of the named devices. Also returns the targets of them all, each passed through `complete`.

    The device keeps the worker that listed it, which saves the start of another.
    """
    links: list[Transport] = []
    try:
        targets = list(map(complete, select(selectors, environment, links.append)))
        return Device(targets[0], timeout, links.pop(0)), targets
    finally:
        for link in links:
            stop_worker(link)
