"""A worker process, here or behind ssh, and the requests to it."""

import mmap
import os
import pickle
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import execnet
from execnet import gateway_base, gateway_bootstrap, gateway_io

from uvkbench.device.worker import boot
from uvkbench.model.errors import DeviceError, UsageError
from uvkbench.model.job import CHUNK_BYTES

# Long enough to type a password or accept a host key.
_START_SECONDS = 120.0
# Kompute never frees a few bytes per object, and those would pin freed tensors in the heap of glibc.
_HEAP = {"MALLOC_MMAP_THRESHOLD_": "131072"}
_HOST = re.compile(
    r"(?:(?P<user>\w[\w.-]*)@)?(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:]+)\])(?::(?P<port>\d{1,5}))?", re.ASCII
)


@dataclass(frozen=True)
class Host:
    name: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Host":
        """Only plain names pass, since ssh hands them to a shell in ProxyCommand and its kin."""
        match = _HOST.fullmatch(text)
        if not match or not 0 < int(match["port"] or 22) < 65536:
            raise UsageError(f"{text!r} is not a host: write ssh://[user@]host[:port][/device]")
        return cls(match["name"] or match["ipv6"], match["user"], int(match["port"]) if match["port"] else None)

    def __str__(self) -> str:
        return f"{self.name}:{self.port}" if self.port else self.name

    def command(self) -> list[str]:
        python = os.environ.get("UVKBENCH_REMOTE_PYTHON", "python3")
        options = ["-T", "-o", "ConnectTimeout=15"]
        if self.port:
            options += ["-p", str(self.port)]
        if self.user:
            options += ["-l", self.user]
        return ["ssh", *options, "--", self.name, shlex.join([python, "-c", gateway_io.popen_bootstrapline])]


class MissingLoader(UsageError):
    """The Vulkan loader, as opposed to a driver, is not installed."""


class RequestFailed(DeviceError):
    """The worker answered with an exception, of the class named `kind`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}" if message else kind)
        self.kind = kind


def _worker_sources() -> dict[str, str]:
    package = Path(__file__).parent.parent
    sources = {"uvkbench": "", "uvkbench.device": "", "uvkbench.model": ""}
    for path in [package / "model/job.py", *Path(boot.__file__).parent.glob("*.py")]:
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        sources[name] = path.read_text(encoding="utf-8")
    return sources


class Link:
    """Starts a worker. Raises UsageError if the host, a package or a driver is missing."""

    def __init__(self, host: Host | None, environment: Mapping[str, str]) -> None:
        self._host = host
        self._timed_out = False
        self.window: mmap.mmap | None = None
        self._window_folder: str | None = None
        log = {**os.environ, **environment}.get("UVKBENCH_WORKER_LOG")
        self._log = Path(log).open("a+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        self._log_start = self._log.tell()
        command = host.command() if host else [sys.executable, "-P", "-c", gateway_io.popen_bootstrapline]
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=_HEAP | os.environ
            )
        except FileNotFoundError:
            self._log.close()
            raise UsageError(f"{command[0]} is not installed, and a remote device needs it") from None
        try:
            self.descriptions: list[dict[str, Any]] = self._start(dict(environment))
        except BaseException:
            self.kill()
            raise

    @property
    def alive(self) -> bool:
        return not self._log.closed

    def request(self, timeout: float, method: str, *arguments: object) -> Any:
        with self._watched(timeout):
            self._channel.send((timeout, pickle.dumps((method, arguments), protocol=4)))
            failure, value = self._channel.receive()
        if failure:
            raise RequestFailed(failure, value)
        return value

    def close(self) -> None:
        if self.alive:
            with suppress(DeviceError):
                self.request(10, "close")
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        for resource in (self.process.stdin, self.window, self._log):
            if resource is not None:
                with suppress(OSError):
                    resource.close()
        # Only Windows still has it: there a mapped file cannot be removed.
        if self._window_folder:
            shutil.rmtree(self._window_folder, ignore_errors=True)

    def _start(self, environment: dict[str, str]) -> Any:
        where = f" on {self._host}" if self._host else ""
        try:
            with self._watched(_START_SECONDS):
                self._connect()
            if self._host:
                return self.request(_START_SECONDS, "start", environment, None)
            # A pipe moves a gigabyte in seconds, and a file that both processes map in a fraction of one.
            with tempfile.TemporaryDirectory(prefix="uvkbench-", ignore_cleanup_errors=True) as folder:
                self._window_folder = folder
                path = Path(folder, "window")
                path.write_bytes(bytes(CHUNK_BYTES))
                with path.open("r+b") as file:
                    self.window = mmap.mmap(file.fileno(), 0)
                return self.request(_START_SECONDS, "start", environment, str(path))
        except RequestFailed as error:
            if error.kind == "ModuleNotFoundError":
                raise UsageError(f"a Python package is missing{where} ({error}): run `pip install vulkan`") from None
            if error.kind == "OSError" and "Vulkan" in str(error):
                raise MissingLoader(f"no Vulkan loader{where}: install libvulkan1 or its like") from None
            if error.kind.startswith("VkError"):
                raise UsageError(f"no Vulkan driver{where} ({error}): install one, or mesa-vulkan-drivers") from None
            raise UsageError(f"cannot start a worker{where}: {error}") from None
        except DeviceError as error:
            raise UsageError(f"cannot start a worker{where}: {error}") from None

    def _connect(self) -> None:
        # execnet's own launcher splits the ssh command at spaces, forces compression and hides the process.
        model = gateway_base.get_execmodel("thread")
        pipes: Any = gateway_base.Popen2IO(self.process.stdin, self.process.stdout, model)
        pipes.wait, pipes.kill = self.process.wait, self.process.kill
        spec = execnet.XSpec("popen//python=python//execmodel=thread//id=uvkbench")
        try:
            self._channel = gateway_bootstrap.bootstrap(pipes, spec).remote_exec(boot)
        except AssertionError:
            raise DeviceError(
                "the login prints text before Python starts: silence the shell's start-up files"
            ) from None
        self._channel.send(_worker_sources())

    @contextmanager
    def _watched(self, timeout: float) -> Iterator[None]:
        """Killing a silent worker frees a blocked send as well as a receive. An unanswered request ends the link."""
        watchdog = threading.Timer(timeout, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except (EOFError, OSError, execnet.RemoteError):
            cause = f"no answer within {timeout:g} s, so the worker was stopped" if self._timed_out else self._epitaph()
            self.kill()
            raise DeviceError(cause) from None
        except BaseException:
            self.kill()
            raise
        finally:
            watchdog.cancel()

    def _give_up(self) -> None:
        self._timed_out = True
        self.process.kill()

    def _epitaph(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        status = self.process.returncode or 0
        self._log.seek(self._log_start)
        lines = self._log.read()[-4096:].decode(errors="replace").strip().splitlines()
        last_words = f": {lines[-1].strip()[:300]}" if lines else ""
        if self._host:
            return f"the link to {self._host} ended{last_words}"
        ending = signal.strsignal(-status) if status < 0 else f"status {status}"
        return f"the worker died ({ending}){last_words}"
