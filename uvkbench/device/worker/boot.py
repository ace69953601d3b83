"""A worker's first code, run by execnet: it receives the other modules as source, then answers requests."""

import faulthandler
import importlib
import importlib.abc
import importlib.util
import os
import pickle
import queue
import signal
import sys
from types import ModuleType
from typing import Any


class _SentModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return importlib.util.spec_from_loader(name, self, is_package=True) if name in self._sources else None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources[module.__name__], module.__name__, "exec"), vars(module))


def serve(channel: Any) -> None:
    # Ctrl-C is the host's to handle. What drivers and layers print joins the error stream, which the host keeps.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    # A file in the user's folder must not stand in for `vulkan` or a standard module.
    sys.path[:] = [entry for entry in sys.path if entry]
    sys.meta_path.insert(0, _SentModules(channel.receive()))
    requests: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    # Runs in execnet's receiving thread, so the worker ends with its host even while a shader hangs.
    channel.setcallback(lambda request: os._exit(0) if request is None else requests.put(request), endmarker=None)
    service = None
    while True:
        timeout, request = requests.get()
        # This watchdog needs no interpreter lock, which a hung call into Kompute would hold.
        faulthandler.dump_traceback_later(timeout + 5, exit=True)
        try:
            if sys.version_info < (3, 10):  # noqa: UP036
                raise RuntimeError("Python 3.10 or newer is needed")
            service = service or importlib.import_module("uvkbench.device.worker.service").Service()
            method, arguments = pickle.loads(request)
            reply = None, getattr(service, method)(*arguments)
        except Exception as error:
            reply = type(error).__name__, str(error)  # type: ignore[assignment]
        faulthandler.cancel_dump_traceback_later()
        channel.send(reply)


if __name__ == "__channelexec__":
    serve(globals()["channel"])
