"""The standard streams of a command, which may be closed, lose their reader, or be those of Windows."""

import errno
import io
import os
import sys
from pathlib import Path
from typing import Any


class _WindowsOutput(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows gives EINVAL, and not EPIPE, for a pipe whose reader has gone.
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def prepare_streams() -> None:
    # A stream is None after `>&-`. A file that was opened later would take its number, and get what is printed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    is_original = sys.stdout is sys.__stdout__
    if sys.platform == "win32" and is_original and not sys.stdout.isatty():
        # A file or a pipe would get the local code page, and a second carriage return in each line of a CSV.
        output = io.BufferedWriter(_WindowsOutput(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, "utf-8", "backslashreplace", newline="\n")


def drop_unwritable_output() -> None:
    """Point each stream that cannot be flushed at the null device, or Python would fail again when it exits."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
