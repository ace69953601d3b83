"""The first code that a worker runs. It receives the other modules, then answers requests. See device/pipe.py."""

import faulthandler
import importlib
import importlib.machinery
import marshal
import mmap
import os
import pickle
import queue
import signal
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import IO, Any

GREETING = b"uvkbench worker\n"


class _SentModules:
    """A finder and a loader. It does without their base classes, which are slow to import."""

    def __init__(self, sources: dict[str, str | bytes]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if name in self._sources else None

    def create_module(self, _: object) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        sent = self._sources[module.__name__]
        exec(compile(sent, module.__name__, "exec") if isinstance(sent, str) else marshal.loads(sent), vars(module))


def _receive(stream: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Runs in a thread of its own, so that the worker ends with its host even while a shader hangs."""
    try:
        while True:
            requests.put(pickle.load(stream))
    finally:
        os._exit(0)


def mapped(path: str, size: int) -> mmap.mmap:
    """Map memory that every process which gives this path shares. The folder may be removed once all have done so."""
    if sys.platform == "win32":
        # A mapped file could not be removed there, so the memory only takes the folder's name.
        return mmap.mmap(-1, size, tagname=Path(path).parent.name)
    with Path(path).open("r+b" if Path(path).exists() else "w+b") as file:
        # Reserving the space makes a full disk an error here. Otherwise a write to the memory would crash later.
        if sys.platform == "linux":
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.write(bytes(size - os.fstat(file.fileno()).st_size))
            file.flush()
        return mmap.mmap(file.fileno(), size)


def serve() -> None:
    # Ctrl-C is the host's to handle. What drivers and layers print joins the error stream, which the host keeps.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("Python 3.10 or newer is needed")
    if sys.maxsize < 1 << 32:
        # The `vulkan` package declares every handle as a pointer, and drivers would write past those.
        sys.exit("a 64-bit Python is needed, and this one is 32-bit")
    sources, window_place, service_module = pickle.load(sys.stdin.buffer)
    # A library may look at standard input as it loads. On Windows it would wait for the read that is pending there.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.meta_path.insert(0, _SentModules(sources))
    window = memoryview(mapped(*window_place) if window_place else b"")
    service = importlib.import_module(service_module).Service()
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=[incoming, requests], daemon=True).start()
    answers.write(GREETING)
    while True:
        answers.flush()
        timeout, name, arguments, in_window = requests.get()
        if arguments[:1] == ("kompute",):
            # A hung call into Kompute holds the interpreter's lock, which this watchdog does not need.
            faulthandler.dump_traceback_later(timeout + 5, exit=True)
        try:
            kind, value = "value", getattr(service, name)(*arguments, *([window[:in_window]] if in_window else []))
            if isinstance(value, memoryview) and window:
                window[: len(value)] = value
                kind, value = "window", len(value)
            elif isinstance(value, memoryview):
                value = bytes(value)
        except Exception as error:
            kind, value = "failure", (type(error).__name__, str(error))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump((kind, value), answers, protocol=4)


if __name__ == "__main__":
    serve()
