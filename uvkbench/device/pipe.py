"""The transport to a worker that is a Python process on the other end of a pipe.

The process is sent `worker/boot.py`, then the worker's other modules, and answers with GREETING. After that
each message is one pickle: (timeout, name, arguments, bytes in the window) out, and (kind, value) back. The kind is
"value", "failure" or "window". The window is memory that both processes map, for bulk data on one machine: a pipe
moves a gigabyte in seconds, and the window in a fraction of one.
"""

import marshal
import math
import mmap
import os
import pickle
import subprocess
import tempfile
import textwrap
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import IO, Any, NoReturn

from uvkbench.device.transport import RequestFailed
from uvkbench.device.worker import boot
from uvkbench.model import job, machine
from uvkbench.model.errors import DeviceError, UsageError
from uvkbench.model.system import crash_name

# What the far Python is given after -c. A file in the user's folder must not stand in for a module.
LOADER = "import sys;sys.path[:]=filter(None,sys.path);import pickle;exec(pickle.load(sys.stdin.buffer))"
# Long enough to type a password or accept a host key.
START_SECONDS = 120.0
_WATCH_SECONDS = 0.25
# Kompute never frees a few bytes per object, and those would pin freed tensors in the heap of glibc.
# The heap itself keeps its pages, which a driver's compiler would otherwise have to fault in again for each pipeline.
_HEAP = {"MALLOC_MMAP_THRESHOLD_": "131072", "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
# The worker multiplies no matrices, and the threads that NumPy would start for that spin for a while.
_NO_BLAS_THREADS = {"OPENBLAS_NUM_THREADS": "1"}


class _BuiltInTypesOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not a built-in type")


def _read_answer(stream: IO[bytes]) -> tuple[str, Any]:
    try:
        answer = _BuiltInTypesOnly(stream).load()
    except Exception as error:
        # A damaged pickle can raise nearly anything.
        raise pickle.UnpicklingError from error
    match answer:
        case ("value", _) | ("window", int()) | ("failure", (str(), str())):
            return answer[0], answer[1]
    raise pickle.UnpicklingError


def _worker_sources(further: Sequence[Path] = (), compiled: bool = False) -> dict[str, str | bytes]:
    """The worker's modules by name. With `compiled` they are bytecode, which only this same Python can load."""
    sources: dict[str, str | bytes] = {}
    for path in [Path(job.__file__), Path(machine.__file__), *Path(boot.__file__).parent.glob("*.py"), *further]:
        parts = path.relative_to(Path(__file__).parents[2]).with_suffix("").parts
        for depth in range(1, len(parts)):
            sources.setdefault(".".join(parts[:depth]), "")
        name = ".".join(parts).removesuffix(".__init__")
        loader = SourceFileLoader(name, str(path))
        sources[name] = marshal.dumps(loader.get_code(name)) if compiled else path.read_text(encoding="utf-8")
    return sources


class PipeTransport:
    """`command` starts a Python that runs LOADER. `far_end` names its machine, if that is not this one.

    `service` is the module whose Service answers, and `modules` are the files that it needs beyond the worker's own.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        far_end: str = "",
        service: str = "uvkbench.device.worker.service",
        modules: Sequence[Path] = (),
    ) -> None:
        self._far_end = far_end
        self._timed_out, self._deadline = False, math.inf
        self._window: mmap.mmap | None = None
        log = {**os.environ, **environment}.get("UVKBENCH_WORKER_LOG")
        self._log = Path(log).open("a+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        self._log_start = self._log.tell()
        variables = _HEAP | _NO_BLAS_THREADS | os.environ
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=variables
            )
        except FileNotFoundError:
            self._log.close()
            raise UsageError(f"{command[0]} is not installed, and a remote device needs it") from None
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        threading.Thread(target=_watch, args=[weakref.ref(self)], daemon=True).start()
        scratch = tempfile.TemporaryDirectory(prefix="uvkbench-", ignore_cleanup_errors=True)
        with scratch as folder, self._watched(START_SECONDS):
            self._boot(None if far_end else Path(folder, "window"), service, modules)

    @property
    def alive(self) -> bool:
        return not self._log.closed

    @property
    def pid(self) -> int:
        return self._process.pid

    def request(self, timeout: float, name: str, *arguments: object) -> Any:
        in_window = 0
        if arguments and isinstance(data := arguments[-1], memoryview):
            if self._window:
                self._window[: len(data)] = data
                arguments, in_window = arguments[:-1], len(data)
            else:
                arguments = (*arguments[:-1], bytes(data))
        with self._watched(timeout):
            self._send((timeout, name, arguments, in_window))
            kind, value = _read_answer(self._answers)
        if kind == "failure":
            raise RequestFailed(*value)
        return memoryview(self._window)[:value] if kind == "window" and self._window else value

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._window = None
        for stream in (self._requests, self._answers, self._log):
            with suppress(OSError):
                stream.close()

    def _send(self, message: object) -> None:
        self._requests.write(pickle.dumps(message, protocol=4))
        self._requests.flush()

    def _boot(self, window: Path | None, service: str, modules: Sequence[Path]) -> None:
        place = (str(window), job.CHUNK_BYTES) if window else None
        self._window = boot.mapped(*place) if place else None
        self._send(Path(boot.__file__).read_text(encoding="utf-8"))
        self._send((_worker_sources(modules, compiled=not self._far_end), place, service))
        if not (greeting := self._answers.read(len(boot.GREETING))):
            raise EOFError
        if greeting != boot.GREETING:
            raise DeviceError("the login prints text before Python starts: silence the shell's start-up files")

    @contextmanager
    def _watched(self, timeout: float) -> Iterator[None]:
        """Killing a silent worker frees a blocked send as well as a receive. An unanswered request ends the worker."""
        self._deadline = time.monotonic() + timeout
        try:
            yield
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = f"no answer within {timeout:g} s, so the worker was stopped" if self._timed_out else self._cause()
            self.kill()
            raise DeviceError(cause) from None
        except BaseException:
            self.kill()
            raise
        finally:
            self._deadline = math.inf

    def stop_if_overdue(self) -> None:
        if time.monotonic() > self._deadline:
            self._timed_out = True
            self._process.kill()

    def _cause(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status = self._process.returncode or 0
        self._log.seek(self._log_start)
        lines = self._log.read()[-4096:].decode(errors="replace").strip().splitlines()
        # Cut between words: half of a home folder's path would not be recognised, and so not be removed from the row.
        last_words = f": {textwrap.shorten(lines[-1], 300)}" if lines else ""
        if self._far_end:
            return f"the link to {self._far_end} ended{last_words}"
        ending = crash_name(status) or f"status {status}"
        return f"the worker died ({ending}){last_words}"


def _watch(watched: "weakref.ref[PipeTransport]") -> None:
    """One thread serves all requests, since starting one takes as long as a small request does.

    Its reference is weak, so that a device which a notebook has dropped closes its pipe, and the worker ends.
    """
    while (transport := watched()) and transport.alive:
        transport.stop_if_overdue()
        del transport
        time.sleep(_WATCH_SECONDS)
