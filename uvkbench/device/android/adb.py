"""A client for two services of adb's server: its list of devices, and a shell on one of them.

They are spoken over the server's own socket, since the `adb` command can hang, changes line ends on Windows and exits
with 0 when a link drops. adbutils, the usual library, has no shell that can be written to. This module also runs in
the worker, so it imports nothing of ours.
"""

import os
import re
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from typing import Self

_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)
_HEADER = struct.Struct("<BI")
# An old adbd takes larger packets in pieces, and none sends one over 1 MiB.
_SENT_BYTES, _LARGEST_PACKET = 1 << 18, 1 << 20
_SIGNALS = {4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV", 15: "SIGTERM"}


class LinkLost(Exception):
    """The server or the phone is gone, refuses, is silent or talks nonsense."""


class Ended(Exception):
    """The command on the phone has ended."""


def printable(data: bytes) -> str:
    """Turn what a phone sent into one short line, without control characters."""
    text = " ".join(data.decode(errors="replace").split())
    return "".join(character if character.isprintable() else "?" for character in text)[:300]


def _server_address() -> tuple[str, int]:
    """Follows the environment variables that the `adb` command reads."""
    host = os.environ.get("ANDROID_ADB_SERVER_ADDRESS") or "127.0.0.1"
    name = os.environ.get("ADB_SERVER_SOCKET") or f"tcp:{host}:{os.environ.get('ANDROID_ADB_SERVER_PORT') or 5037}"
    match = re.fullmatch(r"tcp:(?:\[?([\w.:-]+?)\]?:)?(\d{1,5})", name, re.ASCII)
    if not match or not 0 < int(match[2]) < 65536:
        raise LinkLost(f"adb's server is set to {name!r}, which is not tcp:[HOST:]PORT")
    return match[1] or "127.0.0.1", int(match[2])


class _Connection:
    def __init__(self, timeout: float | None) -> None:
        try:
            self._socket = socket.create_connection(_server_address(), timeout)
        except (OSError, UnicodeError) as error:
            raise LinkLost(f"adb's server cannot be reached ({error})") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._incoming = self._socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

    def ask(self, service: str) -> None:
        request = service.encode()
        self._write(b"%04x%s" % (len(request), request))
        if (status := self._read(4)) != b"OKAY":
            raise LinkLost(f"adb says: {printable(self.block() if status == b'FAIL' else status)}")

    def block(self) -> bytes:
        if not re.fullmatch(rb"[0-9a-fA-F]{4}", size := self._read(4)):
            raise LinkLost("what answers on adb's port is not adb")
        return self._read(int(size, 16))

    def _write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError as error:
            raise self._lost(error) from None

    def _read(self, size: int) -> bytes:
        try:
            data = self._incoming.read(size)
        except OSError as error:
            raise self._lost(error) from None
        if len(data) < size:
            raise self._lost(None)
        return data

    def _lost(self, error: OSError | None) -> LinkLost:
        if isinstance(error, TimeoutError):
            return LinkLost(f"no answer over adb within {self._socket.gettimeout():g} s: plug the phone in again")
        return LinkLost("the link over adb has dropped: check the cable")


def devices(timeout: float) -> dict[str, str]:
    """Each serial's state, which is "device" when it is ready. Starts the server if none runs, as `adb` does."""
    try:
        connection = _Connection(timeout)
    except LinkLost as error:
        if not isinstance(error.__cause__, ConnectionRefusedError):
            raise
        _start_server(timeout)
        connection = _Connection(timeout)
    with connection:
        connection.ask("host:devices")
        lines = (line.partition(b"\t") for line in connection.block().splitlines())
    return {printable(serial): printable(state) for serial, _, state in lines if state}


def _start_server(timeout: float) -> None:
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(["adb", "start-server"], stdin=quiet, stdout=quiet, stderr=quiet, timeout=timeout)
    except FileNotFoundError:
        raise LinkLost("adb is not installed: get Android's platform tools, or Debian's package adb") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LinkLost(f"`adb start-server` failed: {error}") from None


class Shell(_Connection):
    """A running command on the phone. Its output and error streams are kept apart, and binary data passes unchanged."""

    def __init__(self, serial: str, command: str, timeout: float | None = None) -> None:
        super().__init__(timeout)
        self._output, self._errors = bytearray(), b""
        self._status: int | None = None
        try:
            self.ask(f"host:transport:{serial}")
            self.ask(f"shell,v2,raw:{command}")
        except BaseException:
            self.close()
            raise

    def send(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), _SENT_BYTES):
                piece = data[start : start + _SENT_BYTES]
                self._write(_HEADER.pack(_STDIN, len(piece)) + piece)
        except LinkLost:
            # If that is because the command has ended, its last words and its status are waiting.
            self.receive(len(self._output) + 1)
            raise

    def receive(self, size: int) -> bytes:
        while len(self._output) < size:
            if self._status is not None:
                raise self._ending()
            if errors := self._take_packet():
                # The worker's error stream is its log.
                sys.stderr.write(errors.decode(errors="replace"))
                sys.stderr.flush()
        data = bytes(memoryview(self._output)[:size])
        del self._output[:size]
        return data

    def finish(self) -> bytes:
        """End the command's input, and wait for its end. Returns its output, or raises Ended if it failed."""
        with self:
            # It may have ended already.
            with suppress(LinkLost):
                self._write(_HEADER.pack(_CLOSE_STDIN, 0))
            while self._status is None:
                self._take_packet()
                if len(self._output) > _LARGEST_PACKET:
                    raise LinkLost("the phone sends more than it was asked for")
        if self._status:
            raise self._ending()
        return bytes(self._output)

    def _take_packet(self) -> bytes:
        """Read one packet. Returns its bytes if it belongs to the error stream."""
        stream, size = _HEADER.unpack(self._read(_HEADER.size))
        if stream not in (_STDOUT, _STDERR, _EXIT) or size > _LARGEST_PACKET or (stream == _EXIT and size != 1):
            raise LinkLost("the phone does not keep to adb's shell protocol")
        data = self._read(size)
        if stream == _STDOUT:
            self._output += data
        elif stream == _EXIT:
            self._status = data[0]
        else:
            self._errors = (self._errors + data)[-4096:]
            return data
        return b""

    def _ending(self) -> Ended:
        status = self._status or 0
        last_words = printable(self._errors.strip().rpartition(b"\n")[2])
        return Ended(_SIGNALS.get(status - 128, f"status {status}") + (f": {last_words}" if last_words else ""))
